"""One attempt, as its runner sees it: starting the route process, supervising it, and gathering the evidence."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.plan import Plan
from loopd.config.settings import Config
from loopd.contract.causes import Cause, Failure
from loopd.contract.inputs import PINNED
from loopd.contract.jobs import RouteJob
from loopd.contract.lines import Tick, encode_line
from loopd.contract.words import Outcome, StampKind
from loopd.formats.results import Record
from loopd.formats.rules import Rules
from loopd.formats.scores import make_record
from loopd.journal.events import InfractionSeen
from loopd.journal.profile import StepCosts, read_profile
from loopd.judge.endings import to_restart, what_ended
from loopd.judge.evidence import Evidence
from loopd.judge.step_costs import step_costs
from loopd.process.children import Child, Report, Supervisor
from loopd.process.side_tasks import SideTask
from loopd.process.waiting import Countdown, first, forever, own_pauses, within
from loopd.results.reruns import scorable
from loopd.slot.interface import AttemptRequest, Interruption
from loopd.slot.jobs import agent_job, make_job, route_job, runner_environment
from loopd.slot.model.server import DEATH_SHOWS, ModelServer
from loopd.slot.progress import Progress
from loopd.slot.simulator import Simulator
from loopd.slot.trace_recorder import TraceRecorder
from loopd.text import some


def job_on(simulator: Simulator, config: Config, rules: Rules, **of_the_drive: object) -> RouteJob:
    """Return a route process's job, with every field filled in that does not depend on the route or the agent."""
    (host, port), found = simulator.endpoint, simulator.findings
    return make_job(
        RouteJob,
        host=host,
        port=port,
        traffic_manager_port=simulator.ports.traffic_manager,
        rules=rules.family,
        criteria=rules.criteria,
        runner=config.runner,
        timeouts=config.timeouts,
        renders=config.simulator.renders,
        camera_profile=found.camera_profile,
        lacks=found.lacks,
        steering=found.steering,
        renders_all_because=simulator.renders_all_because,
        **of_the_drive,
    )


