"""Chooses the number of slots of one host under `slots = "auto"`, from samples. It uses no clock and no I/O.

The controller measures the current slots, and tries more if enough memory and cores are free. It keeps the new slots if
the ticks per second rose. Each failed trial doubles the time until the next trial, so the number settles.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from loopd.journal.events import SlotsDecided, SlotsReason
from loopd.journal.values import HOST_MEMORY, SlotComparison, gigabytes
from loopd.slot.capacity.needs import MARGIN, Needs
from loopd.slot.capacity.pace import SampleStep, Stretch
from loopd.slot.capacity.samples import Sample

LEAST_SECONDS = 4
"""The minimum length of a measurement. It lasts a quarter of a slot's start-up time, if that is longer."""
LONGEST_SECONDS = 120
OPENING_SECONDS = 10
"""How long to wait for a requested slot to appear. The daemon does not open a slot if it has no task for it."""
MARGIN_TO_STAY = 1.1
"""Smaller than the margin for adding a slot, so that a small change in memory use does not open or close slots."""
AFTER_A_SHORTAGE, AFTER_A_TRIAL, LONGEST_PAUSE = 20, 600, 4 * 3600
BOLDEST = 4
"""A trial doubles the number of slots. If the GPUs are mostly idle, it multiplies the number by up to this factor."""
SLOWED = 0.5
"""Fewer slots are tried when no core is free and the slots have slowed to this fraction of their earlier speed."""


def least_gain(fewer: int, more: int) -> float:
    """Return the speed-up that the extra slots must give to be worth their memory: 11% for twice as many slots."""
    return max(math.pow(more / fewer, 0.15), 1.05)


@dataclass
class Pause:
    """A period without trials. Its length doubles each time that it is used."""

    seconds: float
    until: float = -math.inf

    def begin(self, now: float) -> None:
        if now >= self.until:
            self.seconds, self.until = min(2 * self.seconds, LONGEST_PAUSE), now + self.seconds


