"""The watch on the host that runs slots, which is the daemon's own or a job's."""

import asyncio
import os
import time
from collections.abc import Callable
from functools import cache, partial
from typing import NoReturn

from loopd.config import slot_numbers
from loopd.config.plan import Plan
from loopd.journal.events import AttemptEnded, Event, HostRead, SlotsDecided
from loopd.journal.values import HostReading
from loopd.judge.machine_errors import ran_out_of_memory
from loopd.process import ports
from loopd.process.event_sink import EventSink
from loopd.process.meter import Meter, Share
from loopd.slot import gpus
from loopd.slot.attempt import AttemptRequest
from loopd.slot.capacity.controller import Controller
from loopd.slot.capacity.needs import Needs, shortage
from loopd.slot.capacity.samples import DriveSample, Sample, SlotSample
from loopd.slot.slot import LocalSlot

AUTO_SECONDS, FIXED_SECONDS = 1, 3
"""The time between samples."""
LOG_SECONDS = 5, 60
"""A reading is logged after the first if it has changed much, and after the second in any case."""
LEAST_FOR_CARLA = 2 * 10**9
"""Until a slot has been measured, a real simulator waits for this much of its GPU."""


class HostWatch:
    def __init__(self, plan: Plan, deliver: Callable[[Event], None]) -> None:
        self.plan = plan
        self.slots: dict[int, WatchedSlot] = {}
        self._events = EventSink(deliver)
        self._meter = Meter(os.environ.get(gpus.VISIBLE))
        memories_of = cache(partial(gpus.memories_of, plan.config.simulator, environment=os.environ))
        self.needs = Needs(memories_of, {route.town for route in plan.routes.values()})
        self._controller: Controller | None = None
        self._reading = asyncio.Lock()
        self._sample: Sample | None = None
        self._logged: Sample | None = None

    def watched(self, number: int, slot: LocalSlot) -> "WatchedSlot":
        config = self.plan.config
        if config.simulator.is_auto and self._controller is None:
            numbers = slot_numbers.on_the_host_of(config, number)
            self._controller = Controller(numbers[: len(ports.blocks(config.ports))], self.needs)
        self.slots[number] = WatchedSlot(number, slot, self)
        return self.slots[number]

    async def run(self) -> NoReturn:
        while True:
            if self.slots:
                sample = await self.sample()
                self._log_reading(sample)
                if self._controller:
                    self._announce(self._controller.see(sample))
            await asyncio.sleep(AUTO_SECONDS if self.plan.config.simulator.is_auto else FIXED_SECONDS)

    async def sample(self, newer_than: float | None = None) -> Sample:
        async with self._reading:
            if self._sample and newer_than is not None and self._sample.time > newer_than:
                return self._sample
            error, pids = self._meter.gpu_error, {number: slot.local.pids for number, slot in self.slots.items()}
            host, shares = await asyncio.to_thread(self._meter.read, pids)
            if self._meter.gpu_error and not error:
                self._events.note("gpu", f"the GPUs of {host.name} cannot be read: {self._meter.gpu_error}", "warning")
            slots = {}
            for number, slot in self.slots.items():  # One may have opened during the reading.
                share = shares.get(number, Share({}, 0))
                slots[number] = SlotSample(share.held, share.cores, slot.drive)
            self._sample = Sample(time.monotonic(), host, slots)
            self.needs.see(self._sample)
            return self._sample

    def ran_out(self, number: int) -> None:
        if self._controller:
            self._announce(self._controller.ran_out(number))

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


class WatchedSlot:
    """A local slot that is measured, and that knows whether its memory is free."""

    def __init__(self, number: int, local: LocalSlot, watch: HostWatch) -> None:
        self.local = local
        self.is_admitted = False
        self._number = number
        self._watch = watch
        self._order: AttemptRequest | None = None
        self._crowded_out: Sample | None = None

    @property
    def drive(self) -> DriveSample | None:
        trace = self.local.trace
        if not (self._order and trace and trace.last):
            return None
        task, seconds = self._order.task, trace.last.mono - trace.began
        town = self._watch.plan.routes[task.route].town
        return DriveSample(self._order.attempt, task.agent, task.route, town, trace.ticks, seconds)

    async def shortage(self) -> str | None:
        watch = self._watch
        sample = await watch.sample(newer_than=time.monotonic() - FIXED_SECONDS)
        admitted = [number for number, slot in watch.slots.items() if slot.is_admitted]
        unlaunched = watch.plan.config.simulator.kind == "managed" and not self.local.pids
        found = shortage(sample, self._number, admitted, watch.needs, self._crowded_out, LEAST_FOR_CARLA * unlaunched)
        self.is_admitted = not found
        return found

    async def prepare(self) -> None:
        self.is_admitted = True
        await self.local.prepare()

    def has_time_for(self, seconds: float) -> bool:
        return self.local.has_time_for(seconds)

    async def attempt(self, order: AttemptRequest) -> AttemptEnded:
        self._order, self._crowded_out, ran_out = order, None, False
        try:
            ended = await self.local.attempt(order)
            ran_out = ran_out_of_memory(ended.cause, ended.detail)
        finally:
            self._order = None
            self._watch.needs.end_route(self._number, ran_out=ran_out)
        if ran_out:
            self._watch.ran_out(self._number)
            if ended.memory and ended.memory.crowded:
                self._crowded_out = await self._watch.sample()
        return ended

    async def close(self) -> None:
        try:
            await self.local.close()
        finally:
            self._watch.slots.pop(self._number, None)
