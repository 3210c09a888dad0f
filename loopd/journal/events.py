"""The lines of a run log. Within a format version, events and fields are only ever added, with defaults."""

import time
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter

from loopd.config.fingerprint import Fingerprint
from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.formats.results import Record
from loopd.journal.values import (
    DriverVerdict,
    Frozen,
    HangEvidence,
    HostReading,
    MemoryUse,
    PlannedRoute,
    PortBlock,
    Role,
    SlotComparison,
    Stall,
    Task,
)
from loopd.text import Named, Private, Word, count, some, with_detail

FORMAT = 1

Level = Literal["info", "warning", "stamp"]


class BaseEvent(Frozen):
    event: str
    utc: float = Field(default_factory=time.time)
    """Seconds since 1970, on the daemon's clock. Another host's times are corrected by its measured offset."""
    mono: float = Field(default_factory=time.monotonic)
    """The source's own monotonic clock."""
    source: Role = "daemon"
    slot: int | None = None
    attempt: int | None = None
    """Attempts are numbered through the run, from 1."""


def now() -> dict[str, Any]:
    """The current `utc` and `mono`, for an event that is logged later than it was created."""
    return {"utc": time.time(), "mono": time.monotonic()}


class RunStarted(BaseEvent):
    """The first line. The tasks are agents × routes × seeds."""

    event: Literal["run_started"] = "run_started"
    format: int = FORMAT
    loopd: Word
    name: Named[str]
    config: dict[str, Any]
    rules: Word
    agents: Named[list[str]]
    routes: Named[list[PlannedRoute]]
    set_size: int = 0
    """How many routes the set had before the config narrowed it. 0 if that is not known."""
    seeds: list[int]
    fingerprint: Named[Fingerprint]
    """What must be the same for the run to resume."""

    @property
    def runs_scenarios(self) -> bool:
        return bool(self.config.get("runner", {}).get("kind") != "native")


class DaemonStarted(BaseEvent):
    """Logged at each `loopd start`. It ends the attempts, waits and processes that an earlier daemon left open."""

    event: Literal["daemon_started"] = "daemon_started"
    loopd: Word
    pid: int
    born: float
    """The process's start, in seconds since boot. Together with the pid, it identifies the process."""
    boot: Private[Named[str]] = ""
    host: Named[str]
    socket: Private[Named[str]]
    mark: Private[Named[str]]
    """A value in the environment of every process that this daemon starts."""
    config_path: Named[str]
    config: dict[str, Any]
    environment: Private[dict[str, str]]
    order_seed: int | None = None
    """The seed of the order of routes. None if the longest routes were driven first, as in release 15b5e12."""


class PlanExtended(BaseEvent):
    """Agents, routes or seeds were added to the run. The tasks are still agents × routes × seeds."""

    event: Literal["plan_extended"] = "plan_extended"
    agents: Named[list[str]]
    routes: Named[list[PlannedRoute]]
    seeds: list[int]
    set_size: int
    fingerprint: Named[Fingerprint]
    """The fingerprint of the whole extended plan."""
    config_path: Named[str]
    config: dict[str, Any]
    raced: list[tuple[str, int]] = []
    """The routes and seeds that a race had already started. They keep their places in the race's order."""

    def __str__(self) -> str:
        parts = {"agent": self.agents, "route": [route.id for route in self.routes], "seed": list(map(str, self.seeds))}
        return " and ".join(f"{count(len(new), what)} ({some(new, 3)})" for what, new in parts.items() if new)


class RaceBaseline(Frozen):
    name: Named[str]
    scores: dict[int, dict[str, float | None]]
    """By seed and route. None if the baseline has no drive of a task that it planned."""
    differences: list[str] = []
    """How the baseline's setup differs from this run's."""


class RaceStarted(BaseEvent):
    """A race starts. It replaces any earlier race, and that race's decisions."""

    event: Literal["race_started"] = "race_started"
    among_agents: bool
    baseline: Named[RaceBaseline | None]
    entrants: int
    """How many agents the run has so far."""


