"""The fold: a run's state is a pure function of its events. Resume and every view use this one."""

import gc
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Self, TypeVar

from loopd.config.conditions import ConditionLabel
from loopd.contract.causes import Cause
from loopd.contract.inputs import InputsLoaded, KnownInputs
from loopd.contract.words import Outcome
from loopd.errors import InputError
from loopd.formats.results import Record
from loopd.journal import baselines, upgrade
from loopd.journal import events as ev
from loopd.journal import facts as fa
from loopd.journal.task_status import Counted, Running, SetAside, SkippedByUser, SparedByRace, TaskStatus, Waiting
from loopd.journal.values import DriverVerdict, PlannedRoute, Role, Stall, StallKind, Task
from loopd.journal.waits import TIMED

SHORT_LIVED: set[Role] = {"child", "probe"}
_DECISIVE = {ev.AttemptEnded, ev.AttemptCounted, ev.AttemptVoided, ev.AttemptAccepted}
_OF_AN_ATTEMPT = {*_DECISIVE, ev.DriverJudged, ev.DriveBegan, ev.InfractionSeen, ev.StallSeen, ev.HangSeen}
_NOT_JUDGED, _NOTHING_LOADED = DriverVerdict(), InputsLoaded()

F = TypeVar("F", bound=fa.Fact)


@dataclass(slots=True)
class LoggedWait:
    began: ev.WaitBegan
    ended: ev.WaitEnded | None = None


@dataclass(slots=True)
class Process:
    started: ev.ProcessStarted
    ended: ev.ProcessEnded | None = None


@dataclass(slots=True, eq=False)
class Attempt:
    id: int
    started: ev.AttemptStarted
    ended: ev.AttemptEnded | None = None
    voided: ev.AttemptVoided | None = None
    accepted: ev.AttemptAccepted | None = None
    counted_after_all: ev.AttemptCounted | None = None
    has_driven: bool = False
    infractions: list[ev.InfractionSeen] = field(default_factory=list)
    """In the order in which they were logged, including revisions."""
    last_stall: ev.StallSeen | None = None
    driver: DriverVerdict = _NOT_JUDGED
    stalls: dict[int, Stall] = field(default_factory=dict)
    waits: list[LoggedWait] = field(default_factory=list)
    """The waits that have a row in the report's time table."""
    notes: list[ev.Note] = field(default_factory=list)
    """Its warnings and stamps, to be shown."""
    facts: list[fa.Fact] = field(default_factory=list)
    loaded: InputsLoaded = _NOTHING_LOADED
    hangs: list[ev.HangSeen] = field(default_factory=list)
    outputs: dict[Role, str] = field(default_factory=dict)
    """The output file of each process that served it, relative to the run's folder."""

    @property
    def task(self) -> Task:
        return self.started.task

    @property
    def outcome(self) -> Outcome | None:
        """None while the attempt runs. An accepted attempt stays `void`, but counts."""
        if self.ended is None:
            return None
        return Outcome.VOID if self.voided else (self.counted_after_all or self.ended).outcome

    @property
    def may_count(self) -> bool:
        return bool(self.outcome and self.outcome.counts)

    @property
    def cause(self) -> str | None:
        """Why it ended as it did, in a line."""
        if self.voided:
            return f"voided by the {self.voided.by}: {self.voided.reason}"
        if self.ended is None:
            return None
        if self.counted_after_all:
            return f"{self.ended}. Counted after all, as {self.counted_after_all.reason}"
        return str(self.ended)

    @property
    def record(self) -> Record | None:
        return self.ended.record if self.ended else None

    def stated(self, kind: type[F]) -> list[F]:
        return [fact for fact in self.facts if type(fact) is kind]

    @property
    def stall(self) -> StallKind | None:
        """The kind of its longest stall."""
        return max(self.stalls.values(), key=lambda stall: stall.game_seconds).kind if self.stalls else None


@dataclass(slots=True)
class SlotState:
    changed: ev.SlotChanged | None = None
    lease: ev.PortsLeased | None = None
    attempt: Attempt | None = None
    outputs: dict[Role, str] = field(default_factory=dict)


