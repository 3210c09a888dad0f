"""Carries a process's open files past a command such as `conda run`, to the Python that the command starts.

`conda run` replaces standard input, closes every other descriptor, and holds back the output until the end, so that it
is lost on a kill. A container may clear the environment. This file therefore runs twice:

- `send`, in loopd's Python, becomes the command, and leaves a child that offers the descriptors on a Unix socket.
- `receive`, in the user's Python, puts them back under their numbers, and restarts that Python with the real arguments.

The socket is an abstract one, which a container with a /tmp of its own can still reach.
"""

from __future__ import annotations

import array
import contextlib
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from typing import Any

MAX_DESCRIPTORS = 64


def send(settings: str, *arguments: str) -> None:
    command, kept = json.loads(settings)
    descriptors = [number for number in map(int, os.listdir("/proc/self/fd")) if _is_inherited(number)]
    variables = {name: os.environ[name] for name in kept if name in os.environ}
    message = {"descriptors": descriptors, "arguments": arguments, "cwd": os.getcwd(), "env": variables}
    name, parent = f"loopd-{os.urandom(16).hex()}", os.getpid()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("\0" + name)
    listener.listen()
    if not os.fork():
        _offer(listener, parent, message)
        return
    # The command must not read the job, or keep a connection open after the worker has closed it.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number in descriptors:
        os.set_inheritable(number, number <= 2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(command[0], [*command, os.path.realpath(__file__), "receive", name])
    except OSError as error:
        sys.exit(f"loopd: cannot run {command[0]}: {error.strerror}")


def _is_inherited(descriptor: int) -> bool:
    with contextlib.suppress(OSError):  # The listing's own descriptor is closed by now.
        return os.get_inheritable(descriptor)
    return False


def _offer(listener: socket.socket, parent: int, message: dict[str, Any]) -> None:
    """Send the descriptors to the first process of this user that connects. Stop waiting if the command exits."""
    listener.settimeout(0.1)
    while os.getppid() == parent:
        with contextlib.suppress(socket.timeout), listener.accept()[0] as peer:
            _, user, _ = struct.unpack("iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if user == os.geteuid():
                peer.sendmsg([b" "], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", message["descriptors"]))])
                peer.sendall(json.dumps(message).encode())
                return


def receive(name: str) -> None:
    try:
        with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rb") as rest:
            peer.connect("\0" + name)
            _, ((_, _, numbers),), _, _ = peer.recvmsg(1, socket.CMSG_SPACE(4 * MAX_DESCRIPTORS))
            message = json.load(rest)
    except (OSError, ValueError) as error:
        sys.exit(f"loopd: cannot reach the daemon ({error}). The command must run Python as you, on the host's network")
    # Move the received descriptors to higher numbers first, because one may have arrived under the number that another
    # needs.
    received = array.array("i", numbers)
    moved = [fcntl.fcntl(number, fcntl.F_DUPFD_CLOEXEC, max(message["descriptors"]) + 1) for number in received]
    for number in received:
        os.close(number)
    for index, number in enumerate(message["descriptors"]):
        os.dup2(moved[index], number)
    os.chdir(message["cwd"])
    # A command may end in `python -s`, and the restarted Python must get such options too.
    flags = {"-s": sys.flags.no_user_site, "-E": sys.flags.ignore_environment, "-B": sys.flags.dont_write_bytecode}
    options = [flag for flag, on in flags.items() if on]
    os.execve(sys.executable, [sys.executable, *options, *message["arguments"]], {**message["env"], **os.environ})


if __name__ == "__main__":
    if sys.argv[1] == "send":
        send(*sys.argv[2:])
    else:
        receive(sys.argv[2])
