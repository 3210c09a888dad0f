"""Whether a slot's memory is free. It is held back only when its route would almost surely fail."""

from collections.abc import Collection

from loopd.journal.hosts import HOST_MEMORY, gigabytes
from loopd.slot.capacity.needs import MARGIN, Needs
from loopd.slot.capacity.samples import Sample


def room(sample: Sample, slot: int, memory: str, admitted: Collection[int], needs: Needs) -> int:
    """What the slot holds or could take, once the admitted slots have taken what they still lack."""
    held = {number: each.held.get(memory, 0) for number, each in sample.slots.items()}
    others = (number for number in admitted if number != slot and memory in needs.memories_of(number))
    promised = sum(max(needs.least(memory) - held.get(number, 0), 0) for number in others)
    return max(sample.host.memories[memory].free + held.get(slot, 0) - promised, 0)


def shortage(
    sample: Sample, slot: int, admitted: Collection[int], needs: Needs, crowded_out: Sample | None, least_gpu: int = 0
) -> str | None:
    """What the slot must wait for, if anything.

    `crowded_out` is the host as it was when the slot's last route ran out of memory that others held.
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
            return "its agent ran out of memory that other processes hold, and they have freed none"
    return None
