"""The three processes of an attempt under the `command` runner: the observer, the model and the executor."""

import asyncio
import contextlib
import math
import time
from pathlib import Path
from typing import NamedTuple, NoReturn

from loopd.config.interpreter import OWN_PYTHON
from loopd.config.timeouts import Timeouts
from loopd.contract.causes import Cause, Failure
from loopd.contract.jobs import RouteJob, WatchJob
from loopd.contract.lines import Tick
from loopd.contract.results import RESULTS_FILE
from loopd.contract.words import Wait
from loopd.errors import Fault
from loopd.journal.events import WaitEnded
from loopd.judge.endings import DROVE_ON
from loopd.judge.evidence import Exit
from loopd.process.children import Child, Report
from loopd.process.event_sink import EventSink
from loopd.process.waiting import STEP, Countdown, first, forever
from loopd.slot.attempt import LiveAttempt
from loopd.slot.progress import Progress
from loopd.slot.runners.command.output import MEETING, ProgramOutput


class Program(NamedTuple):
    agent: str
    words: list[str]
    env: dict[str, str]
    folder: Path


class _Watched(Progress):
    """The executor reports nothing, so its progress is what the observer sees of it."""

    def __init__(self, timeouts: Timeouts, events: EventSink) -> None:
        super().__init__(timeouts, events)
        self._expect(Wait.START_UP, "child", self._timeouts.world_load + self._timeouts.connect + self._timeouts.load)

    def hear(self, report: Report) -> None:
        if isinstance(report, Tick):
            self.driving = True
            # Use the sum of both timeouts, so that the observer detects a frozen simulator first.
            self._expect(Wait.TICK, "child", self._timeouts.tick + self._timeouts.simulator)