class AgentStopped(BaseEvent):
    """The race stopped an agent, so no more of its tasks are started."""

    event: Literal["agent_stopped"] = "agent_stopped"
    agent: Named[str]
    verdict: Literal["better", "worse"]
    than: Named[str]
    """Another agent, or the baseline."""
    routes: int
    """How many tasks of the order the race's test had used."""
    error: float
    """This decision's share of the race's chance of an error."""

    def __str__(self) -> str:
        return f"stopped by the race after {count(self.routes, 'task')}: {self.verdict} than {self.than}"


class RaceCalledOff(BaseEvent):
    """The race is cancelled, so the agents that it stopped drive their remaining tasks."""

    event: Literal["race_called_off"] = "race_called_off"


class DaemonStopped(BaseEvent):
    event: Literal["daemon_stopped"] = "daemon_stopped"
    reason: Literal["finished", "stopped", "halted"]
    detail: str = ""


class SlotChanged(BaseEvent):
    event: Literal["slot_changed"] = "slot_changed"
    state: Literal["open", "draining", "retired", "closed"]
    detail: str = ""


SlotsReason = Literal["start", "trial", "gain", "no_gain", "memory", "cores", "most"]


class SlotsDecided(BaseEvent):
    """A decision of `slots = "auto"` for one host. If it opens and closes no slot, it says why the number stays."""

    event: Literal["slots_decided"] = "slots_decided"
    slots: int
    """How many slots take tasks from now on."""
    opened: list[int]
    shed: list[int]
    reason: SlotsReason
    text: str
    comparison: SlotComparison | None = None
    """The result of the trial that has just ended."""
    needs: dict[str, int]
    """For each GPU and for the host, the most bytes of memory that a slot has needed."""
    host: HostReading

    def __str__(self) -> str:
        change = "going to" if self.opened or self.shed else "staying at"
        return f"{change} {count(self.slots, 'slot')} on {self.host.name}: {self.text}"


class HostRead(BaseEvent):
    """A host with GPUs is logged once a minute, and sooner if their load or memory has changed much."""

    event: Literal["host_read"] = "host_read"
    host: HostReading


class PortsLeased(BaseEvent):
    event: Literal["ports_leased"] = "ports_leased"
    host: Named[str]
    ports: PortBlock


class ProcessStarted(BaseEvent):
    event: Literal["process_started"] = "process_started"
    role: Role
    pid: int
    born: float
    program: str
    output: Word
    """The file that holds its stdout and stderr, relative to the run's folder."""


class ProcessEnded(BaseEvent):
    event: Literal["process_ended"] = "process_ended"
    role: Role
    pid: int
    status: int | None
    """The exit status, or minus the signal's number. None if the process was in a job that was lost."""
    by_daemon: bool


class WaitBegan(BaseEvent):
    """`source` starts to wait for `on`. The wait times out after `budget` seconds."""

    event: Literal["wait_began"] = "wait_began"
    wait: Word
    """An id that pairs this event with its `WaitEnded`."""
    what: Word
    """A value of `Wait`."""
    on: Role
    budget: float | None


class WaitEnded(BaseEvent):
    event: Literal["wait_ended"] = "wait_ended"
    wait: Word
    how: Literal["done", "gave_up", "failed"]
    detail: str = ""
    cut_off: bool | None = None
    """Whether the wait failed only because its attempt, its process or its job ended."""


class Note(BaseEvent):
    """A message for the user. Some notes also store a `Fact`.

    The level `stamp` marks an attempt that differs from the benchmark's rules.
    """

    event: Literal["note"] = "note"
    topic: Word
    text: str
    level: Level = "info"
    data: dict[str, Any] = Field(default_factory=dict)


class AttemptStarted(BaseEvent):
    event: Literal["attempt_started"] = "attempt_started"
    task: Task
    number: int
    """Counts this task's attempts, from 1."""
    folder: Word
    """Relative to the run's folder."""


class DriveBegan(BaseEvent):
    """The attempt's first tick."""

    event: Literal["drive_began"] = "drive_began"


