"""Facts: the data that code may read from a note. Only this module reads a note's topic and data.

A fact is stored as a note: its type gives the topic, and its fields are the data. Any other note is only ever shown.
"""

from collections.abc import Container
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from loopd.contract.inputs import LOADED, InputsLoaded
from loopd.contract.words import StampKind
from loopd.formats.stamps import Stamp
from loopd.journal import upgrade
from loopd.journal.events import Level, Note
from loopd.journal.profile import StepCosts
from loopd.journal.values import PRACTICE_STAMP

PRACTICE = Stamp(StampKind.PRACTICE, PRACTICE_STAMP)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Shown:
    """A fact that views quote. These fields come from the note itself, and are not part of its data."""

    text: str = ""
    utc: float = 0


@dataclass(frozen=True, slots=True)
class SimulatorMet:
    version: str | None = None
    client: str | None = None
    practice: bool | None = None
    echo_delay: int | None = None
    steering: float | None = None
    camera_profile: bool | None = None
    lacks: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class ScenariosBuilt:
    ran: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    types: dict[str, str] = field(default_factory=dict)

    def types_of(self, names: tuple[str, ...]) -> dict[str, str]:
        return {name: self.types.get(name) or upgrade.scenario_type(name) for name in names}


@dataclass(frozen=True, slots=True)
class Reference:
    """The recorded start of a cold drive, which the reuse check replays."""

    folder: str
    """The attempt's folder, relative to the run's folder."""
    route: str


@dataclass(frozen=True, slots=True)
class DroveWarm:
    check_on: Reference | None = None
    """Set if a reuse check is due after this attempt."""


@dataclass(frozen=True, slots=True)
class ReuseChecked(_Shown):
    clean: bool


@dataclass(frozen=True, slots=True)
class OutageChanged(_Shown):
    subject: str
    over: bool = False


@dataclass(frozen=True, slots=True)
class SimulatorSurvived(_Shown):
    """A simulator is still running after loopd tried to stop it."""

    port: int
    gone: bool = False


@dataclass(frozen=True, slots=True)
class ChildKilled(_Shown):
    """A process that the agent had started was killed from outside."""


@dataclass(frozen=True, slots=True)
class TraceIncomplete:
    """A write to the attempt's trace failed."""


@dataclass(frozen=True, slots=True)
class AgentDestroyed:
    """The agent's destroy() has returned, so the agent has finished saving its files."""


@dataclass(frozen=True, slots=True)
class JunctionMeasured:
    completion: float


@dataclass(frozen=True, slots=True)
class ControlRate:
    """Under a latency: how many answers reached the car after the first one, and in how much game time."""

    answers: int
    seconds: float
    mean_delay: float
    """In game seconds, from the sensor readings to the arrival of the answer to them."""
    longest_delay: float


@dataclass(frozen=True, slots=True)
class AgentSaid(_Shown):
    """A note of the bundled vision-language agent. Views show it only for an attempt that has no `words.jsonl`."""


@dataclass(frozen=True, slots=True)
class ModelDialled:
    pid: int | None = None


@dataclass(frozen=True, slots=True)
class ProgramPrinted:
    """The note's text is a line of a program's output, under the `command` runner."""


@dataclass(frozen=True, slots=True)
class WorldLaidOut:
    step: float | None = None
    weather: bool | None = None
    hero: str | None = None


@dataclass(frozen=True, slots=True)
class TrafficPlaced:
    mechanism: str | None = None
    asked: int | None = None
    pool: tuple[str, ...] = ()
    placement_seeded: bool | None = None
    manager_seeded: bool | None = None


@dataclass(frozen=True, slots=True)
class DensityMeasured:
    mean_nearby: float


@dataclass(frozen=True, slots=True)
class SensorsSpawned:
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    missing: Any = None


@dataclass(frozen=True, slots=True)
class GnssMeasured:
    reversed: bool = False
    corrected: bool = False


@dataclass(frozen=True, slots=True)
class StoodIn:
    """The simulator lacks something that the route needs, such as a blueprint, and loopd used another in its place."""

    wanted: str
    used: str


@dataclass(frozen=True, slots=True)
class EvaluatorIdentified:
    name: str | None = None
    fingerprint: str | None = None


@dataclass(frozen=True, slots=True)
class VariablesWatched:
    """loopd watched the environment, so the log has each variable that the evaluator read."""


