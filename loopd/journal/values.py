"""The values that events and traces carry."""

import math
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from loopd.formats.benchmarks import same_town
from loopd.formats.results import Record
from loopd.formats.routes import Route, weather_name
from loopd.text import Named, Private, Word

Driver = Literal["verified", "foreign", "suspect", "unverified"]
StallKind = Literal["traffic", "model", "unclear"]
Role = Literal["daemon", "simulator", "model", "child", "probe", "slurm", "machine"]

PRACTICE_STAMP = "practice simulator: not a CARLA score"
HOST_MEMORY = "the host"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Task(NamedTuple):
    agent: str
    route: str
    seed: int

    def __str__(self) -> str:
        return f"{self.agent}, route {self.route}, seed {self.seed}"


class PlannedRoute(Frozen):
    id: str
    town: Word
    length: float
    """Metres along the keypoints; the dense plan's length is in each attempt's record."""
    scenarios: list[str] = []
    """The types that the route file names."""
    triggers: list[tuple[float, float] | None] = []
    """Where each scenario begins. Empty in logs from release 15b5e12."""
    weather: str | None = None
    """A name for the weather at the route's start, such as "night, rain". None in logs from release 15b5e12."""
    path: Word = ""
    """A digest of the route's town and keypoints. Empty in logs from releases 15b5e12 and 2ab914e."""

    @classmethod
    def of(cls, route: Route) -> "PlannedRoute":
        return cls(
            id=route.id,
            town=route.town,
            length=route.length,
            scenarios=[scenario.type for scenario in route.scenarios],
            triggers=[scenario.trigger for scenario in route.scenarios],
            weather=weather_name(route),
            path=route.path,
        )

    def is_like(self, other: "PlannedRoute", tolerance: float = 0.002) -> bool:
        """The tolerance is a share of the length."""
        has_its_length = math.isclose(self.length, other.length, rel_tol=tolerance, abs_tol=1)
        return has_its_length and same_town(self.town, other.town) and len({self.path, other.path} - {""}) < 2

    def could_be_that_of(self, record: Record) -> bool:
        """A road is never much shorter than the line through its keypoints, and seldom twice as long."""
        metres = record.meta.route_length
        has_its_length = not metres or 0.9 * self.length - 5 <= metres <= 3 * self.length + 300
        return has_its_length and same_town(record.town_name or self.town, self.town)


class PortBlock(Frozen):
    rpc: int
    streaming: int
    secondary: int
    traffic_manager: int
    model: int


class DriverVerdict(Frozen):
    verdict: Driver = "unverified"
    reason: str = "no tick was judged"
    judged: int = 0
    late: int = 0
    foreign_ticks: list[int] = []
    likely_driver: str | None = None
    wall_game: float | None = None


class Stall(Frozen):
    kind: StallKind
    first_tick: int
    """Identifies the stall: a later report with the same first tick replaces this one."""
    game_seconds: float
    wall_seconds: float
    x: float
    y: float
    evidence: str
    advice: str
    cycle: list[int] = []
    """The actors that wait for one another in a ring, if any do."""
    actors: list[int] = []
    """The actors that the evidence names, except the ego vehicle."""
    over: bool = False


class MemoryUse(Frozen):
    """What other processes held when an agent ran out of memory."""

    crowded: bool
    text: str


class HangEvidence(Frozen):
    """The state of one process when loopd decided that it was hung."""

    pid: int
    command: Private[str]
    state: str
    system_call: str
    peers: Private[list[str]]
    stacks: str = ""


class MemoryReading(Frozen):
    """One GPU, or the host's own memory within the job's limit. Sizes are in bytes."""

    name: Named[str]
    total: int
    used: int
    model: str = ""
    load: float | None = None
    """The share of the time in which the GPU ran anything."""

    @property
    def free(self) -> int:
        return max(self.total - self.used, 0)


class ThreadReading(Frozen):
    """The use of threads on a host where a control group limits them."""

    room: int
    """How many threads the slots may have in total: those that they have, plus those that are free."""
    largest_slot: int


class HostReading(Frozen):
    name: Named[str]
    memory: MemoryReading
    gpus: list[MemoryReading] = []
    cores: float
    """How many cores the job may use."""
    free_cores: float
    threads: ThreadReading | None = None

    @property
    def memories(self) -> dict[str, MemoryReading]:
        return {memory.name: memory for memory in (*self.gpus, self.memory)}


class SlotComparison(Frozen):
    """Two numbers of slots on one host, measured on the same routes."""

    fewer: int
    more: int
    gain: float
    """Ticks per second with `more` slots, divided by ticks per second with `fewer`."""
    gpus: int
    """How many GPUs the slots shared."""


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"