class InfractionSeen(BaseEvent):
    """An infraction, as it happens. The time and the place are those of the ego vehicle's latest tick."""

    event: Literal["infraction_seen"] = "infraction_seen"
    number: int
    """Counts the attempt's infractions. A later event with the same number revises the message, as for lanes."""
    kind: Word
    """Its key in a results file."""
    message: str
    tick: int
    game: float
    speed: float
    x: float
    y: float


class DriverJudged(BaseEvent):
    """The verdict changed while the route was being driven."""

    event: Literal["driver_judged"] = "driver_judged"
    driver: DriverVerdict


class StallSeen(BaseEvent):
    event: Literal["stall_seen"] = "stall_seen"
    stall: Stall
    completion: float | None = None
    """How much of the route was done by then, if the runner can tell."""


class HangSeen(BaseEvent):
    event: Literal["hang_seen"] = "hang_seen"
    role: Role
    processes: list[HangEvidence]


class AttemptEnded(BaseEvent):
    event: Literal["attempt_ended"] = "attempt_ended"
    outcome: Outcome
    cause: Word
    """A value of `Cause`. It is read as text, so that an ending with an unknown cause can still be read."""
    detail: str = ""
    phase: Word = ""
    """The name of the last wait, or `driving`."""
    ticks: int = 0
    trace_digest: str | None = None
    """The SHA-256 of the trace after its first line. None in logs from release 15b5e12."""
    driver: DriverVerdict = DriverVerdict()
    place: tuple[float, float] | None = None
    """Where the car was at its last tick."""
    record: Record | None = None
    """The drive's result, in the official layout. The outcome decides whether it counts."""
    changed: Named[list[str]] = []
    """The agent's inputs that changed, and so made the attempt void."""
    memory: MemoryUse | None = None
    """Set if the agent ran out of memory, and the memory use of its host could be read."""

    @classmethod
    def of(cls, cause: Cause, **fields: Any) -> Self:
        return cls(outcome=cause.outcome, cause=cause, **fields)

    def __str__(self) -> str:
        return with_detail(self.cause, self.detail)


class TaskSetAside(BaseEvent):
    """The task is not tried again until the next `start`."""

    event: Literal["task_set_aside"] = "task_set_aside"
    task: Task
    reason: str


class TasksSkipped(BaseEvent):
    """The user skipped these tasks. They stay skipped after a resume."""

    event: Literal["tasks_skipped"] = "tasks_skipped"
    tasks: list[Task]
    reason: str


class TasksUnskipped(BaseEvent):
    event: Literal["tasks_unskipped"] = "tasks_unskipped"
    tasks: list[Task]


class AttemptVoided(BaseEvent):
    event: Literal["attempt_voided"] = "attempt_voided"
    by: Literal["user", "daemon"]
    reason: str


class AttemptAccepted(BaseEvent):
    event: Literal["attempt_accepted"] = "attempt_accepted"
    reason: str


class AttemptCounted(BaseEvent):
    """This attempt did not count at first, but later attempts have shown that it should."""

    event: Literal["attempt_counted"] = "attempt_counted"
    outcome: Outcome
    reason: str


class ChangesAccepted(BaseEvent):
    """The user lets an agent continue, although these inputs changed."""

    event: Literal["changes_accepted"] = "changes_accepted"
    agent: Named[str]
    changed: Named[list[str]]
    reason: str
    fingerprint: Named[Fingerprint] = {}
    """The parts of the run's fingerprint that this replaces."""
    anew: bool = False
    """Whether all of the agent's recorded inputs are dropped, and not only those in `changed`."""


Event = (
    RunStarted
    | DaemonStarted
    | PlanExtended
    | RaceStarted
    | AgentStopped
    | RaceCalledOff
    | DaemonStopped
    | SlotChanged
    | SlotsDecided
    | HostRead
    | PortsLeased
    | ProcessStarted
    | ProcessEnded
    | WaitBegan
    | WaitEnded
    | Note
    | AttemptStarted
    | DriveBegan
    | InfractionSeen
    | DriverJudged
    | StallSeen
    | HangSeen
    | AttemptEnded
    | TaskSetAside
    | TasksSkipped
    | TasksUnskipped
    | AttemptVoided
    | AttemptAccepted
    | ChangesAccepted
    | AttemptCounted
)

EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])
