"""Finding and ending the processes that loopd started, and no others."""

import contextlib
import os
import signal
import time
from collections.abc import Collection, Iterable
from pathlib import Path

import psutil

MARK = "LOOPD_MARK"
"""A variable that every child has, so that descendants can be found even if they leave its process group."""

_GONE = (psutil.NoSuchProcess, psutil.AccessDenied, ProcessLookupError)
_PF_EXITING = 0x4


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def born(pid: int) -> float:
    """When a process started, in seconds since boot, so clock changes do not affect it. 0 if it is gone."""
    fields = _stat(pid)
    return int(fields[19]) / os.sysconf("SC_CLK_TCK") if fields else 0


def is_stopped(pid: int) -> bool:
    with contextlib.suppress(*_GONE):
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    return False


def is_exiting(pid: int) -> bool:
    """True already before the kernel closes the process's sockets. Its parent may learn of the exit seconds later."""
    fields = _stat(pid)
    return not fields or bool(int(fields[6]) & _PF_EXITING)


def still_there(processes: Iterable[tuple[int, float]]) -> set[int]:
    """Of these (pid, born) pairs, the pids that still belong to the same process."""
    return {pid for pid, since in processes if since and born(pid) == since}


def is_running(pid: int, since: float) -> bool:
    with contextlib.suppress(*_GONE):
        return born(pid) == since and _is_alive(psutil.Process(pid))
    return False


def members(mark: str, sessions: Collection[int]) -> list[psutil.Process]:
    """The processes whose mark begins with `mark`, those in `sessions`, and their descendants."""
    found: list[psutil.Process] = []
    children: dict[int, list[psutil.Process]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(*_GONE):
            process = psutil.Process(pid)
            if os.getsid(pid) in sessions or (mark and _mark_of(process).startswith(mark)):
                found.append(process)
            else:
                children.setdefault(process.ppid(), []).append(process)
    for process in found:
        found += children.pop(process.pid, [])
    return [process for process in found if process.pid != os.getpid() and _is_alive(process)]


def _mark_of(process: psutil.Process) -> str:
    with contextlib.suppress(*_GONE):
        return process.environ().get(MARK, "")
    return ""


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(*_GONE):
        # A dying process is a zombie while its other threads still hold its ports.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    return False


def end(mark: str, sessions: Collection[int], grace: float) -> tuple[list[int], list[int]]:
    """SIGTERM, wait, SIGKILL. Returns the pids that were found, and those that even SIGKILL did not end."""
    found = members(mark, sessions)
    # A stopped process acts on SIGTERM only once it continues.
    left = _signal_and_wait(found, (signal.SIGTERM, signal.SIGCONT), grace)
    if found:
        left = _signal_and_wait([*left, *members(mark, sessions)], (signal.SIGKILL,), 10)
    return [process.pid for process in found], sorted({process.pid for process in left})


def _signal_and_wait(processes: list[psutil.Process], signals: Iterable[int], seconds: float) -> list[psutil.Process]:
    for number in signals:
        for process in processes:
            with contextlib.suppress(*_GONE):
                process.send_signal(number)
    # psutil.wait_procs would take the exit statuses that asyncio is waiting for.
    deadline = time.monotonic() + seconds
    while (processes := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return processes


def _stat(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat that follow the process's name. Empty if the process is gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return []
