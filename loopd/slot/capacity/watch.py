"""Monitors a host that runs slots: the daemon's own host, or that of a Slurm job."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import NoReturn, Protocol

from loopd.config import slot_numbers
from loopd.config.plan import Plan
from loopd.journal.events import Event, HostRead, SlotsDecided
from loopd.journal.values import HOST_MEMORY, HostReading, MemoryUse
from loopd.process import nvidia, ports
from loopd.process.event_sink import EventSink
from loopd.process.meter import Meter, Share
from loopd.process.side_tasks import SideTask
from loopd.slot import gpus
from loopd.slot.capacity.controller import Controller
from loopd.slot.capacity.needs import Needs, crowding, shortage
from loopd.slot.capacity.samples import DriveSample, Sample, SlotSample
from loopd.slot.capacity.turns import Turns
from loopd.slot.simulator.footprint import Footprint

AUTO_SECONDS, FIXED_SECONDS = 1, 3
"""The time between samples."""
LOG_SECONDS = 5, 60
"""Seconds between logged readings: the first value if the reading has changed much, and otherwise the second."""
LEAST_FOR_CARLA = 2 * 10**9
"""Until a slot has been measured, a real simulator is launched only when this many bytes of its GPU are free."""


class Watched(Protocol):
    @property
    def pids(self) -> list[int]: ...

    @property
    def footprint(self) -> Footprint: ...

    @property
    def drive(self) -> DriveSample | None: ...


class HostWatch:
    def __init__(self, plan: Plan, deliver: Callable[[Event], None]) -> None:
        self.admitted: set[int] = set()
        """The slots that no longer wait for memory."""
        self._config = plan.config
        self._slots: dict[int, Watched] = {}
        self._crowded_out: dict[int, Sample] = {}
        self._events = EventSink(deliver)
        self._meter = Meter(os.environ)
        self._reading = SideTask("Reading the host's GPUs and memory", self._events)
        self._landed: set[str] = set()
        memories_of = partial(gpus.memories_of, plan.config.simulator, environment=os.environ, landed=self._landed)
        self._memories_of, self._turns = memories_of, Turns()
        self._needs = Needs(memories_of, {route.town for route in plan.routes.values()})
        self._controller: Controller | None = None
        self._one_at_a_time = asyncio.Lock()
        self._sample: Sample | None = None
        self._logged: Sample | None = None

    def add(self, number: int, slot: Watched) -> None:
        if self._config.simulator.is_auto and self._controller is None:
            numbers = slot_numbers.on_the_host_of(self._config, number)
            self._controller = Controller(numbers[: len(ports.blocks(self._config.ports))], self._needs)
        self._slots[number] = slot

    def remove(self, number: int) -> None:
        self._slots.pop(number, None)
        self._crowded_out.pop(number, None)
        self.admitted.discard(number)

    async def run(self) -> NoReturn:
        every = AUTO_SECONDS if self._config.simulator.is_auto else FIXED_SECONDS
        await SideTask("Watching the host", self._events, 60).repeat(self._look, every)

    async def sample(self, max_age: float = 0) -> Sample | None:
        """Return a sample that is at most `max_age` seconds old, or None if the host cannot be read."""
        async with self._one_at_a_time:
            if self._sample and time.monotonic() - self._sample.time < max_age:
                return self._sample
            unread, pids = (
                self._meter.unread,
                {number: [*slot.pids, *slot.footprint.pids] for number, slot in self._slots.items()},
            )
            if not (reading := await self._reading.call(partial(self._meter.read, pids))):
                return None
            host, shares = reading
            self._warn_of_gpus(host.name, unread)
            slots = {}
            for number, slot in self._slots.items():  # A slot may have opened during the reading.
                share = shares.get(number, Share({}, 0))
                if gpu := slot.footprint.gpu:
                    self._landed.add(gpu)
                    share.held[gpu] = share.held.get(gpu, 0) + slot.footprint.unlisted
                slots[number] = SlotSample(share.held, share.cores, slot.drive)
            self._sample = Sample(time.monotonic(), host, slots)
            self._needs.see(self._sample)
            return self._sample

    async def shortage(self, number: int) -> str | None:
        """Return why the slot must wait for memory, if it must. No slot waits if the host cannot be read."""
        sample, crowded_out = await self.sample(FIXED_SECONDS), self._crowded_out.get(number)
        least = LEAST_FOR_CARLA * (self._config.simulator.kind == "managed" and not self._slots[number].pids)
        found = shortage(sample, number, self.admitted, self._needs, crowded_out, least) if sample else None
        (self.admitted.discard if found else self.admitted.add)(number)
        return found

    def turn(self, number: int, events: EventSink, *, alone: bool = False) -> AbstractAsyncContextManager[None]:
        """Enter this context for any work of the slot. On a host with no GPU, the turns apply to the whole host."""
        devices = set(self._memories_of(number)) - {HOST_MEMORY} or {HOST_MEMORY}
        return self._turns.take(devices, events, alone=alone)

    def end_route(self, number: int, *, ran_out: bool) -> None:
        self._crowded_out.pop(number, None)
        self._needs.end_route(number, ran_out=ran_out)
        if ran_out and self._controller:
            self._announce(self._controller.ran_out(number))

    async def memory_use(self, number: int, environment: Mapping[str, str]) -> MemoryUse:
        """Find who held the memory, after the slot's agent has run out of it.

        `environment` holds the agent's variables.
        """
        sample, names = await self.sample(), [device.name for device in nvidia.found.visible(environment)]
        if not sample or not self._meter.unread.keys().isdisjoint(["", *names]):
            return MemoryUse(crowded=True, text="the host cannot be read")
        use = crowding(sample, number, names)
        if use.crowded:
            self._crowded_out[number] = sample
        return use

    def _warn_of_gpus(self, host: str, known: Mapping[str, str]) -> None:
        for name, why in self._meter.unread.items():
            if name not in known:
                self._events.note("gpu", f"{name or 'the GPUs'} of {host} cannot be read: {why}", "warning")
        if not self._sample and (why := nvidia.found.cuda_error):
            text = f"CUDA did not list the GPUs of {host}: {why}. loopd assumes the same numbering as nvidia-smi"
            self._events.note("gpu", text, "warning")

    async def _look(self) -> None:
        if self._slots and (sample := await self.sample()):
            self._log_reading(sample)
            if self._controller:
                self._announce(self._controller.see(sample))

    def _announce(self, decision: SlotsDecided | None) -> None:
        if decision:
            self._events.emit(decision)

    def _log_reading(self, sample: Sample) -> None:
        last, (least, most) = self._logged, LOG_SECONDS
        is_due = not last or sample.time - last.time >= (least if _has_changed(last.host, sample.host) else most)
        if is_due and sample.host.gpus:
            self._logged = sample
            self._events.emit(HostRead(host=sample.host))


def _has_changed(earlier: HostReading, later: HostReading) -> bool:
    return any(
        abs(new.used - old.used) > 0.1 * new.total or abs((new.load or 0) - (old.load or 0)) > 0.4
        for old, new in zip(earlier.gpus, later.gpus, strict=False)
    )
