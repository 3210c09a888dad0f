"""A host on paper, on which the real controller runs for hours in a moment."""

import random
from dataclasses import dataclass, field
from itertools import count

from loopd.journal.values import HOST_MEMORY, HostReading, MemoryReading, ThreadReading
from loopd.slot.capacity.controller import Controller
from loopd.slot.capacity.needs import Needs
from loopd.slot.capacity.samples import DriveSample, Sample, SlotSample

GB = 10**9


@dataclass
class Route:
    attempt: int
    agent: str
    town: str
    cost: float
    loading: float
    length: float
    ticks: float = 0
    seconds: float = 0


@dataclass
class Host:
    """One slot alone ticks ten times a second on a route of cost 1, and keeps `gpu_share` of its GPU busy."""

    gpu_share: float = 0.25
    gpus: int = 1
    gpu_gb: float = 80
    host_gb: float = 500
    cores: float = 64
    slot_cores: float = 1
    slot_gb: dict = field(default_factory=lambda: {"Town01": 4})
    agents: dict = field(default_factory=lambda: {"a": 1})
    spread: float = 0
    """Routes differ in cost by up to this factor, plus 1."""
    noise: float = 0
    launch: float = 40
    load: float = 20
    route_ticks: float = 3000
    listed: bool = True
    """Whether the driver lists the slots' processes."""
    shows_load: bool = False
    neighbour_gb: dict = field(default_factory=dict)
    neighbour_cores: float = 0
    thread_room: int | None = None
    slot_threads: int = 100
    most: int = 32
    seed: int = 0
    towns: list | None = None
    """Those that are being driven, if not all."""

    def __post_init__(self):
        self.random, self.ids, self.time = random.Random(self.seed), count(1), 0
        self.needs = Needs(self.memories_of, self.slot_gb)
        self.controller = Controller(range(self.most), self.needs)
        self.slots, self.leaving, self.decisions = {}, set(), []
        self.slots[0] = self._route(self.launch)
        self.overfull = False

    def memories_of(self, slot):
        return [f"GPU {slot % self.gpus}", HOST_MEMORY] if self.gpus else [HOST_MEMORY]

    @property
    def changes(self):
        return [decision.slots for decision in self.decisions if decision.opened or decision.shed]

    def run(self, seconds, step=3):
        for _ in range(0, seconds, step):
            self.time += step
            self._drive(step)
            self.needs.see(sample := self._sample())
            self.obey(self.controller.see(sample))
        return self

    def obey(self, decision):
        if decision:
            self.decisions.append(decision)
            self.leaving |= set(decision.shed)
            self.slots |= {number: self._route(self.launch) for number in decision.opened}

    def _route(self, launch=0):
        draw = self.random
        agent, town = draw.choice(list(self.agents)), draw.choice(self.towns or list(self.slot_gb))
        cost = self.agents[agent] * (1 + self.spread) ** draw.uniform(-1, 1)
        length = self.route_ticks * draw.uniform(0.5, 1.5)
        return Route(next(self.ids), agent, town, cost, launch + self.load * draw.uniform(0.5, 1.5), length)

    def _drivers(self):
        return [number for number, route in self.slots.items() if route.loading <= 0]

    def _cores_slowdown(self):
        return max((len(self._drivers()) * self.slot_cores + self.neighbour_cores) / self.cores, 1)

    def _drive(self, seconds):
        drivers, by_cores = self._drivers(), self._cores_slowdown()
        for number, route in list(self.slots.items()):
            route.loading -= seconds
            if number in drivers:
                beside = sum(self.memories_of(other) == self.memories_of(number) for other in drivers)
                slowdown = max(beside * self.gpu_share, by_cores) * self.random.lognormvariate(0, self.noise)
                route.ticks += 10 * seconds / route.cost / slowdown
                route.seconds += seconds
            if route.ticks >= route.length:
                self.needs.end_route(number, ran_out=False)
                self.slots[number] = self._route()
                if number in self.leaving:
                    self.leaving.remove(number)
                    del self.slots[number]

    def _sample(self):
        drivers, cores = self._drivers(), self.slot_cores / self._cores_slowdown()
        held = {n: dict.fromkeys(self.memories_of(n), self.slot_gb[r.town] * GB) for n, r in self.slots.items()}

        def reading(name, gigabytes, load=None):
            used = sum(each.get(name, 0) for each in held.values()) + self.neighbour_gb.get(name, 0) * GB
            self.overfull |= used > gigabytes * GB  # Or else the neighbour takes the rest as it is freed.
            return MemoryReading(name=name, total=int(gigabytes * GB), used=int(min(used, gigabytes * GB)), load=load)

        def slot(number, route):
            drive = DriveSample(
                route.attempt, route.agent, str(route.attempt), route.town, int(route.ticks), route.seconds
            )
            listed = held[number] if self.listed else {}
            return SlotSample(listed, cores, drive) if number in drivers else SlotSample(listed)

        if self.time <= 4:  # Nothing is launched yet.
            held = {number: {} for number in held}
        load = min(len(drivers) * self.gpu_share / (self.gpus or 1), 1) if self.shows_load else None
        threads = self.slot_threads if drivers else 3
        host = HostReading(
            name="paper",
            memory=reading(HOST_MEMORY, self.host_gb),
            gpus=[reading(f"GPU {index}", self.gpu_gb, load) for index in range(self.gpus)],
            cores=self.cores,
            free_cores=max(self.cores - len(drivers) * self.slot_cores - self.neighbour_cores, 0),
            threads=self.thread_room and ThreadReading(room=self.thread_room, largest_slot=threads),
        )
        return Sample(self.time, host, {number: slot(number, route) for number, route in self.slots.items()})
