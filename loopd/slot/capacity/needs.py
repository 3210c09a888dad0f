"""How much host and GPU memory one slot needs, how many slots fit, and whether a slot must wait for memory."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from loopd.journal.values import HOST_MEMORY, MemoryUse, gigabytes
from loopd.slot.capacity.samples import Sample

LARGE_TOWNS = {"Town11", "Town12", "Town13"}
"""CARLA's tiled maps."""
MARGIN = 1.25
MARGIN_BEFORE_A_LARGE_TOWN = 2.0
RESERVE = 0.03
"""The share of each memory that is left free."""
CROWDED_GPU, CROWDED_HOST = 0.1, 0.75
"""The share of memory that other processes may hold before they are blamed for an agent's lack of memory.

A desktop uses little GPU memory, but much host memory.
"""
THREADS_UNMEASURED = 400
"""The assumed number of threads of a slot, until one has driven. CARLA and PyTorch each start threads for each core."""
AMPLE_THREADS = 2000
"""If an agent runs out of threads although this many were free, it leaks threads and the limit is not to blame."""

MemoriesOf = Callable[[int], Collection[str]]
"""The names of the memories that a slot of this number uses."""


class Peak(NamedTuple):
    agent: str
    town: str
    held: dict[str, int]


class Needs:
    def __init__(self, memories_of: MemoriesOf, towns: Collection[str]) -> None:
        self.memories_of = memories_of
        self._has_large_town = not LARGE_TOWNS.isdisjoint(towns)
        self._under_way: dict[int, Peak] = {}
        self._finished: dict[tuple[str, str], Peak] = {}
        self._used_at_first: dict[str, int] = {}
        self._unlisted: defaultdict[str, dict[bool, float]] = defaultdict(dict)
        """Unlisted bytes for each slot (see `_see_unlisted`), by memory and then by whether the town is large."""
        self._most_threads = 0

    def see(self, sample: Sample) -> None:
        if sample.host.threads:
            self._most_threads = max(self._most_threads, sample.host.threads.largest_slot)
        for number, drive in sample.drives.items():
            held = {name: sample.slots[number].held.get(name, 0) for name in self.memories_of(number)}
            self._under_way[number] = _higher(Peak(drive.agent, drive.town, held), self._under_way.get(number))
        for name, memory in sample.host.memories.items():
            unlisted = memory.used - sample.held(name)
            self._see_unlisted(sample, name, unlisted - self._used_at_first.setdefault(name, unlisted))

    def _see_unlisted(self, sample: Sample, name: str, growth: int) -> None:
        """Estimate the memory that a slot holds but that is not listed under its processes, such as a container's.

        Such memory shows only as growth in the total use, and so does the memory of other programs. Their use comes and
        goes, so the smallest growth ever seen is taken as the slots' own.
        """
        users, drives = [number for number in sample.slots if name in self.memories_of(number)], sample.drives
        if users and all(number in drives for number in users):
            least, large = self._unlisted[name], sum(drives[number].town in LARGE_TOWNS for number in users)
            in_small_towns = least.get(False, growth / len(users)) * (len(users) - large)
            each = max((growth - in_small_towns) / large if large else growth / len(users), 0)
            least[bool(large)] = min(each, least.get(bool(large), each))

    def end_route(self, slot: int, *, ran_out: bool) -> None:
        """Record the route's peak.

        A route that ran out of memory is ignored, because it may have taken all the memory, which says nothing about
        what other routes need.
        """
        if (peak := self._under_way.pop(slot, None)) and not ran_out:
            self._finished[peak.agent, peak.town] = _higher(peak, self._finished.get((peak.agent, peak.town)))

    @property
    def is_measured(self) -> bool:
        return any(self._peaks())

    @property
    def margin(self) -> float:
        measured = any(peak.town in LARGE_TOWNS for peak in self._peaks())
        return MARGIN_BEFORE_A_LARGE_TOWN if self._has_large_town and not measured else MARGIN

    def least(self, memory: str) -> int:
        """Return the listed memory of the agent and town that held the least, or 0 before the first measurement."""
        return min(self._held(memory), default=0)

    def most(self, memory: str) -> int:
        """Return the memory of the agent and town that need the most, or 0 before the first measurement."""
        return max(self._held(memory), default=0) + self._unlisted_each(memory)

    def fit(self, sample: Sample, memory: str, margin: float) -> float:
        """Return how many slots fit in this memory, in addition to what other processes hold."""
        reading = sample.host.memories.get(memory)
        if reading is None or not (need := self.most(memory)):
            return math.inf
        users = sum(memory in self.memories_of(number) for number in sample.slots)
        ours = min(sample.held(memory) + users * self._unlisted_each(memory), reading.used)
        return max((reading.free + ours - RESERVE * reading.total) // (need * margin), 0)

    @property
    def threads(self) -> int:
        """The largest number of threads that a slot needs."""
        return max(self._most_threads, 1 if self.is_measured else THREADS_UNMEASURED)

    def fit_in_threads(self, sample: Sample, margin: float) -> float:
        """Return how many slots fit within the control group's thread limit."""
        return sample.host.threads.room // (self.threads * margin) if sample.host.threads else math.inf

    def _peaks(self) -> Iterator[Peak]:
        yield from self._finished.values()
        yield from self._under_way.values()

    def _held(self, memory: str) -> list[int]:
        """For a GPU on which nothing has driven yet, use the measurements of the other GPUs."""
        held = [pair for peak in self._peaks() for pair in peak.held.items()]
        return [size for name, size in held if name == memory] or [size for name, size in held if name != HOST_MEMORY]

    def _unlisted_each(self, memory: str) -> int:
        return round(max(self._unlisted[memory].values(), default=0))


def _higher(peak: Peak, earlier: Peak | None) -> Peak:
    held = earlier.held if earlier else {}
    return peak._replace(held=held | {name: max(size, held.get(name, 0)) for name, size in peak.held.items()})


def room(sample: Sample, slot: int, memory: str, admitted: Collection[int], needs: Needs) -> int:
    """Return the memory that the slot holds or could take, after the other admitted slots have taken what they need."""
    held = {number: each.held.get(memory, 0) for number, each in sample.slots.items()}
    others = (number for number in admitted if number != slot and memory in needs.memories_of(number))
    promised = sum(max(needs.least(memory) - held.get(number, 0), 0) for number in others)
    return max(sample.host.memories[memory].free + held.get(slot, 0) - promised, 0)


def shortage(
    sample: Sample, slot: int, admitted: Collection[int], needs: Needs, crowded_out: Sample | None, least_gpu: int = 0
) -> str | None:
    """Return why the slot must wait for memory, or None if it can start.

    `crowded_out` is the sample from when the slot's last route ran out of memory because other processes held it.
    """
    memories = [name for name in needs.memories_of(slot) if name in sample.host.memories]
    rooms = {name: room(sample, slot, name, admitted, needs) for name in memories}
    for name, found in rooms.items():
        need = needs.most(name) if crowded_out else needs.least(name)
        if found < (need := need or (0 if name == HOST_MEMORY else least_gpu)):
            return f"{name} has {gigabytes(found)} free for this slot, which needs {gigabytes(need)}"
    if crowded_out and not needs.is_measured:
        then = {
            name: room(crowded_out, slot, name, (), needs) for name in memories if name in crowded_out.host.memories
        }
        if all(rooms[name] <= MARGIN * size for name, size in then.items()):
            return "the slot's agent ran out of memory because other processes hold it, and they have not freed any"
    return None


def lack_of_threads(error: str, free: int | None) -> MemoryUse | None:
    """Detect a failure caused by the thread limit.

    `free` is the number of free threads after the agent has ended, or None if there is no limit.
    """
    if "start new thread" in error and free is not None and free < AMPLE_THREADS:
        return MemoryUse(crowded=True, text=f"pids.max left the agent only {free} threads")
    return None


def crowding(sample: Sample, slot: int, gpus: Collection[str]) -> MemoryUse:
    """Return how much processes outside the slot hold of the host's memory and of these GPUs.

    If none of `gpus` is known, all GPUs are included.
    """
    host, held = sample.host, sample.slots[slot].held
    memories = [*([gpu for gpu in host.gpus if gpu.name in gpus] or host.gpus), host.memory]
    shares = {one.name: max(one.used - held.get(one.name, 0), 0) / one.total for one in memories}
    crowded = any(share > (CROWDED_HOST if name == HOST_MEMORY else CROWDED_GPU) for name, share in shares.items())
    text = ", ".join(f"{share:.0%} of the memory of {name}" for name, share in shares.items())
    return MemoryUse(crowded=crowded, text=f"other processes held {text}")