@dataclass(slots=True)
class Reuse:
    """What is known of one agent's reuse."""

    warm: list[Attempt] = field(default_factory=list)
    owed_after: Attempt | None = None
    """The attempt after which a reuse check was due, if that check has not run yet."""
    has_passed: bool = False
    failed_after: Attempt | None = None


def _conditions_of(header: ev.RunStarted) -> dict[str, ConditionLabel]:
    tables = header.config.get("agents", {}).items()
    return {name: ConditionLabel.model_validate(table["condition"]) for name, table in tables if "condition" in table}


class RunState:
    def __init__(self, header: ev.RunStarted, depth: fa.Depth = fa.Depth.WHOLE) -> None:
        self.kept_waits, self.kept_topics = frozenset() if depth is fa.Depth.BRIEF else TIMED, depth.topics()
        self.keeps_outputs = depth is fa.Depth.WHOLE
        self.first_line = header
        self.header = header
        """The log's first line, updated with every extension of the plan."""
        self.extensions: list[ev.PlanExtended] = []
        self.race: ev.RaceStarted | None = None
        self.agents_stopped: dict[str, ev.AgentStopped] = {}
        self.config_path: str | None = None
        self.routes: dict[str, PlannedRoute] = {route.id: route for route in header.routes}
        self.tasks: dict[Task, list[Attempt]] = {
            Task(*parts): [] for parts in product(header.agents, self.routes, header.seeds)
        }
        self.conditions = _conditions_of(header)
        """The condition of each agent that is tested under one."""
        self.attempts: dict[int, Attempt] = {}
        # These six indexes follow from the attempts, so that the daemon need not search the whole run after each one.
        self._counted: dict[Task, Attempt | None] = {}
        self.endings: defaultdict[str, list[Attempt]] = defaultdict(list)
        """Each agent's attempts, in the order in which they ended."""
        self.scores: defaultdict[str, dict[tuple[str, int], float]] = defaultdict(dict)
        """Each agent's counted driving scores, by route and seed."""
        self.unresolved: dict[Task, list[Attempt]] = {}
        """The tasks that were tried, and have no counted result."""
        self.built: defaultdict[str, set[str]] = defaultdict(set)
        """For each type of scenario, the routes on which an attempt has built it."""
        self.reached: dict[str, str] = {}
        """The agents that cannot be driven in a model server, each with the first reason that was found."""
        self.set_aside: dict[Task, SetAside | SkippedByUser] = {}
        self.reuse: defaultdict[str, Reuse] = defaultdict(Reuse)
        self.baselines: defaultdict[str, KnownInputs] = defaultdict(KnownInputs)
        self.changed: dict[str, Attempt] = {}
        """For each agent whose tasks were set aside because its inputs changed, the attempt that found the change."""
        self.accepted_changes: list[ev.ChangesAccepted] = []
        self.slots: defaultdict[int, SlotState] = defaultdict(SlotState)
        self.slot_decisions: list[ev.SlotsDecided] = []
        self.hosts: dict[str, ev.HostRead] = {}
        """The latest reading of each host that has GPUs."""
        self.open_waits: dict[str, LoggedWait] = {}
        self.processes: dict[tuple[int | None, int], Process] = {}
        """The latest daemon's processes that are not known to have ended, by slot and pid, as hosts can share a pid."""
        self.notes: list[ev.Note] = []
        self.facts: list[fa.Fact] = []
        """`notes` and `facts` hold those that belong to no attempt."""
        self.daemon: ev.DaemonStarted | None = None
        self.stopped: ev.DaemonStopped | None = None
        """None while the latest daemon runs, and also if it was killed."""
        self.last_utc = header.utc

    def attempt(self, number: int) -> Attempt:
        """Look up an attempt that the user named. Raises InputError if there is none."""
        if number not in self.attempts:
            raise InputError(f"There is no attempt {number} in {self.header.name}. `loopd timeline` lists them.")
        return self.attempts[number]

    def counted(self, task: Task) -> Attempt | None:
        """The first attempt that may count, never the best."""
        return self._counted.get(task)

    def status(self, task: Task) -> TaskStatus:
        if counted := self.counted(task):
            return Counted(counted.id)
        if (attempts := self.tasks[task]) and not attempts[-1].ended:
            return Running(attempts[-1].id)
        if decision := self.agents_stopped.get(task.agent):
            return SparedByRace(decision)
        return self.set_aside.get(task) or Waiting()

    def is_final(self, task: Task) -> bool:
        """Whether the task's score is final. A task that was set aside scores 0 only once the run has finished."""
        match self.status(task):
            case SetAside():
                return self.stopped is not None and self.stopped.reason == "finished"
            case Counted() | SkippedByUser():
                return True
        return False

    def missing(self) -> list[Task]:
        return [task for task in self.tasks if task[1:] not in self.scores[task.agent]]

    def due(self) -> list[Task]:
        """The missing tasks, except skipped tasks and those of agents that the race stopped."""
        skipped = self.skipped()
        return [task for task in self.missing() if task.agent not in self.agents_stopped and task not in skipped]

    def open_tasks(self) -> list[Task]:
        """The tasks that are waiting or running."""
        return [task for task in self.missing() if isinstance(self.status(task), Waiting | Running)]

    def skipped(self) -> dict[Task, str]:
        """The skipped tasks, each with the user's reason."""
        return {task: status.reason for task, status in self.set_aside.items() if isinstance(status, SkippedByUser)}

    def on_route(self, agent: str, route: str) -> list[Attempt]:
        """The agent's attempts on this route, with any seed."""
        return [attempt for seed in self.header.seeds for attempt in self.tasks[Task(agent, route, seed)]]

    @property
    def order_seed(self) -> int | None:
        return self.daemon.order_seed if self.daemon else None

    def open_slots(self) -> list[int]:
        return [number for number, slot in self.slots.items() if slot.changed and slot.changed.state == "open"]

    def running(self) -> list[Attempt]:
        return [slot.attempt for slot in self.slots.values() if slot.attempt]

    def fold(self, events: Iterable[ev.Event]) -> Self:
        collecting = gc.isenabled()
        gc.disable()  # The fold keeps what it creates, and scanning that repeatedly would make a long fold superlinear.
        try:
            for event in events:
                self.apply(event)
        finally:
            if collecting:
                gc.enable()
        return self

    def apply(self, event: ev.Event) -> None:
        attempt = self.attempts.get(event.attempt or 0)
        slot = SlotState() if event.slot is None else self.slots[event.slot]
        match event:
            case _ if attempt and type(event) in _OF_AN_ATTEMPT:
                self._apply_to_attempt(attempt, event)
            case ev.WaitBegan():
                self.open_waits[event.wait] = wait = LoggedWait(event)
                if attempt and event.what in self.kept_waits:
                    attempt.waits.append(wait)
            case ev.WaitEnded() if event.wait in self.open_waits:
                self.open_waits.pop(event.wait).ended = event
            case ev.Note():
                self._apply_note(attempt, event)
            case ev.ProcessStarted():
                self.processes[event.slot, event.pid] = Process(event)
                if self.keeps_outputs:
                    slot.outputs[event.role] = (attempt or slot).outputs[event.role] = event.output
            case ev.ProcessEnded() if (event.slot, event.pid) in self.processes:
                self.processes.pop((event.slot, event.pid)).ended = event
            case ev.AttemptStarted(attempt=int(number)) if event.task in self.tasks:
                warm = {role: output for role, output in slot.outputs.items() if role not in SHORT_LIVED}
                self.attempts[number] = slot.attempt = Attempt(number, event, outputs=warm)
                self.tasks[event.task].append(slot.attempt)
            case ev.SlotChanged():
                slot.changed = event
            case ev.SlotsDecided():
                self.slot_decisions.append(event)
            case ev.HostRead():
                self.hosts[event.host.name] = event
            case ev.PortsLeased():
                slot.lease = event
            case ev.TaskSetAside():
                self.set_aside.setdefault(event.task, SetAside(event.reason))
            case ev.TasksSkipped():
                unearned = (task for task in event.tasks if task in self.tasks and not self.counted(task))
                self.set_aside |= dict.fromkeys(unearned, SkippedByUser(event.reason))
            case ev.TasksUnskipped():
                for task in self.skipped().keys() & event.tasks:
                    del self.set_aside[task]
                    self._reopen_decisions_on(task.agent)
            case ev.ChangesAccepted():
                self._accept_changes(event)
            case ev.DaemonStarted():
                self._settle()
                self.daemon, self.stopped, self.config_path = event, None, event.config_path
            case ev.PlanExtended():
                self._extend(event)
            case ev.RaceStarted() | ev.RaceCalledOff():
                self.race, self.agents_stopped = event if isinstance(event, ev.RaceStarted) else None, {}
            case ev.AgentStopped():
                self.agents_stopped[event.agent] = event
            case ev.DaemonStopped():
                self.stopped = event
        if event.utc > self.last_utc:
            self.last_utc = event.utc

    def _apply_note(self, attempt: Attempt | None, note: ev.Note) -> None:
        owner, stated = attempt or self, fa.fact_of(note, self.kept_topics)
        if isinstance(stated, fa.Unreadable):
            owner.notes.append(ev.Note(topic="damage", text=f"A note is damaged: {note.text}", level="warning"))
        elif note.level != "info":
            owner.notes.append(note)
        for fact in (stated, fa.stamp_of(note, stated)):
            if fact is not None:
                owner.facts.append(fact)
        if attempt and stated:
            self._apply_fact(attempt, stated)

    def _apply_fact(self, attempt: Attempt, fact: fa.Fact) -> None:
        match fact:
            case InputsLoaded() | fa.SimulatorMet():
                attempt.loaded = baselines.with_fact(attempt.loaded, fact)
            case fa.ScenariosBuilt():
                for kind in fact.types_of(fact.ran).values():
                    self.built[kind].add(attempt.task.route)
            case fa.DroveWarm():
                reuse = self.reuse[attempt.task.agent]
                reuse.warm.append(attempt)
                if fact.check_on and not reuse.failed_after:
                    reuse.owed_after = attempt
            case fa.ReuseChecked():
                reuse = self.reuse[attempt.task.agent]
                reuse.owed_after = None
                reuse.has_passed |= fact.clean
                if not fact.clean:
                    reuse.failed_after = reuse.failed_after or attempt

    def _apply_to_attempt(self, attempt: Attempt, event: ev.Event) -> None:
        match event:
            case ev.AttemptEnded() if attempt.ended is None:
                attempt.ended, attempt.driver = event, event.driver
                attempt.has_driven |= upgrade.shows_a_drive(event) or bool(attempt.stalls or attempt.infractions)
                self._enter_inputs(attempt)
                self.endings[attempt.task.agent].append(attempt)
                if event.cause == Cause.REACHED:
                    self.reached.setdefault(attempt.task.agent, event.detail)
                if event.changed:
                    self.changed[attempt.task.agent] = attempt
                slot = self.slots.get(attempt.started.slot or 0)
                if slot and slot.attempt is attempt:
                    slot.attempt = None
            case ev.DriverJudged():
                attempt.driver = event.driver
            case ev.StallSeen():
                attempt.stalls[event.stall.first_tick] = event.stall
                attempt.last_stall = event
            case ev.DriveBegan():
                attempt.has_driven = True
            case ev.InfractionSeen():
                attempt.infractions.append(event)
            case ev.AttemptCounted():
                attempt.counted_after_all = event
                self._reopen_defeat_of(attempt.task.agent)
                self._enter_inputs(attempt)
            case ev.HangSeen():
                attempt.hangs.append(event)
            case ev.AttemptVoided():
                if self.counted(attempt.task) is attempt:
                    self._reopen_decisions_on(attempt.task.agent)
                attempt.voided, attempt.accepted = event, None
            case ev.AttemptAccepted():
                attempt.accepted = event
                self._reopen_defeat_of(attempt.task.agent)
        if type(event) in _DECISIVE:
            self._enter_result(attempt.task)

    def _enter_result(self, task: Task) -> None:
        counted = self._counted[task] = next((one for one in self.tasks[task] if one.may_count or one.accepted), None)
        if counted is None:
            self.scores[task.agent].pop(task[1:], None)
            self.unresolved[task] = self.tasks[task]
            return
        self.scores[task.agent][task[1:]] = counted.record.scores.score_composed if counted.record else 0
        self.unresolved.pop(task, None)
        self.set_aside.pop(task, None)  # A task with a result is never set aside or skipped.

    def _take_up_again(self, agents: Collection[str]) -> None:
        for task, status in list(self.set_aside.items()):
            if task.agent in agents and isinstance(status, SetAside):
                del self.set_aside[task]

    def _reopen_decisions_on(self, agent: str) -> None:
        """Undo race decisions that may rest on a result that no longer counts.

        The daemon repeats any that still hold.
        """
        stops = self.agents_stopped.items()
        self.agents_stopped = {name: stop for name, stop in stops if agent not in (stop.agent, stop.than)}

    def _reopen_defeat_of(self, agent: str) -> None:
        """Undo the verdict "worse". The race may have counted a task as a tie, and its new score may be a win."""
        if (stop := self.agents_stopped.get(agent)) and stop.verdict == "worse":
            del self.agents_stopped[agent]

    def _extend(self, event: ev.PlanExtended) -> None:
        old = self.header
        grown = {part: [*getattr(old, part), *getattr(event, part)] for part in ("agents", "routes", "seeds")}
        config = old.config | {table: event.config[table] for table in ("agents", "routes") if table in event.config}
        whole = {"fingerprint": event.fingerprint, "set_size": event.set_size, "config": config}
        self.header = new = old.model_copy(update=grown | whole)
        self.routes |= {route.id: route for route in event.routes}
        tasks = map(Task._make, product(new.agents, self.routes, new.seeds))
        self.tasks = {task: self.tasks.get(task, []) for task in tasks}
        self.extensions.append(event)
        self.config_path = event.config_path
        self.conditions = _conditions_of(new)
        for agent in old.agents:
            self._share_code_of(agent)

    def _share_code_of(self, agent: str) -> None:
        """An agent runs the same code under every condition, also under one that is added later."""
        pinned, base = self.baselines[agent], self.base_name(agent)
        for other, label in self.conditions.items():
            if label.agent == base:
                self.baselines[other] = baselines.with_code_of(self.baselines[other], pinned)

    def base_name(self, agent: str) -> str:
        """The agent's name without its condition."""
        return self.conditions[agent].agent if agent in self.conditions else agent

    def _enter_inputs(self, attempt: Attempt) -> None:
        """Record what a counted attempt loaded. From other attempts, record only the files that the agent writes."""
        (agent, route, _), began = attempt.task, attempt.started.utc
        loaded = attempt.loaded if attempt.may_count else InputsLoaded(own=attempt.loaded.own)
        before = self.baselines[agent]
        self.baselines[agent] = baselines.extended(before, loaded, began, route, self.routes[route].town)
        if self.baselines[agent].pinned != before.pinned:
            self._share_code_of(agent)

    def _accept_changes(self, event: ev.ChangesAccepted) -> None:
        self.accepted_changes.append(event)
        self.header = self.header.model_copy(update={"fingerprint": self.header.fingerprint | event.fingerprint})
        self.baselines[event.agent] = baselines.accepted(self.baselines[event.agent], event)
        if self.changed.pop(event.agent, None):
            self._take_up_again([event.agent])

    def interrupt_open_attempts(self) -> None:
        """Mark the attempts that a dead daemon left open as `interrupted`, at the time of the log's last event."""
        for attempt in self.attempts.values():
            if attempt.ended is None:
                ending = ev.AttemptEnded.of(Cause.DAEMON_LOST, utc=self.last_utc, mono=0, driver=attempt.driver)
                self._apply_to_attempt(attempt, ending)
        self.open_waits.clear()

    def _settle(self) -> None:
        self.interrupt_open_attempts()
        self.processes.clear()
        self._take_up_again(self.header.agents)
        self.changed.clear()
        self.slots.clear()
        self.hosts.clear()