class CommandDrive:
    def __init__(self, attempt: LiveAttempt, job: RouteJob) -> None:
        self._attempt, self._job = attempt, job
        self._settings, self._timeouts = attempt.plan.config.runner, attempt.plan.config.timeouts
        self._outputs: list[ProgramOutput] = []
        self._watching, self._set_off = asyncio.Event(), asyncio.Event()
        self._dead_model: Child | None = None
        self._died_at = math.inf
        self.ticks_without_model = 0
        self.wrote_after_signal = False

    @property
    def given_up(self) -> str | None:
        """The line that the executor printed when its wait for the model timed out. None if it connected later."""
        lines = self._outputs[-1].given_up
        return next((lines[what] for what in MEETING if what in lines), None)

    @property
    def model_exit(self) -> Exit | None:
        """How the model ended. None if it still runs, or if it exited normally after the route no longer needed it."""
        ended, cut_short = self._dead_model and self._dead_model.exit, self._attempt.cut_short
        missed = self.ticks_without_model >= DROVE_ON or (cut_short and cut_short.cause is Cause.MODEL_LOST)
        return ended if ended and (ended.status or missed) else None

    async def run(self, executor: Program, model: Program, warm: bool) -> None:
        """Return once the executor is gone, and all that it did is in the trace and the log."""
        attempt = self._attempt
        async with contextlib.AsyncExitStack() as tidying:
            tidying.push_async_callback(self._end_model)
            tidying.push_async_callback(self._close_outputs)
            observer = await self._start_observer(tidying)
            if model.words:
                await self._start_model(model, warm)
            attempt.restart_progress(_Watched)
            child = await attempt.supervisor.start(
                "child",
                executor.words,
                attempt.folder / "child.out",
                executor.env,
                cwd=executor.folder,
                shell=attempt.agent.shell,
            )
            self._read(child, start=0)
            await self._watch_inputs(tidying, executor, model, child)
            following = (output.follow() for output in self._outputs)
            try:
                await attempt.watch(
                    child, self._observer_death(observer), self._model_death(), self._look_at_model(), *following
                )
            finally:
                written = attempt.written(RESULTS_FILE)
                await attempt.end_child()
            self.wrote_after_signal = bool(attempt.cut_short) and written != attempt.written(RESULTS_FILE)
            if self._dead_model:
                await first(self._dead_model.exited(), Countdown(self._timeouts.kill).over())
            if attempt.cut_short is None:
                # The observer may lag behind a fast simulator, and its last ticks can decide the verdict.
                await observer.end(self._timeouts.simulator)
            elif attempt.cut_short.cause == Cause.CHILD_HUNG:
                await attempt.model.record_hang()

    async def _start_observer(self, tidying: contextlib.AsyncExitStack) -> Child:
        attempt = self._attempt
        output = attempt.folder / "observer.out"
        observer = await attempt.supervisor.start_worker(
            "probe", self._settings.python, "observer", self._job, output, self._hear, env=self._settings.environment
        )
        tidying.push_async_callback(observer.end, 0.5)
        ready = first(self._watching.wait(), self._fail_on_exit(observer))
        try:
            await attempt.events.wait(Wait.LAUNCH, "probe", self._timeouts.launch, ready)
        except TimeoutError as error:
            raise Fault(Cause.OBSERVER_FAILED, f"the observer did not connect: {error}") from None
        return observer

    async def _watch_inputs(
        self, tidying: contextlib.AsyncExitStack, executor: Program, model: Program, child: Child
    ) -> None:
        attempt, agent = self._attempt, self._attempt.agent
        job = WatchJob(
            pids=[process.pid for process in (child, attempt.model.process) if process],
            words=[*executor.words, *model.words, *model.env.values()],
            settings=[agent.config, *([] if agent.is_bundled else [str(agent.file)])],
            ignore=agent.ignore,
            provided=[str(attempt.supervisor.run_folder), self._job.routes_file],
            baseline=attempt.request.baseline,
        )
        output = attempt.folder / "inputs.out"
        watcher = await attempt.supervisor.start_worker(
            "probe", OWN_PYTHON, "inputs.program", job, output, cwd=executor.folder
        )
        # The watcher first finishes computing its digests.
        tidying.push_async_callback(watcher.end, self._timeouts.load)

    async def _start_model(self, model: Program, warm: bool) -> None:
        server, supervisor = self._attempt.model, self._attempt.supervisor
        if warm and server.process and server.process.status is None:
            self._read(server.process, start=await asyncio.to_thread(server.process.output.end))
            return
        await server.stop()
        output = supervisor.new_output("model") if self._settings.warm_model else self._attempt.folder / "model.out"
        self._read(
            await server.start_program(
                model.words, output, model.env, cwd=model.folder, shell=self._attempt.agent.shell
            ),
            start=0,
        )

    def _read(self, child: Child, start: int) -> None:
        attempt = self._attempt
        mask = attempt.plan.config.mask()

        def on_fallback(line: str) -> None:
            attempt.trace.hear(mask(line))  # The line is stored beside the trace, where other users can read it.

        output = ProgramOutput(child.role, child.output, start, self._settings, attempt.events, on_fallback)
        self._outputs.append(output)

    def _hear(self, report: Report, line: bytes) -> None:
        if isinstance(report, WaitEnded) and report.how == "done":
            self._watching.set()
        if isinstance(report, Tick):
            self.ticks_without_model += report.mono > self._died_at
            if report.tick == 1:
                for output in self._outputs:
                    output.set_off()
                self._set_off.set()
        if self._watching.is_set():
            self._attempt.hear(report, line)

    async def _close_outputs(self) -> None:
        for output in self._outputs:
            await output.close(driven=self._attempt.progress.driving)

    async def _end_model(self) -> None:
        """Stop the model unless it can stay warm.

        If a route was cut short, the model may still be in the middle of it.
        """
        if self._attempt.cut_short or not self._settings.warm_model:
            await self._attempt.model.stop()

    async def _fail_on_exit(self, observer: Child) -> NoReturn:
        raise Fault(Cause.SIMULATOR_LOST, (await self._observer_death(observer)).detail)

    async def _observer_death(self, observer: Child) -> Failure:
        """Without the observer an autopilot could take over unseen, so the route is ended."""
        ended = await observer.exited()
        return Failure(Cause.OBSERVER_FAILED if ended.from_outside else Cause.SIMULATOR_LOST, f"the observer {ended}")

    async def _look_at_model(self) -> NoReturn:
        await self._set_off.wait()
        if model := self._attempt.model.process:
            await model.look_for_wrapping()
        await forever()

    async def _model_death(self) -> Failure:
        """A model often exits just before the executor.

        Its exit is a fault only if the car keeps driving, or never starts.
        """
        model = self._attempt.model.process
        try:
            await (model.exited() if model else forever())
        finally:
            # An executor that loses its connection to a dying model can exit before the model does.
            if model and model.is_exiting():
                self._dead_model = model
        self._died_at = time.monotonic()
        grace = Countdown(self._timeouts.kill)
        while self.ticks_without_model < DROVE_ON and (self._attempt.progress.driving or not grace.is_over()):
            await asyncio.sleep(STEP)
        return Failure(Cause.MODEL_LOST)
