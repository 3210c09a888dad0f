"""Delays the model's answers.

loopd waits for an answer only when it is due, so the model can compute while the simulator steps. A failure of the
model is also raised on the tick on which its answer was due. So the drive is the same whether the model and the
simulator run at the same time or take turns.
"""

from __future__ import annotations

import itertools
import math
import os
import statistics
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, NamedTuple

from loopd.contract.conditions import DELAYS, ConditionSpec, whole_ticks
from loopd.contract.lines import Asking, Control
from loopd.contract.words import StampKind
from loopd.worker import report
from loopd.worker.model.errors import describe
from loopd.worker.model.messages import ModelAnswer, ModelFailure

BEFORE_THE_FIRST_ANSWER = Control(throttle=0.0, steer=0.0, brake=1.0)


class _Question(NamedTuple):
    frame: int
    due: int
    answer: Future[ModelAnswer]


class Latency:
    def __init__(self, condition: ConditionSpec, folder: str, may_overlap: bool) -> None:
        # A measured latency never overlaps, because the running simulator would slow the step that is timed.
        self.overlaps = may_overlap and not condition.is_measured
        self._condition, self._delays = condition, itertools.cycle(condition.delays)
        self._delays_file = os.path.join(folder, DELAYS)
        self._thread = ThreadPoolExecutor(1, "model") if self.overlaps else None
        self._open: deque[_Question] = deque()
        self._latest = ModelAnswer(BEFORE_THE_FIRST_ANSWER, 0.0, asked_at=0)
        self._first_frame: int | None = None
        self._next_question = 0
        self._failure: Exception | None = None
        self._has_raised = self._has_set_off = False
        self._seconds_late: list[float] = []
        """The delay of each answer that has arrived, even if a later answer replaced it within the same tick."""
        self._arrival_times: list[float] = []

    def takes_question(self, frame: int) -> bool:
        return frame >= self._next_question

    def due_answer(self, frame: int, step: float, think: Callable[[], ModelAnswer] | None) -> ModelAnswer:
        """Return the latest answer that has arrived. Its `model_seconds` is the time that this tick waited for it."""
        began = time.perf_counter()
        if think:
            self._ask(frame, step, think)
        while self._open and self._open[0].due <= frame:  # No answer overtakes an earlier one.
            question = self._open.popleft()
            self._has_raised = _wait_for(question.answer) is not None
            self._latest = question.answer.result()._replace(asked_at=question.frame)
            self._seconds_late.append((frame - question.frame) * step)
            if self._arrival_times[-1:] != [frame * step]:
                self._arrival_times.append(frame * step)
        return self._latest._replace(model_seconds=time.perf_counter() - began, transport_seconds=0.0)

    def wait_until_idle(self) -> None:
        """Wait for all open steps. Call this before any other call of the model.

        A failure is not raised here, but on the tick on which it is due.
        """
        for question in self._open:
            _wait_for(question.answer)

    def finish(self) -> None:
        self.wait_until_idle()
        if self._thread:
            self._thread.shutdown()
        error = self._failure
        if error and not self._has_raised:
            text = str(error) if isinstance(error, ModelFailure) else describe(error)
            report.note(
                "late_failure",
                f"The agent failed on a step whose control was due after the route ended: {text}",
                "warning",
            )
            self._has_raised = True
        self._note_control_rate()

    def _note_control_rate(self) -> None:
        times, self._arrival_times = self._arrival_times, []
        if len(times) > 1:
            answers, seconds = len(times) - 1, round(times[-1] - times[0], 4)
            mean, longest = (round(of(self._seconds_late), 4) for of in (statistics.mean, max))
            text = f"The car got {answers / seconds:.3g} answers a second, {mean:.3g} s late on average"
            report.note("control_rate", text, answers=answers, seconds=seconds, mean_delay=mean, longest_delay=longest)

    def _ask(self, frame: int, step: float, think: Callable[[], ModelAnswer]) -> None:
        answer = self._thread.submit(self._think, think) if self._thread else self._think_now(think)
        delay = whole_ticks(self._measured(answer) if self._condition.is_measured else next(self._delays), step)
        self._first_frame = frame if self._first_frame is None else self._first_frame
        # A scenario may have ticked the world past the frame on which the agent should have been called. Shorten this
        # delay, so that later calls fall on the frames that the cameras render.
        delay -= (frame - self._first_frame) % self._condition.hold_ticks(step)
        self._open.append(_Question(frame, frame + delay, answer))
        if self._condition.holds:
            self._next_question = frame + delay

    def _think(self, think: Callable[[], ModelAnswer]) -> ModelAnswer:
        """An agent that has failed is not called again."""
        if self._failure:
            raise self._failure
        try:
            return think()
        except Exception as error:
            self._failure = error
            raise

    def _think_now(self, think: Callable[[], ModelAnswer]) -> Future[ModelAnswer]:
        answer: Future[ModelAnswer] = Future()
        try:
            answer.set_result(self._think(think))
        except Exception as error:
            answer.set_exception(error)
        return answer

    def _measured(self, answer: Future[ModelAnswer]) -> float:
        """Return the step's measured time, or 0 until the agent has applied throttle.

        An agent's first steps also set up CUDA or compile its network. A real car would do that before it starts to
        drive.
        """
        if answer.exception():
            return 0
        seconds = round(answer.result().own_seconds, 4) if self._has_set_off else 0
        self._has_set_off |= answer.result().control.throttle > 0
        with open(self._delays_file, "a") as file:
            file.write(f"{seconds}\n")
        return seconds


class LidarCheck:
    """Detects a hold that gives the agent the same part of the LiDAR's rotation at every call.

    This can happen because a LiDAR reading has only the points of one tick, which is a part of a full rotation.
    """

    PROOF = 5  # consecutive calls of the agent

    def __init__(self, sensors: list[dict[str, Any]]) -> None:
        lidars = (sensor for sensor in sensors if sensor["type"].startswith("sensor.lidar"))
        self._turns_a_second = [float(lidar.get("rotation_frequency", 10)) for lidar in lidars]
        self._last_frame = self._in_a_row = 0

    def see_question(self, frame: int, step: float) -> None:
        ticks, self._last_frame = frame - self._last_frame, frame
        parts = (rate * step for rate in self._turns_a_second if rate * step < 0.999)
        is_same_part = any(abs(math.remainder(part * ticks, 1)) < 1e-4 for part in parts)
        self._in_a_row = self._in_a_row + 1 if is_same_part else 0
        if self._in_a_row == self.PROOF:
            self._turns_a_second = []
            text = "The hold gave the agent the same half of its LiDAR's turn again and again"
            report.note(StampKind.LIDAR, text, "stamp")
            report.note(
                "condition",
                f'{text}. Set latency_mode = "queue", or use a latency of an odd number of ticks',
                "warning",
            )


def _wait_for(answer: Future[ModelAnswer]) -> BaseException | None:
    if not answer.done():
        report.emit(Asking())
    return answer.exception()
