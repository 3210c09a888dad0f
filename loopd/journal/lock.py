"""Ensures that a log has one writer: the holder of its lock or, on a file system with no locks, its newest owner.

An owner is a symbolic link beside the log, `.run1.log.owner.N`, whose target names a process. Creating a link is atomic
on every file system, so if two processes try to replace owner N, only one becomes owner N + 1.
"""

import atexit
import contextlib
import errno
import fcntl
import glob
import os
import socket
import struct
from pathlib import Path

from loopd.errors import InputError

_FLOCK = struct.Struct("hhqqi4x")
WHOLE_FILE = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
GET_LOCK, SET_LOCK = 36, 37
"""F_OFD_GETLK and F_OFD_SETLK, which a Python lacks if it was built against an old glibc, as some of conda's were."""
_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL  # The last is from a kernel before 3.15.

_owned: set[Path] = set()


def is_live(log: Path) -> bool:
    """Whether a daemon holds the log. This check takes no lock, so it can never keep a daemon from starting."""
    with log.open("rb") as file:
        try:
            return bool(_FLOCK.unpack(fcntl.fcntl(file, GET_LOCK, WHOLE_FILE))[0] != fcntl.F_UNLCK)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
    return _may_live(_owner(log, _newest(log)))


def take(log: Path, descriptor: int) -> None:
    """Become the log's only writer, or raise InputError."""
    try:
        fcntl.fcntl(descriptor, SET_LOCK, WHOLE_FILE)
        return
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise _taken(log) from error
    number = _newest(log)
    owner = _owner(log, number)
    if owner and owner[0] != socket.gethostname():
        raise InputError(
            f"{log}: process {owner[1]} on {owner[0]} may be running this run. loopd cannot check, because this file "
            f"system has no locks. If that process has ended, delete {_link(log, number)}."
        )
    if owner != _identity(os.getpid()):
        if _may_live(owner):
            raise _taken(log)
        _succeed(log, number)
    _owned.add(log)
    atexit.register(give_up, log)


def inherit(log: Path) -> None:
    """Make a forked child the owner in place of its parent. A real lock is inherited without this."""
    if log in _owned:
        _succeed(log, _newest(log))


def give_up(log: Path) -> None:
    """Release the log with a link to "nobody", because another host cannot see that the owner's process has ended."""
    if log in _owned and _owner(log, number := _newest(log)) == _identity(os.getpid()):
        _link(log, number + 1).symlink_to("nobody")


def _taken(log: Path) -> InputError:
    return InputError(
        f"{log}: another daemon is running this run. Watch it with `loopd status`, or end it with `loopd stop`."
    )


def _succeed(log: Path, number: int) -> None:
    try:
        _link(log, number + 1).symlink_to(" ".join(_identity(os.getpid())))
    except FileExistsError as error:
        raise _taken(log) from error
    except OSError as error:
        raise InputError(f"{log}: cannot lock the log: {error.strerror}. Choose a folder with --logs.") from error


def _link(log: Path, number: int | str) -> Path:
    real = log.resolve()
    return real.with_name(f".{real.name}.owner.{number}")


def _newest(log: Path) -> int:
    suffixes = (name.rpartition(".")[2] for name in glob.glob(glob.escape(str(_link(log, ""))) + "*"))
    return max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)


def _owner(log: Path, number: int) -> list[str]:
    """The owner's host, pid and start time. Empty if there is no such owner."""
    with contextlib.suppress(FileNotFoundError):
        if len(words := os.readlink(_link(log, number)).split()) == 3:
            return words
    return []


def _identity(pid: int) -> list[str]:
    """Empty for a process that has ended. The start time is in ticks since boot, so clock changes do not affect it."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        if state != "Z":
            return [socket.gethostname(), str(pid), fields[18]]
    return []


def _may_live(owner: list[str]) -> bool:
    return bool(owner) and (owner[0] != socket.gethostname() or owner == _identity(int(owner[1])))