class Controller:
    def __init__(self, numbers: Sequence[int], needs: Needs) -> None:
        """`numbers` are the slot numbers that this host may use. The caller must pass each sample to `needs` first."""
        self._numbers = numbers
        self._needs = needs
        self._sample: Sample | None = None
        self._leaving: set[int] = set()
        self._coming: set[int] = set()
        self._asked = 0.0
        self._began: float | None = None
        self._start_seconds: float | None = None
        self._stretch = Stretch(0, LEAST_SECONDS)
        self._before_trial: Stretch | None = None
        self._settled: Stretch | None = None
        self._shortage, self._failed_trial = Pause(AFTER_A_SHORTAGE), Pause(AFTER_A_TRIAL)
        self._limit: tuple[SlotsReason, int] | None = None

    def see(self, sample: Sample) -> SlotsDecided | None:
        earlier, self._sample = self._sample, sample
        self._leaving &= sample.slots.keys()
        self._coming = self._coming - sample.slots.keys() if sample.time < self._asked + OPENING_SECONDS else set()
        if not sample.slots or earlier is None:
            return None
        if self._began is None:
            self._began = earlier.time
            return self._one_on_each_gpu()
        if self._start_seconds is None and sample.drives:
            self._start_seconds = sample.time - self._began
            self._measure_anew()
        if shed := self._shed_for_memory() or self._shed_for_threads():
            return shed
        if len(self._slots) != self._stretch.slots:  # loopd no longer uses a slot, or had no task for one.
            if len(self._slots) < self._stretch.slots:
                self._failed_trial.begin(sample.time)
            self._measure_anew()
        step = SampleStep.between(earlier, sample)
        if self._before_trial:
            self._before_trial.add_new_routes(step)
        if self._leaving:
            return None
        self._stretch.add(step)
        return self._judge() if self._stretch.is_whole else None

    def ran_out(self, slot: int) -> SlotsDecided | None:
        """The slot's agent has run out of memory."""
        if self._sample is None:
            return None
        self._shortage.begin(self._now.time)
        if slot not in self._slots or len(self._slots) == 1:
            return None
        return self._decide("memory", f"slot {slot} ran out of memory", shed=[slot])

    @property
    def _now(self) -> Sample:
        assert self._sample
        return self._sample

    @property
    def _slots(self) -> set[int]:
        return (self._now.slots.keys() | self._coming) - self._leaving

    def _measure_anew(self, slots: int | None = None, before_trial: Stretch | None = None) -> None:
        slots = len(self._slots) if slots is None else slots
        seconds = min(max(LEAST_SECONDS, (self._start_seconds or 0) / 4), LONGEST_SECONDS)
        more_than = before_trial.slots if before_trial and before_trial.slots < slots else 0
        self._stretch, self._before_trial = Stretch(slots, seconds, more_than), before_trial

    def _one_on_each_gpu(self) -> SlotsDecided | None:
        covered, opened = set(self._users(self._slots)), []
        for number in self._numbers:
            if not covered.issuperset(memories := self._needs.memories_of(number)):
                covered.update(memories)
                opened.append(number)
        opened, wanted = opened[: self._threads_allow(len(opened))], len(opened)
        text = "one on each GPU" if len(opened) == wanted else self._thread_limit
        return self._decide("start", text, opened=opened) if wanted else None

    def _shed_for_memory(self) -> SlotsDecided | None:
        slots, short = self._slots, []
        for memory in self._now.host.memories:
            fit = self._needs.fit(self._now, memory, MARGIN_TO_STAY)
            while len(slots) > 1 and self._users(slots)[memory] > fit:
                slots.remove(self._first_to_go([n for n in slots if memory in self._needs.memories_of(n)]))
                short.append(memory)
        if not short:
            return None
        self._shortage.until = max(self._shortage.until, self._now.time + AFTER_A_SHORTAGE)
        return self._decide("memory", self._shortage_of(short), shed=self._slots - slots)

    def _shed_for_threads(self) -> SlotsDecided | None:
        fit = max(self._needs.fit_in_threads(self._now, MARGIN_TO_STAY), 1)
        if not self._needs.is_measured or len(self._slots) <= fit:
            return None
        return self._decide("most", self._thread_limit, shed=self._surplus(int(fit)))

    def _threads_allow(self, more: int) -> int:
        """Return how many of `more` new slots fit within the thread limit."""
        return int(max(min(more, self._needs.fit_in_threads(self._now, MARGIN) - len(self._slots)), 0))

    @property
    def _thread_limit(self) -> str:
        threads = self._now.host.threads
        assert threads
        return f"pids.max leaves the slots {threads.room} threads, and each needs up to {self._needs.threads}"

    def _judge(self) -> SlotsDecided | None:
        measured, before = self._stretch, self._before_trial
        self._measure_anew()
        if before:
            return self._end_trial(before, measured)
        if self._settled is None or self._settled.slots != measured.slots:
            self._settled = measured
        if self._now.time < max(self._shortage.until, self._failed_trial.until):
            return None
        pace = measured.gain_over(self._settled) or 1
        if measured.slots > 1 and pace < SLOWED and not _has_a_core(measured):
            text = f"no core is free, and the slots have slowed to {pace:.0%} of their earlier speed"
            return self._decide("trial", text, shed=self._surplus(measured.slots // 2), before_trial=measured)
        return self._grow(measured)

    def _end_trial(self, before: Stretch, after: Stretch) -> SlotsDecided | None:
        fewer, more = sorted((before, after), key=lambda stretch: stretch.slots)
        self._settled, gain = None, more.gain_over(fewer)
        if gain is None:  # The two measurements share no agent, so they cannot be compared. Measure again.
            return None
        gpus = len(self._users(self._slots)) - 1
        found = SlotComparison(fewer=fewer.slots, more=more.slots, gain=round(gain, 3), gpus=gpus)
        text = f"{more.slots} slots tick {gain:.2f}× as fast as {fewer.slots}, at {more.ticks_a_second:.1f} a second"
        pays = gain >= least_gain(fewer.slots, more.slots)
        if pays and after is more:
            self._failed_trial = Pause(AFTER_A_TRIAL)
            grown = self._grow(after, found)
            assert grown
            return grown.model_copy(update={"text": f"{text}; {grown.text}"})
        self._failed_trial.begin(self._now.time)
        if pays:
            return self._decide("gain", text, opened=self._room_for(more.slots - fewer.slots)[0], comparison=found)
        return self._decide("no_gain", text, shed=self._surplus(fewer.slots), comparison=found)

    def _grow(self, measured: Stretch, comparison: SlotComparison | None = None) -> SlotsDecided | None:
        """Try more slots if possible.

        Otherwise report the limit, but only after a comparison or if the limit is new.
        """
        cores = f"{measured.free_cores:.1f} cores are free, and a slot takes {measured.cores_a_slot:.1f}"
        by_cores = round(measured.free_cores / max(measured.cores_a_slot, 0.01)) if _has_a_core(measured) else 0
        times = max(round(1 / max(measured.gpu_load, 1 / BOLDEST)), 2)
        opened, short = self._room_for(min(measured.slots * (times - 1), by_cores))
        if opened:
            return self._decide("trial", cores, opened=opened, comparison=comparison, before_trial=measured)
        limit: tuple[SlotsReason, str] = "most", "there are no ports or endpoints for more slots"
        if not self._threads_allow(1):
            limit = "most", self._thread_limit
        elif short or not by_cores:
            limit = ("memory", self._shortage_of(short)) if short else ("cores", cores)
        if self._limit == (limit[0], measured.slots) and not comparison:
            return None
        return self._decide(*limit, comparison=comparison)

    def _room_for(self, wanted: int) -> tuple[list[int], list[str]]:
        """Return the numbers of up to `wanted` new slots, emptiest GPUs first, and the memories that are too full."""
        fits = {name: self._needs.fit(self._now, name, self._needs.margin) for name in self._now.host.memories}
        opened: list[int] = []
        short: list[str] = []
        free = [number for number in self._numbers if number not in self._now.slots]
        while free and len(opened) < self._threads_allow(wanted):
            users = self._users([*self._slots, *opened])
            free.remove(number := min(free, key=lambda number: self._crowd(number, users)))
            full = [name for name in self._needs.memories_of(number) if users[name] >= fits.get(name, math.inf)]
            short += full
            opened += [] if full else [number]
        return opened, short

    def _surplus(self, kept: int) -> set[int]:
        slots = self._slots
        while len(slots) > kept:
            slots.remove(self._first_to_go(slots))
        return self._slots - slots

    def _first_to_go(self, slots: Collection[int]) -> int:
        """Choose a slot to close on the GPU with the most slots: one between routes, or else the highest number."""
        users = self._users(slots)
        return max(slots, key=lambda number: (self._crowd(number, users), number not in self._now.drives, number))

    def _users(self, slots: Collection[int]) -> Counter[str]:
        return Counter(name for number in slots for name in self._needs.memories_of(number))

    def _crowd(self, number: int, users: Counter[str]) -> int:
        return max((users[name] for name in self._needs.memories_of(number) if name != HOST_MEMORY), default=0)

    def _shortage_of(self, memories: Sequence[str]) -> str:
        return "; ".join(
            f"{name} has {gigabytes(self._now.host.memories[name].free)} free, "
            f"and a slot needs up to {gigabytes(self._needs.most(name))}"
            for name in dict.fromkeys(memories)
        )

    def _decide(
        self,
        reason: SlotsReason,
        text: str,
        opened: Collection[int] = (),
        shed: Collection[int] = (),
        comparison: SlotComparison | None = None,
        before_trial: Stretch | None = None,
    ) -> SlotsDecided:
        self._coming |= set(opened)
        self._leaving |= set(shed)
        self._asked, slots = self._now.time, len(self._slots)
        self._limit = reason, slots
        self._measure_anew(slots, before_trial)
        return SlotsDecided(
            slots=slots,
            opened=sorted(opened),
            shed=sorted(shed),
            reason=reason,
            text=text,
            comparison=comparison,
            needs={name: self._needs.most(name) for name in self._now.host.memories},
            host=self._now.host,
        )


def _has_a_core(measured: Stretch) -> bool:
    """A trial needs free cores for at least half a slot, and enough for a gain that is larger than the noise."""
    return measured.free_cores > measured.cores_a_slot * max(1 / 2, measured.slots / 6)
