"""A slot: a simulator, a block of ports and a model server. It takes orders, and gives back events."""

import traceback
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Protocol, Self

from loopd.contract.causes import Cause
from loopd.contract.inputs import SIMULATOR
from loopd.contract.secrets import private
from loopd.contract.words import Outcome, Wait
from loopd.errors import Fault, Refusal
from loopd.journal.events import AttemptEnded, Event
from loopd.journal.facts import SimulatorMet
from loopd.journal.masking import masked
from loopd.journal.trace import TraceHeader
from loopd.journal.values import PRACTICE_STAMP
from loopd.judge.endings import judge
from loopd.judge.evidence import EVIDENCE, Evidence
from loopd.judge.machine_errors import failure_of, ran_out_of_memory
from loopd.process.children import Supervisor
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import OrphanReaper
from loopd.slot.attempt import AttemptRequest, LiveAttempt
from loopd.slot.clips.recorder import ClipRecorder, Encoders
from loopd.slot.model.reuse import ReuseCheck
from loopd.slot.model.server import ModelServer, ServedModels
from loopd.slot.privacy import keep_private
from loopd.slot.runners import Runner, problems_with_simulator
from loopd.slot.simulator import Simulator
from loopd.slot.trace_recorder import TraceRecorder, recording_trace


class Slot(Protocol):
    """All that the scheduler knows of a slot, wherever it runs."""

    async def shortage(self) -> str | None:
        """Which memory is not free for its next attempt, if any."""

    async def prepare(self) -> None:
        """Get ready for one attempt, or raise `Fault` or `Refusal`."""

    def has_time_for(self, seconds: float) -> bool:
        """Whether it can stay for an attempt this long. If not, the next `prepare` sees to that."""

    async def attempt(self, order: AttemptRequest) -> AttemptEnded:
        """Raises `Fault` if the slot is cut off before it can say how the attempt ended."""

    async def close(self) -> None: ...


class LocalSlot:
    def __init__(
        self, number: int, deliver: Callable[[Event], None], runner: Runner, reaper: OrphanReaper, run_folder: Path
    ) -> None:
        config = runner.plan.config
        self.trace: TraceRecorder | None = None
        """That of the route being driven."""
        self._runner = runner
        self._events = EventSink(deliver, number)
        self._supervisor = Supervisor(self._events, reaper, run_folder, config.timeouts.kill)
        self._simulator = Simulator(runner.plan, self._supervisor, number)
        self._model = ModelServer(config, self._supervisor, number)
        self._encoders = Encoders(config)
        self._reuse: defaultdict[str, ReuseCheck] = defaultdict(ReuseCheck)
        self._to_restart: set[str] = set()
        self._doubts_file_cache = False

    @property
    def pids(self) -> list[int]:
        return [child.pid for child in self._supervisor.living]

    def with_served_models(self, serve_listener: ServedModels) -> Self:
        """For a slot in the daemon's own process: let it use model servers that were started by hand."""
        self._model.serve_listener = serve_listener
        return self

    async def prepare(self) -> None:
        self._model.gpu()  # so that a wrong number is refused before any attempt
        while self._to_restart:
            await (self._model if self._to_restart.pop() == "model" else self._simulator).stop()
        if await self._simulator.prepare():
            problems = problems_with_simulator(self._runner, self._simulator.findings)
            if not all(problem.warning for problem in problems):
                raise Refusal(problems)
            for problem in problems:
                self._events.note("preflight", problem.text, "warning")

    def has_time_for(self, seconds: float) -> bool:
        return True

    async def attempt(self, order: AttemptRequest) -> AttemptEnded:
        self._events.attempt = order.attempt
        try:
            self._describe_simulator()
            if order.baseline.inputs.get(SIMULATOR) not in (None, self._simulator.findings.server):
                return AttemptEnded.of(Cause.MODEL_CHANGED)  # The drive could not count.
            if order.new_model:
                await self._model.stop()
            folder = self._supervisor.run_folder / order.folder
            # These hold unless the attempt gets as far as an ending.
            self._to_restart, self._doubts_file_cache = {"model", "simulator"}, True
            with closing(ClipRecorder(self._encoders, folder, self._events)) as clips:
                return await self._drive(order, folder, clips)
        except Fault:
            raise
        except Exception as error:
            failure = failure_of(error)
            if failure.cause is Cause.LOOPD_ERROR and not isinstance(error, OSError):
                self._events.note("bug", traceback.format_exc(), "warning")
            raise Fault(failure.cause, failure.detail) from error
        finally:
            if self._doubts_file_cache:  # A client may have been killed in a download, or met a damaged file.
                self._supervisor.empty_file_cache()
            self._events.attempt = None
            await keep_private(self._supervisor.run_folder / order.folder, self._events)

    async def close(self) -> None:
        await self._supervisor.end_all()
        await self._model.close()
        await self._simulator.close()
        await self._encoders.finish()

    async def _drive(self, order: AttemptRequest, folder: Path, clips: ClipRecorder) -> AttemptEnded:
        folder.mkdir(parents=True)
        header = TraceHeader(echo=self._simulator.findings.echo, wall_game=order.wall_game)
        async with recording_trace(folder, header, self._events, clips) as trace:
            agent = self._runner.agent(order.task.agent)
            attempt = LiveAttempt(
                order, self._runner.plan, agent, self._supervisor, self._simulator, self._model, trace
            )
            await self._reuse[attempt.name].before(attempt)
            self.trace = trace
            try:
                found = await self._runner.drive(attempt)
            except Fault as fault:
                found = Evidence(cut_short=fault.failure)
            finally:
                self.trace = None
        evidence = await attempt.complete(found, self._runner.rules)
        try:
            with open(folder / EVIDENCE, "wb", opener=private) as file:
                file.write(masked(evidence, self._runner.plan.config.mask()).model_dump_json(indent=1).encode())
        except OSError as error:  # The ending goes to the log, so it is not lost with this file.
            self._events.note("evidence", f"{EVIDENCE} could not be written: {error.strerror}", "warning")
        ending = judge(evidence)
        if ending.cause is not Cause.COMPLETED and ending.cause.outcome is not Outcome.INTERRUPTED:
            clips.mark_end()
        await self._reuse[attempt.name].after(attempt, ending)
        self._to_restart = ending.restart
        self._doubts_file_cache = ending.cause.outcome is not Outcome.SCORED
        return AttemptEnded.of(
            ending.cause,
            detail=ending.detail,
            phase=attempt.progress.phase if attempt.child else Wait.CONNECT,
            ticks=trace.ticks,
            trace_digest=trace.digest.hexdigest(),
            place=(trace.last.x, trace.last.y) if trace.last else None,
            driver=evidence.driver,
            record=ending.record,
            memory=await attempt.memory_use() if ran_out_of_memory(ending.cause, ending.detail) else None,
        )

    def _describe_simulator(self) -> None:
        found = self._simulator.findings
        met = SimulatorMet(found.server, found.client, found.practice, found.echo.delay)
        if found.practice:
            self._events.state(met, PRACTICE_STAMP, "stamp")
        else:
            self._events.state(met, f"CARLA {found.server}")
