"""The three processes of an attempt under the `command` runner: the observer, the model and the executor."""

import asyncio
import contextlib
import math
import time
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from loopd.journal.events import WaitEnded
from loopd.journal.trace import Tick
from loopd.judge.endings import Ending, Fault
from loopd.process import diagnostics
from loopd.process.children import Child, Report
from loopd.process.waiting import STEP, Countdown, first
from loopd.slot.attempt import Attempt
from loopd.slot.progress import Progress
from loopd.slot.runners.command.output import MEETING, Output

DROVE_ON = 40
"""Ticks after the model's end that are more than an executor's tidying up."""


class Program(NamedTuple):
    agent: str
    words: list[str]
    env: dict[str, str]
    folder: Path


class _Watched(Progress):
    """The executor reports nothing, so its progress is what the observer sees of it."""

    def start(self) -> None:
        self._expect("start_up", "child", self._timeouts.world_load + self._timeouts.connect + self._timeouts.load)

    def hear(self, report: Report) -> None:
        if isinstance(report, Tick):
            self.driving = True
            # The sum, so that the observer finds a frozen simulator first.
            self._expect("tick", "child", self._timeouts.tick + self._timeouts.simulator)


class Drive:
    def __init__(self, attempt: Attempt, job: dict[str, Any]) -> None:
        self._attempt, self._job = attempt, job
        self._settings, self._timeouts = attempt.plan.config.runner, attempt.plan.config.timeouts
        self._outputs: list[Output] = []
        self._watching = asyncio.Event()
        self._dead_model: Child | None = None
        self._died_at = math.inf
        self._ticks_after = 0

    @property
    def given_up(self) -> str | None:
        """The line with which the executor gave up on meeting its model, if it did not meet it after all."""
        lines = self._outputs[-1].given_up
        return next((lines[what] for what in MEETING if what in lines), None)

    @property
    def drove_on(self) -> bool:
        return self._ticks_after >= DROVE_ON

    @property
    def model_death(self) -> Ending | None:
        """The ending to give if the model's process ended by itself, and the route is not whole without it."""
        model = self._dead_model
        if model is None or model.status is None or (model.status == 0 and not self._missed_its_model()):
            return None
        detail = f"the model {model.exit_summary()}{', and the car drove on' if self.drove_on else ''}"
        if diagnostics.was_killed(model.status):
            return Ending("infra_fault", "model_killed", detail)
        if self._attempt.trace.ticks > self._ticks_after:
            return Ending("agent_fault", "agent_crashed", detail)
        return Ending("infra_fault", "model_exited", detail)

    async def run(self, executor: Program, model: Program, warm: bool) -> None:
        """Return once the executor is gone, and all that it did is in the trace and the log."""
        attempt = self._attempt
        async with contextlib.AsyncExitStack() as tidying:
            tidying.push_async_callback(self._end_model)
            tidying.push_async_callback(self._close_outputs)
            observer = await self._start_observer(tidying)
            if model.words:
                await self._start_model(model, warm)
            attempt.progress = progress = _Watched(self._timeouts, attempt.events)
            progress.start()
            child = await attempt.supervisor.start(
                "child", executor.words, attempt.folder / "child.out", executor.env, cwd=executor.folder
            )
            self._read(child, start=0)
            following = (output.follow() for output in self._outputs)
            await attempt.supervise(child, self._observer_death(observer), self._model_death(), *following)
            if self._dead_model:
                await first(self._dead_model.exited(), Countdown(self._timeouts.kill).over())
            if attempt.cut_short is None:
                # It may be behind a fast simulator, and what it has yet to report can decide the verdict.
                await observer.end(self._timeouts.simulator)
            elif attempt.cut_short.cause == "child_hung" and attempt.model.process:
                await attempt.model.process.record_hang()

    async def _start_observer(self, tidying: contextlib.AsyncExitStack) -> Child:
        attempt = self._attempt
        output = attempt.folder / "observer.out"
        observer = await attempt.supervisor.start_worker(
            "probe", self._settings.python, "observer", self._job, output, self._hear
        )
        tidying.push_async_callback(observer.end, 0.5)
        ready = first(self._watching.wait(), self._fail_on_exit(observer))
        try:
            await attempt.events.wait("launch", "probe", self._timeouts.launch, ready)
        except TimeoutError as error:
            raise Fault("observer_failed", f"the observer did not connect: {error}", restart="simulator") from None
        return observer

    async def _start_model(self, model: Program, warm: bool) -> None:
        server, supervisor = self._attempt.model, self._attempt.supervisor
        if warm and server.process and server.process.status is None:
            self._read(server.process, start=server.process.output.stat().st_size)
            return
        await server.stop()
        output = supervisor.new_output("model") if self._settings.warm_model else self._attempt.folder / "model.out"
        server.process = await supervisor.start("model", model.words, output, model.env, cwd=model.folder)
        self._read(server.process, start=0)

    def _read(self, child: Child, start: int) -> None:
        attempt = self._attempt
        output = Output(child.role, child.output, start, self._settings, attempt.events, attempt.trace.hear)
        self._outputs.append(output)

    def _hear(self, report: Report, line: bytes) -> None:
        if isinstance(report, WaitEnded) and report.how == "done":
            self._watching.set()
        if isinstance(report, Tick):
            self._ticks_after += report.mono > self._died_at
            for output in self._outputs if report.tick == 1 else ():
                output.set_off()
        if self._watching.is_set():
            self._attempt.hear(report, line)

    async def _close_outputs(self) -> None:
        for output in self._outputs:
            await output.close(driven=self._attempt.progress.driving)

    async def _end_model(self) -> None:
        """After a route that had to be cut short, a warm model may be left in the middle of it."""
        if self._attempt.cut_short or not self._settings.warm_model:
            await self._attempt.model.stop()

    async def _fail_on_exit(self, observer: Child) -> NoReturn:
        raise Fault("simulator_lost", (await self._observer_death(observer)).detail, restart="simulator")

    async def _observer_death(self, observer: Child) -> Ending:
        """A route that nobody watched could be a silent fallback, so it does not go on."""
        cause = "child_killed" if diagnostics.was_killed(await observer.exited()) else "simulator_lost"
        return Ending("infra_fault", cause, f"the observer {observer.exit_summary()}", restart="simulator")

    async def _model_death(self) -> Ending:
        """Many a model ends with its route, just before the executor. So its end counts only by what follows."""
        model = self._attempt.model.process
        try:
            await (model.exited() if model else asyncio.Event().wait())
        finally:
            # An executor that lost its connection to a dying model can be the quicker to exit.
            if model and model.is_exiting():
                self._dead_model = model
        self._died_at = time.monotonic()
        grace = Countdown(self._timeouts.kill)
        while not (self.drove_on or (grace.is_over() and not self._attempt.progress.driving)):
            await asyncio.sleep(STEP)
        return Ending("infra_fault", "model_exited")

    def _missed_its_model(self) -> bool:
        cut_short = self._attempt.cut_short
        return self.drove_on or (cut_short is not None and cut_short.cause == "model_exited")
