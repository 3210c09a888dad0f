"""How fast a number of slots tick, and what one number gains over another.

Routes and agents differ in cost by far more than a slot gains, so two numbers are compared on the same routes. A slot
that is loading a town leaves the others faster, so only the moments at which most slots drive are counted.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from loopd.slot.capacity.samples import DriveSample, Sample

TICKS_A_SLOT = 100
MOST_SLOTS = 0.75
ROUTES_A_SLOT = 2
"""After this many, a stretch in which most slots never drove at once is taken as it is."""


class Work(NamedTuple):
    agent: str
    route: str


class SampleStep(NamedTuple):
    """What happened between two samples."""

    seconds: float
    driven: list[tuple[Work, int, float]]
    """For each slot that drove throughout: what, how many ticks, and in how many seconds."""
    drivers: float
    """A slot that drove at only one of the two counts half."""
    change: int
    """By how much the number of drivers changed."""
    routes_ended: int
    cores: float
    free_cores: float
    gpu_load: float
    """That of the busiest GPU. 1 if there is none to read."""

    @classmethod
    def between(cls, earlier: Sample, later: Sample) -> "SampleStep":
        before: dict[int, DriveSample] = {drive.attempt: drive for drive in earlier.drives.values()}
        driven = [
            (Work(drive.agent, drive.route), drive.ticks - start.ticks, drive.seconds - start.seconds)
            for drive in later.drives.values()
            if (start := before.get(drive.attempt))
        ]
        cores = sum(slot.cores for slot in later.slots.values())
        then, now = (sum(slot.drive is not None for slot in sample.slots.values()) for sample in (earlier, later))
        load = max((gpu.load for gpu in later.host.gpus if gpu.load is not None), default=1)
        seconds, ended = later.time - earlier.time, len(before) - len(driven)
        return cls(seconds, driven, (then + now) / 2, abs(now - then), ended, cores, later.host.free_cores, load)


@dataclass
class PaceTally:
    seconds: float = 0
    driver_seconds: float = 0
    core_seconds: float = 0
    free_core_seconds: float = 0
    gpu_seconds: float = 0
    ticks: defaultdict[Work, int] = field(default_factory=lambda: defaultdict(int))
    driving: defaultdict[Work, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, step: SampleStep) -> None:
        self.seconds += step.seconds
        self.driver_seconds += step.seconds * step.drivers
        self.core_seconds += step.seconds * step.cores
        self.free_core_seconds += step.seconds * step.free_cores
        self.gpu_seconds += step.seconds * step.gpu_load
        for work, ticks, seconds in step.driven:
            self.add_ticks(work, ticks, seconds)

    def add_ticks(self, work: Work, ticks: int, seconds: float) -> None:
        if ticks and seconds > 0:
            self.ticks[work] += ticks
            self.driving[work] += seconds

    def by(self, key: Callable[[Work], Hashable]) -> dict[Hashable, tuple[int, float]]:
        sums: dict[Hashable, tuple[int, float]] = {}
        for work, ticks in self.ticks.items():
            earlier = sums.get(key(work), (0, 0.0))
            sums[key(work)] = earlier[0] + ticks, earlier[1] + self.driving[work]
        return sums


class Stretch:
    """A time with one number of slots."""

    def __init__(self, slots: int, seconds: float, more_than: int = 0) -> None:
        """It is whole after `seconds` in which most slots drove, and `more_than` this many."""
        self.slots = slots
        self._seconds = seconds
        self._drivers = max(math.ceil(MOST_SLOTS * slots), more_than + 1)
        self._full, self._all = PaceTally(), PaceTally()
        self._routes_ended = 0
        self._late: set[Work] = set()

    def add(self, step: SampleStep) -> None:
        self._routes_ended += step.routes_ended
        self._all.add(step)
        if self._drivers <= step.drivers <= self.slots and step.change <= math.ceil(self.slots / 4):
            self._full.add(step)

    def add_new_routes(self, step: SampleStep) -> None:
        """New slots can take longer to start than a route lasts. The routes begun meanwhile are the ones to compare."""
        if step.drivers <= self.slots and abs(step.drivers - self._mean_drivers) <= 0.1 * self.slots + 0.25:
            for work, ticks, seconds in step.driven:
                if work in self._late or work not in self._tally.ticks:
                    self._late.add(work)
                    self._tally.add_ticks(work, ticks, seconds)

    @property
    def is_whole(self) -> bool:
        return self._is_enough(self._full) or (
            self._routes_ended >= ROUTES_A_SLOT * self.slots and self._is_enough(self._all)
        )

    @property
    def ticks_a_second(self) -> float:
        return self._mean_drivers * sum(self._tally.ticks.values()) / sum(self._tally.driving.values())

    @property
    def cores_a_slot(self) -> float:
        return self._tally.core_seconds / self._tally.seconds / self._mean_drivers

    @property
    def free_cores(self) -> float:
        return self._tally.free_core_seconds / self._tally.seconds

    @property
    def gpu_load(self) -> float:
        return self._tally.gpu_seconds / self._tally.seconds

    def gain_over(self, other: "Stretch") -> float | None:
        """The ratio of their ticks per second on the same work. None if they have not even an agent in common."""
        for key in (lambda work: work, lambda work: work.agent):
            ours, theirs = self._tally.by(key), other._tally.by(key)
            if weights := {work: min(ours[work][1], theirs[work][1]) for work in ours.keys() & theirs.keys()}:
                logs = (weight * math.log(_rate(ours[work]) / _rate(theirs[work])) for work, weight in weights.items())
                # A stretch with one slot more counts only the moments at which all drove, and would be flattered.
                drivers = min(self._mean_drivers / other._mean_drivers, self.slots / other.slots)
                return math.exp(sum(logs) / sum(weights.values())) * drivers
        return None

    def _is_enough(self, tally: PaceTally) -> bool:
        return tally.seconds >= self._seconds and sum(tally.ticks.values()) >= TICKS_A_SLOT * self.slots

    @property
    def _tally(self) -> PaceTally:
        return self._full if self._is_enough(self._full) else self._all

    @property
    def _mean_drivers(self) -> float:
        full = self._tally is self._full
        return self._full.driver_seconds / self._full.seconds if full else self.slots


def _rate(driven: tuple[int, float]) -> float:
    return driven[0] / driven[1]
