"""Measures the ticks per second of a number of slots, and the speed-up of one number over another.

The cost of a tick differs between routes and agents by much more than the gain from one slot, so two numbers are
compared on the same routes. While a slot loads a town the others run faster, so only the time in which most slots drive
is counted.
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
"""After this many routes for each slot, a stretch is accepted even if most slots did not drive together long enough."""


class Work(NamedTuple):
    agent: str
    route: str


class SampleStep(NamedTuple):
    """What happened between two samples."""

    seconds: float
    driven: list[tuple[Work, int, float]]
    """For each slot that drove the whole time: its agent and route, its ticks, and the seconds that they took."""
    drivers: float
    """The number of slots that drove. A slot that drove in only one of the two samples counts as half."""
    change: int
    """The absolute change in the number of driving slots."""
    routes_ended: int
    cores: float
    free_cores: float
    gpu_load: float
    """The load of the busiest GPU, or 1 if no GPU's load can be read."""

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
    """A period of measurement in which the number of slots does not change."""

    def __init__(self, slots: int, seconds: float, more_than: int = 0) -> None:
        """The stretch is complete after `seconds` in which most slots, and more than `more_than` slots, drove."""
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
        """Add the routes that began while the new slots were starting.

        New slots can take longer to start than a route lasts, so the next stretch may share only these routes with this
        one.
        """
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
        """Return this stretch's ticks per second divided by the other's, on the same work.

        None if they share no agent.
        """
        for key in (lambda work: work, lambda work: work.agent):
            ours, theirs = self._tally.by(key), other._tally.by(key)
            if weights := {work: min(ours[work][1], theirs[work][1]) for work in ours.keys() & theirs.keys()}:
                logs = (weight * math.log(_rate(ours[work]) / _rate(theirs[work])) for work, weight in weights.items())
                # A stretch with one extra slot counts only the time in which all slots drove, which would overstate its
                # gain. So limit the ratio of driving slots to the ratio of slots.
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
