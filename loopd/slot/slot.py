"""A slot on this host: a simulator, a block of ports and a model server."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from loopd.config.agent import Agent
from loopd.contract.causes import Cause
from loopd.contract.inputs import SIMULATOR
from loopd.contract.secrets import private
from loopd.contract.words import Outcome, Wait
from loopd.errors import Fault, Refusal
from loopd.journal.events import Event
from loopd.journal.facts import SimulatorMet
from loopd.journal.masking import masked
from loopd.journal.state import SHORT_LIVED
from loopd.journal.trace import TraceHeader
from loopd.journal.values import PRACTICE_STAMP, MemoryUse
from loopd.judge.endings import to_restart, what_ended
from loopd.judge.evidence import EVIDENCE, Evidence
from loopd.judge.machine_errors import ran_out_of_memory
from loopd.process.children import Supervisor
from loopd.process.event_sink import EventSink
from loopd.process.limits import Limits
from loopd.process.orphan_reaper import OrphanReaper
from loopd.process.side_tasks import SideTask
from loopd.process.waiting import first
from loopd.slot.attempt import LiveAttempt
from loopd.slot.capacity.needs import lack_of_threads
from loopd.slot.capacity.samples import DriveSample
from loopd.slot.capacity.watch import HostWatch
from loopd.slot.clips.recorder import ClipRecorder, Encoders
from loopd.slot.collecting import make_data_folder, warn_of_no_data
from loopd.slot.interface import (
    AttemptRequest,
    CheckRequest,
    Ended,
    Faulted,
    Interruption,
    Refused,
    SlotReply,
    as_reply,
)
from loopd.slot.model.replay import Replayer
from loopd.slot.model.reuse import ReuseCheck
from loopd.slot.model.server import ModelServer, ServedModels
from loopd.slot.privacy import keep_private
from loopd.slot.runners import Runner, problems_with_simulator
from loopd.slot.simulator import Simulator
from loopd.slot.simulator.footprint import Footprint
from loopd.slot.trace_recorder import recording_trace


class LocalSlot:
    def __init__(
        self,
        number: int,
        deliver: Callable[[Event], None],
        runner: Runner,
        reaper: OrphanReaper,
        run_folder: Path,
        host: HostWatch,
        served_models: ServedModels | None = None,
    ) -> None:
        config = runner.plan.config
        self._number, self._runner, self._host = number, runner, host
        self._events = EventSink(deliver, number)
        self._supervisor = Supervisor(self._events, reaper, run_folder, config.timeouts.kill)
        self.simulator = Simulator(runner.plan, self._supervisor, number)
        self._model = ModelServer(config, self._supervisor, number, served_models)
        self._encoders = Encoders(config)
        self._reuse: defaultdict[str, ReuseCheck] = defaultdict(ReuseCheck)
        self._revisions: Counter[str] = Counter()
        self._attempt: LiveAttempt | None = None
        self._to_restart: set[str] = set()
        self._doubts_file_cache = False
        host.add(number, self)

    @property
    def pids(self) -> list[int]:
        return [child.pid for child in self._supervisor.living]

    @property
    def footprint(self) -> Footprint:
        return self.simulator.footprint

    @property
    def drive(self) -> DriveSample | None:
        if not ((attempt := self._attempt) and (last := attempt.trace.last)):
            return None
        route, ticks, seconds = attempt.route, attempt.trace.ticks, last.mono - attempt.trace.began
        return DriveSample(attempt.request.attempt, attempt.name, route.id, route.town, ticks, seconds)

    async def shortage(self) -> str | None:
        return await self._host.shortage(self._number)

    async def prepare(self) -> Faulted | Refused | None:
        return await as_reply(self._prepare(), self._events)

    def has_time_for(self, seconds: float) -> bool:
        return True

    async def attempt(self, request: AttemptRequest, interruption: Interruption) -> SlotReply:
        self._events.attempt = request.attempt
        try:
            return await as_reply(self._drive(request, interruption), self._events)
        finally:
            await self.simulator.wake()
            await self._supervisor.end_all(SHORT_LIVED)
            await as_reply(self._model.release(), self._events)
            self._events.attempt = self._attempt = None
            if "simulator" not in self._to_restart:
                self.simulator.rest()
            await keep_private(self._supervisor.run_folder / request.folder, self._events)

    async def check_reuse(self, request: CheckRequest) -> Faulted | Refused | None:
        """Only the check's result is logged under the attempt's number.

        What the agent prints during a replay is not about that attempt's route.
        """
        agent, timeouts = self._runner.agent(request.agent), self._runner.plan.config.timeouts
        replayer = Replayer(request.agent, agent, self._model, self._supervisor, timeouts, request.baseline)
        events = replace(self._events, attempt=request.attempt)
        try:
            async with self._host.turn(self._number, self._events):
                return await as_reply(self._reuse[request.agent].check(request, replayer, events), self._events)
        finally:
            await keep_private(self._supervisor.run_folder / request.folder, self._events)

    async def close(self) -> None:
        for step in (
            self._model.close,
            self.simulator.wake,
            self._supervisor.end_all,
            self.simulator.close,
            self._encoders.finish,
        ):
            if failed := await as_reply(step(), self._events):
                self._events.note("close", f"The slot did not close cleanly: {failed.failure.detail}", "warning")
        self._host.remove(self._number)

    async def _prepare(self) -> None:
        self._host.admitted.add(self._number)
        await self._host.sample(max_age=math.inf)  # The first reading finds the host's GPUs.
        self._model.gpu_variables()  # so that a wrong GPU number is refused before any attempt
        while self._to_restart:
            await (self._model if self._to_restart.pop() == "model" else self.simulator).stop()
        if self._doubts_file_cache:  # A client may have been killed during a download, or read a damaged file.
            await self._supervisor.empty_file_cache()
        async with self._host.turn(self._number, self._events):
            is_fresh = await self.simulator.prepare()
        if is_fresh:
            problems = problems_with_simulator(self._runner, self.simulator.findings)
            if not all(problem.warning for problem in problems):
                raise Refusal(problems)
            for problem in problems:
                self._events.note("preflight", problem.text, "warning")

    async def _drive(self, request: AttemptRequest, interruption: Interruption) -> Ended:
        self._describe_simulator()
        if request.baseline.inputs.get(SIMULATOR) not in (None, self.simulator.findings.server):
            raise Fault(Cause.MODEL_CHANGED, "")  # The simulator's version changed, so the drive would not count.
        name, folder = request.task.agent, self._supervisor.run_folder / request.folder
        agent, reuse = self._runner.agent(name), self._reuse[name]
        needs_reference = reuse.needs_reference(request, agent)
        # No agent drives warm after a failed check, or before there is a recording to check it on.
        is_outdated = self._revisions[name] != request.baseline.revision  # The user has accepted a change.
        self._revisions[name] = request.baseline.revision
        if is_outdated or request.new_model or ((request.cold or needs_reference) and self._model.is_warm(name)):
            await self._model.stop()
        # Assume the worst for now. These values are replaced if the attempt reaches an ending.
        self._to_restart, self._doubts_file_cache = {"model", "simulator"}, True
        folder.mkdir(parents=True)
        make_data_folder(agent, self._runner.settings, folder)
        header = TraceHeader(echo=self.simulator.findings.echo, wall_game=request.wall_game)
        with closing(ClipRecorder(self._encoders, folder, self._events)) as clips:
            async with recording_trace(folder, header, self._events, clips) as trace:
                parts = self._supervisor, self.simulator, self._model, trace, needs_reference
                self._attempt = attempt = LiveAttempt(request, interruption, self._runner.plan, agent, *parts)
                try:
                    found = await first(self._drive_in_turn(attempt), attempt.interrupted_early())
                except Fault as fault:
                    found = Evidence(cut_short=fault.failure)
            self._attempt = None
            evidence = await attempt.complete(found, self._runner.rules)
            ending = what_ended(evidence)
            if ending.cause is not Cause.COMPLETED and ending.cause.outcome is not Outcome.INTERRUPTED:
                clips.mark_end()
        await SideTask(f"Writing {EVIDENCE}", self._events).call(lambda: self._store(evidence, folder))
        reuse.after(attempt, ending.cause)
        self.simulator.has_missed_a_picture |= ending.cause is Cause.PICTURE_MISSED
        if ending.cause.outcome is Outcome.SCORED:
            await warn_of_no_data(folder, self._events)
        if ending.cause.outcome is not Outcome.INTERRUPTED:
            self._to_restart, self._doubts_file_cache = to_restart(evidence), ending.cause.outcome is not Outcome.SCORED
        ran_out = ran_out_of_memory(ending.cause, ending.detail)
        self._host.end_route(self._number, ran_out=ran_out)
        return Ended(
            evidence=evidence,
            phase=attempt.progress.phase if attempt.child else Wait.CONNECT,
            ticks=trace.ticks,
            trace_digest=trace.digest.hexdigest(),
            place=(trace.last.x, trace.last.y) if trace.last else None,
            memory=await self._memory_use(agent, ending.detail) if ran_out and not agent.by_hand else None,
            is_warm=reuse.may_follow(ending.cause) and self._model.is_warm(name),
        )

    async def _drive_in_turn(self, attempt: LiveAttempt) -> Evidence:
        async with self._host.turn(self._number, self._events, alone=attempt.agent.condition.is_measured):
            return await self._runner.drive(attempt)

    def _store(self, evidence: Evidence, folder: Path) -> None:
        with open(folder / EVIDENCE, "wb", opener=private) as file:
            file.write(masked(evidence, self._runner.plan.config.mask()).model_dump_json(indent=1).encode())

    async def _memory_use(self, agent: Agent, error: str) -> MemoryUse:
        await self._model.stop()  # In a container, the driver cannot say which memory is the agent's.
        lack = lack_of_threads(error, Limits().free_threads())
        return lack or await self._host.memory_use(self._number, os.environ | self._model.environment(agent))

    def _describe_simulator(self) -> None:
        found = self.simulator.findings
        measured = found.echo.delay, found.steering, found.camera_profile, tuple(found.lacks)
        met = SimulatorMet(found.server, found.client, found.practice, *measured)
        if found.practice:
            self._events.state(met, PRACTICE_STAMP, "stamp")
        else:
            self._events.state(met, f"CARLA {found.server}")
