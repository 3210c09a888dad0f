"""Samples the stack of the agent's step, from a thread.

A timer signal is not used, because it would interrupt native sleeps and polls, and conflict with the agent's own
handlers.

Samples are due at fixed times. The thread needs the interpreter's lock, so it cannot sample while a native call holds
the lock. It samples when the call returns, still on the same line, and counts every sample that was due meanwhile.
"""

from __future__ import annotations

import gc
import linecache
import os
import re
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any, Sequence

from loopd.contract.profile import PROFILE, Frame, Profile
from loopd.worker import report
from loopd.worker.inputs.files import is_system

PERIOD = 0.0227
"""Seconds between samples. A round number could fall into step with the agent's own timers, and bias the samples."""
SWITCH_INTERVAL = 0.0002
"""How long the sampling thread waits for the interpreter's lock.

With Python's default of 5 ms, short work would be attributed to the next line that releases the lock.
"""
FIRST_REPORT_SECONDS, REPORT_SECONDS = 1, 10
MOST_STACKS = 5000
"""Once there are this many distinct stacks, a new stack is cut after its last frame in the agent's code."""

_USUAL_SWITCH_INTERVAL = sys.getswitchinterval()
_WORKER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_BUNDLED = os.path.join(os.path.dirname(_WORKER[:-1]), "agents", "")
_CALLED = re.compile(r"[\w.]+(?=\()")