@dataclass(frozen=True, slots=True)
class ForkSeen:
    variable: str | None = None
    """Set if the evaluator counts as a fork because it read this environment variable."""


@dataclass(frozen=True, slots=True)
class Unreadable:
    """The note's data does not fit its topic."""


Reported = StepCosts | JunctionMeasured | ControlRate | AgentSaid | AgentDestroyed
Compared = (
    TrafficPlaced | DensityMeasured | SensorsSpawned | GnssMeasured | EvaluatorIdentified | VariablesWatched | ForkSeen
    | StoodIn
)  # fmt: skip
"""The daemon decides nothing from these groups. `Reported` is for the report and site, `Compared` for the ledger."""
Passing = ModelDialled | ProgramPrinted
"""Only the timeline shows these, and no state keeps them."""

Fact = (
    InputsLoaded | SimulatorMet | ScenariosBuilt | DroveWarm | ReuseChecked | OutageChanged | SimulatorSurvived
    | WorldLaidOut | ChildKilled | TraceIncomplete | Stamp | Unreadable | Reported | Compared | Passing
)  # fmt: skip

_TYPES: dict[str, type[Fact]] = {
    LOADED: InputsLoaded,
    "simulator": SimulatorMet,
    "scenarios": ScenariosBuilt,
    "warm": DroveWarm,
    "reuse": ReuseChecked,
    "outage": OutageChanged,
    "survivor": SimulatorSurvived,
    "child_killed": ChildKilled,
    "trace": TraceIncomplete,
    "profile": StepCosts,
    "junction": JunctionMeasured,
    "control_rate": ControlRate,
    "destroyed": AgentDestroyed,
    "answer": AgentSaid,
    "unusable": AgentSaid,
    "weights": AgentSaid,
    "dialled": ModelDialled,
    "output": ProgramPrinted,
    "world": WorldLaidOut,
    "traffic": TrafficPlaced,
    "density": DensityMeasured,
    "sensors": SensorsSpawned,
    "gnss": GnssMeasured,
    "evaluator": EvaluatorIdentified,
    "variables": VariablesWatched,
    "fork": ForkSeen,
    "engine": StoodIn,
}
_TOPICS = {kind: topic for topic, kind in _TYPES.items()}
_adapter: Any = cache(TypeAdapter)


class Depth(Enum):
    """How much a state keeps."""

    BRIEF = auto()
    """For the daemon and `status`: nothing of the waits and processes that have ended."""
    FIGURES = auto()
    """Also the `Reported` facts, and the waits of the report's time table."""
    WHOLE = auto()
    """Also the `Compared` facts, and each process's output file."""

    def topics(self) -> frozenset[str]:
        dropped = {Depth.BRIEF: Passing | Compared | Reported, Depth.FIGURES: Passing | Compared}.get(self, Passing)
        return frozenset(topic for topic, kind in _TYPES.items() if not issubclass(kind, dropped))


def fact_of(note: Note, topics: Container[str] = _TYPES) -> Fact | None:
    if note.topic not in topics:
        return None
    fields = note.data | {"text": note.text, "utc": note.utc, "topic": note.topic}
    try:
        fact: Fact = _adapter(_TYPES[note.topic]).validator.validate_python(fields)
    except ValueError:
        return Unreadable()
    return fact


def steering_curve(power: float) -> str:
    return {1.0: "linear", 2.0: "squared"}.get(power, f"to the power {power:g}")


def is_compared(model: object) -> bool:
    """Whether this is a note whose data is compared, and so must never be masked. It has only paths and digests."""
    return isinstance(model, Note) and model.topic == LOADED


def stamp_of(note: Note, fact: Fact | None) -> Stamp | None:
    """The note's stamp, if any. The two most common stamps get a fixed text, as their notes differ between routes."""
    if isinstance(fact, SimulatorMet) and fact.practice:
        return PRACTICE
    if isinstance(fact, ScenariosBuilt) and fact.missing:
        return Stamp(StampKind.SCENARIOS, "scenarios not run")
    return Stamp.of(note.topic, note.text) if note.level == "stamp" else None


def note_of(fact: Fact, text: str, level: Level = "info") -> Note:
    data = _adapter(type(fact)).dump_python(fact, mode="json", exclude_defaults=True, exclude={"text", "utc"})
    return Note(topic=_TOPICS[type(fact)], text=text, level=level, data=data)
