"""Where a process hangs, and the first cause of failure in its output."""

import platform
import re
from pathlib import Path

import psutil

from loopd.contract.torchscript import without_torchscript_traceback
from loopd.journal.values import HangEvidence
from loopd.text import without_colours

# The calls in which a process can block for long.
_SYSTEM_CALLS = {
    "x86_64": {
        0: "read", 1: "write", 7: "poll", 23: "select", 34: "pause", 35: "nanosleep", 42: "connect", 43: "accept",
        44: "sendto", 45: "recvfrom", 46: "sendmsg", 47: "recvmsg", 61: "wait4", 202: "futex", 230: "clock_nanosleep",
        232: "epoll_wait", 257: "openat", 270: "pselect6", 271: "ppoll", 281: "epoll_pwait", 288: "accept4",
        16: "ioctl", 73: "flock",
    },
}  # fmt: skip

_CAUSE = re.compile(
    r"error|fatal|exception|fail|cannot|can't|could not|unable|no such|not found|denied|refus|in use|out of memory"
    r"|segmentation|signal \d+|not support|no compatible|^loopd:",
    re.IGNORECASE,
)
# A healthy CARLA prints these.
_HARMLESS = re.compile(
    r"xdg-user-dir|XDG_RUNTIME_DIR|^ALSA |^chmod:|Invalid session|^Disabling core dumps|^\d\S+\+\+\+UE", re.IGNORECASE
)
# A traceback's indented lines name places, and not the cause.
_NOISE = re.compile(rf"{_HARMLESS.pattern}|^\s|^Traceback|\bwarning\b", re.IGNORECASE)
# Unreal prints where it failed, and then the reason on a line of its own.
_UNREAL_FATAL = re.compile(r"^(.*\[File:.*\] \[Line: \d+\])\s*(.*)", re.MULTILINE)


def inspect(process: psutil.Process) -> HangEvidence | None:
    """None if the process has just ended."""
    try:
        facts = process.as_dict(["name", "status", "net_connections"])
    except psutil.NoSuchProcess:
        return None
    peers = [f"{link.raddr.ip}:{link.raddr.port}" for link in facts["net_connections"] or () if link.raddr]
    return HangEvidence(
        pid=process.pid,
        command=facts["name"] or "",
        state=facts["status"] or "",
        system_call=_system_call(process.pid),
        peers=sorted(set(peers)),
    )


def _system_call(pid: int) -> str:
    try:
        number, *arguments = Path(f"/proc/{pid}/syscall").read_text().split()
        if not number.isdecimal():
            return "none: it is running its own code"
        name = _SYSTEM_CALLS.get(platform.machine(), {}).get(int(number), f"number {number}")
        descriptor = Path(f"/proc/{pid}/fd/{int(arguments[0], 16)}")
        reads_or_writes = name.startswith(("read", "write", "recv", "send", "connect", "accept"))
        return f"{name} on {descriptor.readlink()}" if reads_or_writes else name
    except OSError as error:
        return f"unknown: {error.strerror}"


def first_cause(output: str, *, or_last: bool = True) -> str:
    """Unreal's fatal error, or else the first line that names a fault, or else the last that may matter."""
    text = without_torchscript_traceback(without_colours(output))
    if fatal := next((found for found in _UNREAL_FATAL.finditer(text) if "Ensure" not in found[1]), None):
        return " ".join(fatal[0].split())[:500]
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    causes = (line for line in lines if _CAUSE.search(line) and not _NOISE.search(line))
    last = next((line for line in reversed(lines) if not _HARMLESS.search(line)), "") if or_last else ""
    return next(causes, last)[:500]
