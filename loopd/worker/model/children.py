"""Detects that a subprocess of the agent was killed from outside, or died because of a fault of the machine.

A failed assertion in a GPU kernel is handled here too, because it also shows only in the process's output.
"""

from __future__ import annotations

import gc
import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from loopd.worker import report

TOPIC = "child_killed"
_TAIL_BYTES = 2**13


class Children:
    """Checks the agent's subprocesses every second, without reaping them. An agent may wait forever for a dead one."""

    def __init__(self) -> None:
        self._known: dict[int, Any] = {}
        self._settled: set[tuple[int, int]] = set()
        """The (pid, status) pairs to ignore: the agent caused them itself, or they are from an earlier route."""
        self._output_start = os.fstat(2).st_size  # Under `loopd serve`, earlier servers wrote to the same file.
        self._is_audited = hasattr(sys, "addaudithook")
        if self._is_audited:
            sys.addaudithook(self._audit)
        threading.Thread(target=self._keep_looking, name="children", daemon=True).start()

    def _audit(self, event: str, given: tuple[Any, ...]) -> None:
        if event == "os.kill":
            self._settled.add((given[0], -given[1]))

    def explain_failure(self) -> tuple[bool, str]:
        """Return whether a subprocess was killed, and a text to add to the agent's error.

        The text describes any subprocess or GPU kernel that failed.
        """
        found = (each for each in gc.get_objects() if type(each).__name__ == "Popen")
        self._known.update((each.pid, each) for each in found if {"pid", "returncode"} <= vars(each).keys())
        time.sleep(0.2 * bool(self._known))  # A process closes its pipes a moment before it has a status.
        statuses = self._statuses()
        killed = self._killed(statuses)
        output = _output(self._output_start)
        errors = re.findall(r"(?m)^.*(?:Error|bad_alloc).*", output) if any(statuses.values()) else []
        failed = f". Before that, a subprocess of the agent failed: {errors[-1][:300]}" if errors else ""
        assertion = re.search(r"thread: \[[\d, ]+\] Assertion .{,300}", output)
        failed += f". Before that, a kernel failed: {assertion[0]}" if assertion else ""
        return bool(killed), f", after {killed}" if killed else failed

    def _keep_looking(self) -> None:
        reported = ""
        while True:
            time.sleep(1)
            killed = self._killed(self._statuses())
            if killed not in ("", reported):
                report.note(TOPIC, killed, "warning")
                reported = killed

    def forget(self) -> None:
        """Call this at a route's start, so that a subprocess killed on an earlier route cannot excuse a new failure."""
        self._settled.update((pid, status) for pid, status in self._statuses().items() if status)
        self._known = {}

    def remember_workers(self) -> None:
        """Also call this before each call of the agent, because a pool forgets a dead worker at once."""
        started: set[Any] = getattr(sys.modules.get("multiprocessing.process"), "_children", set()).copy()
        self._known.update((popen.pid, popen) for popen in (each._popen for each in started) if popen)

    def _statuses(self) -> dict[int, int | None]:
        self.remember_workers()
        statuses = {pid: each.returncode for pid, each in self._known.copy().items()}
        for pid in [0, *(pid for pid in statuses if statuses[pid] is None)]:
            with suppress(ChildProcessError):
                ended = os.waitid(os.P_PID if pid else os.P_ALL, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if ended:
                    statuses[ended.si_pid] = ended.si_status * (1 if ended.si_code == os.CLD_EXITED else -1)
        return statuses

    def _killed(self, statuses: dict[int, int | None]) -> str:
        """Describe a subprocess that was killed from outside, or return an empty text.

        SIGTERM counts only with an audit hook, because without one loopd cannot tell whether the agent sent it.
        """
        for pid, status in statuses.items():
            if (pid, status) not in self._settled and (status == -9 or (status == -15 and self._is_audited)):
                return f"process {pid} of the agent was killed by {signal.Signals(-status).name}"
        return ""


def _output(start: int) -> str:
    with suppress(OSError), open("/proc/self/fd/2", "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, start))
        return file.read().decode(errors="replace")
    return ""