class Profiler:
    """Profiles one attempt. `provided` lists the evaluator's folders."""

    def __init__(self, agent_file: str, provided: Sequence[str] = ()) -> None:
        self._home = os.path.dirname(agent_file) + os.sep
        self._provided = tuple(os.path.join(path, "") for path in provided)
        self._agent_file = agent_file
        self._numbers: dict[tuple[str, str, int], int] = {}
        self._frames: list[Frame] = []
        self._samples: Counter[tuple[int, ...]] = Counter()
        self._steps, self._seconds = 0, 0.0
        self.own_seconds = 0.0
        """The time of the latest step, minus the time that its thread waited for a free core."""
        self._written = _KernelCount("/proc/self/io", 3)  # bytes passed to `write`
        self._kept_waiting = _KernelCount("/proc/thread-self/schedstat", 1)  # nanoseconds
        self._step: tuple[float, int, FrameType] | None = None
        """During a step: its start time, its thread, and the frame that calls the agent."""
        self._report_due = 0.0
        self._stopping: SimpleQueue[bool] = SimpleQueue()  # Waiting for an Event costs far more.
        self._thread = threading.Thread(target=self._sample_until_stopped, name="profiler", daemon=True)

    def begin_step(self, caller: FrameType) -> None:
        if not self._thread.ident:
            self._report_due = time.monotonic() + FIRST_REPORT_SECONDS
            self._thread.start()
        if sys.getswitchinterval() == _USUAL_SWITCH_INTERVAL:  # Keep an interval that the agent has set itself.
            sys.setswitchinterval(SWITCH_INTERVAL)
        self._written.resume()
        self._kept_waiting.resume()
        self._step = time.monotonic(), threading.get_ident(), caller

    def end_step(self) -> None:
        step, self._step = self._step, None
        if step:
            kept_waiting, seconds = self._kept_waiting.pause() / 1e9, time.monotonic() - step[0]
            self._steps, self._seconds = self._steps + 1, self._seconds + seconds
            self.own_seconds = max(seconds - kept_waiting, 0.0)
            self._written.pause()
            if abs(sys.getswitchinterval() - SWITCH_INTERVAL) < 2e-6:  # Python stores it in whole microseconds.
                sys.setswitchinterval(_USUAL_SWITCH_INTERVAL)

    def stop(self) -> None:
        self._stopping.put(True)
        if self._thread.ident:
            self._thread.join()
        self._written.close()
        self._kept_waiting.close()
        self._report_due = 0

    def report(self) -> dict[str, Any] | None:
        """The fields of the `Profile` so far: every few seconds, and after `stop`."""
        if not self._steps or time.monotonic() < self._report_due:
            return None
        self._report_due = time.monotonic() + REPORT_SECONDS
        stacks = [(list(stack), samples) for stack, samples in dict.copy(self._samples).items()]
        frames = [frame._replace(calls=_calls(frame)) if frame.nearness else frame for frame in self._frames[:]]
        return vars(Profile(self._steps, self._seconds, self._written.total, frames, stacks))

    def _sample_until_stopped(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, range(1, signal.SIGSYS))  # Leave signals to the agent's threads.
        looked = time.monotonic()
        while True:
            try:
                self._stopping.get(timeout=PERIOD - time.monotonic() % PERIOD)
                return
            except Empty:
                looked = self._sample(looked)

    def _sample(self, looked: float) -> float:
        step, now = self._step, time.monotonic()
        if step:
            began, thread, caller = step
            due = int(now // PERIOD - max(looked, began) // PERIOD)
            if due:
                self._count(_places(_frame_of(thread), caller), due)
        return now

    def _count(self, places: list[tuple[str, str, int]], samples: int) -> None:
        for place in set(places).difference(self._numbers):
            self._numbers[place] = len(self._frames)
            self._frames.append(Frame(*place, self._nearness(place[0]), ""))
        stack = tuple(map(self._numbers.__getitem__, places))
        if len(self._samples) >= MOST_STACKS and stack not in self._samples:
            while stack and not self._frames[stack[-1]].nearness:
                stack = stack[:-1]
        if stack:
            self._samples[stack] += samples

    def _nearness(self, file: str) -> int:
        if file == self._agent_file:
            return 2
        path = os.path.abspath(file)
        if path.startswith(_BUNDLED):
            return 1
        if file.startswith("<") or path.startswith(self._provided) or is_system(path):
            return 0
        return 2 if path.startswith(self._home) else 1


def _frame_of(thread: int) -> FrameType | None:
    if sys.version_info[:2] != (3, 11) or not gc.isenabled():
        return sys._current_frames().get(thread)
    gc.disable()  # In 3.11, a collection inside this call can deadlock the interpreter.
    try:
        return sys._current_frames().get(thread)
    finally:
        gc.enable()


def _places(frame: FrameType | None, caller: FrameType) -> list[tuple[str, str, int]]:
    """Return the stack, outermost first, below `caller`. Time in loopd's wrappers goes to the line that called them.

    The list is empty if the thread has already left `caller`.
    """
    places = []
    while frame is not None and frame is not caller:
        code = frame.f_code
        places.append((code.co_filename, code.co_name, frame.f_lineno or code.co_firstlineno))
        frame = frame.f_back
    return [place for place in reversed(places) if not place[0].startswith(_WORKER)] if frame else []


def _calls(frame: Frame) -> str:
    """Return only the names that the line calls, because the rest of the line might hold a secret."""
    try:
        return " ".join(_CALLED.findall(linecache.getline(frame.file, frame.line)))
    except (SyntaxError, ValueError):  # Before Python 3.9, for a file that is not text in its stated encoding.
        return ""


class _KernelCount:
    """How much one word of a file in /proc grows during the agent's steps."""

    def __init__(self, path: str, word: int) -> None:
        self._word = word
        self.total: int | None = None
        self._descriptor, self._before = -1, 0
        with suppress(OSError):  # The profile then says that the amount is unknown.
            self._descriptor = os.open(path, os.O_RDONLY)
            self.total = 0

    def resume(self) -> None:
        self._before = self._count()

    def pause(self) -> int:
        growth = self._count() - self._before
        if self.total is None:
            return 0
        self.total += growth
        return growth

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _count(self) -> int:
        try:
            return int(os.pread(self._descriptor, 128, 0).split()[self._word])
        except (OSError, IndexError, ValueError):
            self.total = None
            return 0


def save_profile(folder: str, fields: dict[str, Any] | None) -> None:
    """Write the profile. The route process does this, because a model server's host may lack the attempt's folder."""
    if fields:
        try:
            report.write_json(os.path.join(folder, PROFILE), fields, indent=None)
        except OSError as error:
            report.note("profiler", f"The profile was not saved: {error}", "warning")