@dataclass
class LiveAttempt:
    request: AttemptRequest
    interruption: Interruption
    plan: Plan
    agent: Agent
    supervisor: Supervisor
    simulator: Simulator
    model: ModelServer
    trace: TraceRecorder
    needs_reference: bool = False
    """The reuse check needs a recording of this drive."""

    def __post_init__(self) -> None:
        self.events = self.supervisor.events
        self.name = self.request.task.agent
        self.route = self.plan.routes[self.request.task.route]
        self.folder: Path = self.supervisor.run_folder / self.request.folder
        self.progress = Progress(self.plan.config.timeouts, self.events)
        self.child: Child | None = None
        self.cut_short: Failure | None = None
        """Why the daemon ended the route process, if it did."""
        self.warm = False
        """Whether the agent reused objects that it kept from an earlier route."""
        self._paused = False
        self._own_pauses = own_pauses()
        self._failed_only_when_stopped = False
        self._moved = self.request.in_process_because is not None and not self.agent.in_process
        if (label := self.agent.label) and label.settings:
            self.events.note(StampKind.CONDITION, f"condition {label.name}: {label.definition}", "stamp")
        if self.agent.terminal:
            self.events.note(StampKind.DEBUG, "driven by `loopd debug`, so it never counts", "stamp")
        if runs := self.plan.options.failed_in:
            text = f"only the routes that failed in {some(runs)}: a biased sample, and not the benchmark's score"
            self.events.note(StampKind.BIASED, text, "stamp")
        if self._moved:
            self.agent = self.agent.model_copy(update={"in_process": True})
            text = f"The agent was driven in process, with access to the simulator: {self.request.in_process_because}"
            self.events.note(StampKind.ACCESS, text, "stamp")

    def job(self, rules: Rules) -> RouteJob:
        config = self.plan.config
        return job_on(
            self.simulator,
            config,
            rules,
            folder=self.folder,
            route=route_job(self.route),
            routes_file=self.route.file,
            seed=self.request.task.seed,
            agent=agent_job(self.name, self.agent),
            record_megabytes=config.recording.megabytes,
            baseline=self.request.baseline,
            run_scenarios=config.routes.run_scenarios,
            condition=self.agent.condition,
            pins=self.supervisor.run_folder.absolute() / PINNED,
        )

    def hear(self, report: Report, line: bytes) -> None:
        self.progress.hear(report)
        if isinstance(report, Tick):
            self._paused = False
            if self.request.clock_offset:
                report = replace(report, utc=report.utc - self.request.clock_offset)
                line = encode_line(report)
            self.trace.see(report, line)
        elif isinstance(report, InfractionSeen):
            self.trace.see_infraction(report)

    async def run_worker(
        self, module: str, job: RouteJob, result: str, env: dict[str, str] | None = None, cwd: Path | None = None
    ) -> None:
        """Connect to the model server, pass the connection to a route process, and supervise it until it ends.

        `result` is the file in which the route process reports its failure.
        """
        env = (env or {}) | runner_environment(self.plan.config.runner, self.route, job.folder, job.seed)
        if self.agent.is_bundled:
            self.events.note(StampKind.BUNDLED, f"driven by loopd's bundled agent {self.agent.file.stem}", "stamp")
        with contextlib.ExitStack() as handed_over:
            if self.agent.in_process:
                await self.model.stop()
                descriptor, env, cwd = None, env | self.model.environment(self.agent), cwd or self.agent.cwd
            else:
                was_warm = self.model.is_warm(self.name)
                connection = await self.model.connect(self.name, self.agent)
                self.warm = was_warm
                descriptor = handed_over.enter_context(connection).fileno()
            await self.simulator.wake()  # Wake it this late, because the wait for a model can be long.
            self.restart_progress(Progress)
            frames = self.trace.clips.descriptor
            terminal = self.agent.terminal_descriptors if self.agent.in_process else ()
            child = await self.supervisor.start_worker(
                "child",
                self.plan.config.runner.python,
                module,
                replace(job, model_fd=descriptor, frames_fd=frames, record_ticks=self._ticks_to_record()),
                self.folder / "child.out",
                self.hear,
                pass_fds=[number for number in (descriptor, frames, *terminal) if number is not None],
                env=env,
                cwd=cwd,
                shell=self.agent.shell if self.agent.in_process else {},
            )
        try:
            await self.watch(child)
        finally:
            before = self.written(result)
            await self.end_child()
        self._failed_only_when_stopped = self._is_interrupted and before != self.written(result)
        if costs := await SideTask("Reading the profile of the agent's step", self.events).call(self._step_costs):
            self.events.state(costs, f"The agent's step took {1000 * costs.seconds / costs.steps:.1f} ms on average")

    def restart_progress(self, kind: type[Progress]) -> None:
        self.progress = kind(self.plan.config.timeouts, self.events)

    def written(self, name: str) -> bytes:
        """Return the current content of this file in the attempt's folder, or nothing if the file does not exist."""
        return (self.folder / name).read_bytes() if (self.folder / name).is_file() else b""

    async def interrupted_early(self) -> Evidence:
        """Return if an interruption comes before `watch` is called, when no drive can be lost.

        Otherwise never return.
        """
        why = await asyncio.shield(self.interruption)
        return await forever() if self.child else Evidence(cut_short=why)

    async def watch(self, child: Child, *others: Awaitable[Failure]) -> None:
        """Return when the route process has exited, or when a daemon's check or one of `others` says it must end."""
        self.child = child
        watches = self._simulator_death(), self._foreign_driver(), self._overstay(), self._limit(), *others
        began = time.monotonic()
        self.cut_short = await first(self._exit(child), *watches, asyncio.shield(self.interruption))
        pause = self._own_pauses.longest_since(self.trace.last.mono if self.trace.last else began)
        # A shorter pause only means that the machine is busy.
        self._paused |= pause > min(2, self.plan.config.timeouts.tick / 2)
        if self.cut_short and self.cut_short.cause in (Cause.CHILD_HUNG, Cause.ATTEMPT_TIMEOUT):
            self._look_for_pauses()
            await child.record_hang()

    async def end_child(self) -> None:
        """Return when the route process and all its descendants have ended."""
        self.progress.close()
        # If the simulator is gone, the route process is blocked inside the CARLA client, where SIGTERM has no effect.
        stuck = self.cut_short and self.cut_short.cause.restart == "simulator"
        if self.child:
            await self.child.end(0.5 if stuck else None)

    async def complete(self, found: Evidence, rules: Rules) -> Evidence:
        """Add what the daemon saw to the runner's evidence, and examine the process that is suspected of failing."""
        seen = {
            "cut_short": self.cut_short,
            "child": self.child and self.child.exit,
            "paused": self._paused or self.model.is_stopped(),
            "in_process": self.agent.in_process,
            "outside_own_python": self._moved and self.agent.python != self.plan.config.runner.python,
            "last_wait": self.progress.what,
            "waited_on": self.progress.on,
            "model_was_asked": self.progress.driving,
            "before_first_tick": not self.trace.was_driven,
            "record_so_far": self._record_so_far(rules),
            "driver": self.trace.judge.verdict(),
        }
        evidence = found.model_copy(update={key: seen[key] for key in seen.keys() - found.model_fields_set})
        if self._failed_only_when_stopped:
            return evidence.model_copy(update={"failure": None})
        unpaused = evidence.model_copy(update={"paused": False})
        suspected = what_ended(unpaused).cause
        if suspected.restart and "model" in to_restart(unpaused) and not evidence.model:
            model = await self.model.examine(suspected)  # This also detects a host that has stopped answering.
            return evidence.model_copy(update={"model": model, "paused": evidence.paused or self.model.is_stopped()})
        if suspected.restart == "simulator":
            return evidence.model_copy(update={"simulator_death": await self._examine_simulator(suspected)})
        return evidence

    @property
    def _is_interrupted(self) -> bool:
        return bool(self.cut_short and self.cut_short.cause.outcome is Outcome.INTERRUPTED)

    def _step_costs(self) -> StepCosts | None:
        return step_costs(profile) if (profile := read_profile(self.folder)) else None

    def _record_so_far(self, rules: Rules) -> Record | None:
        last = self.trace.last
        if last is None or last.completion is None:
            return None
        return make_record(
            rules,
            route_id=self.route.id,
            completion=min(last.completion, 99.99),  # Only the benchmark's rules can mark a route as complete.
            infractions=scorable(rules, self.trace.infractions.values()),
            failure=None,
            route_length=self.route.length,
            duration_game=last.game,
            duration_system=last.mono - self.trace.began,
        )

    async def _examine_simulator(self, cause: Cause) -> str:
        try:
            return await within(DEATH_SHOWS, self.simulator.gone())
        except TimeoutError:
            if cause in (Cause.SIMULATOR_LOST, Cause.CHILD_HUNG):
                await self.simulator.record_hang()
            return ""

    def _ticks_to_record(self) -> int:
        """Return `recording.ticks`, or more if the reuse check needs a reference recording."""
        reference = self.agent.check_ticks if self.needs_reference and self.model.keeps else 0
        return max(self.plan.config.recording.ticks, reference)

    async def _exit(self, child: Child) -> Failure | None:
        await child.exited()
        return None

    async def _simulator_death(self) -> Failure:
        return Failure(Cause.SIMULATOR_DIED, await self.simulator.gone())

    async def _foreign_driver(self) -> Failure:
        await self.trace.foreign.wait()
        return Failure(Cause.FOREIGN)

    async def _overstay(self) -> Failure:
        if self.agent.terminal:  # The user may be at a debugger prompt, so there is no timeout.
            await forever()
        return Failure(Cause.CHILD_HUNG, await self.progress.overstay(self._look_for_pauses))

    async def _limit(self) -> Failure:
        limit = self.plan.config.timeouts.attempt
        await (Countdown(limit).over() if limit else forever())
        return Failure(Cause.ATTEMPT_TIMEOUT, f"the attempt took more than {limit:g} s")

    def _look_for_pauses(self) -> None:
        self._paused |= self.model.is_stopped() or bool(self.child and self.child.is_stopped())
