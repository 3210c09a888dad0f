"""How much memory the processes outside a slot hold, on the GPUs and on the host."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import psutil

from loopd.journal.values import MemoryUse
from loopd.process import nvidia
from loopd.process.meter import read_host_memory

# The shares that others may hold without crowding an agent. A desktop takes a little of a GPU, and much of a host.
_GPU_SHARE = 0.1
_HOST_SHARE = 0.75


class Memory(NamedTuple):
    """In bytes."""

    name: str
    total: int
    used: int
    own: int
    """The part of `used` that the named processes hold."""

    @property
    def others_share(self) -> float:
        return max(self.used - self.own, 0) / self.total


def memory_use(own: Collection[int], visible_gpus: str | None) -> MemoryUse:
    """`own` are the slot's processes, and `visible_gpus` is the agent's CUDA_VISIBLE_DEVICES."""
    pids = _with_descendants(own)
    try:
        return crowding(host_memory(pids), gpu_memory(pids, visible_gpus))
    except nvidia.GpuError as error:
        return MemoryUse(crowded=True, text=f"the GPU cannot be read: {error}")


def crowding(host: Memory, gpus: Collection[Memory]) -> MemoryUse:
    shares = ", ".join(f"{memory.others_share:.0%} of {memory.name}" for memory in (*gpus, host))
    crowded = host.others_share > _HOST_SHARE or any(gpu.others_share > _GPU_SHARE for gpu in gpus)
    return MemoryUse(crowded=crowded, text=f"other processes held {shares}")


def host_memory(own: Collection[int] = ()) -> Memory:
    held, whole = 0, read_host_memory()
    for pid in own:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            held += psutil.Process(pid).memory_info().rss
    return Memory("the host's memory", whole.total, whole.used, held)


def gpu_memory(own: Collection[int] = (), visible: str | None = None) -> list[Memory]:
    """Of the GPUs that `visible` names by index or UUID, or of all. A host without NVIDIA's driver has none."""
    return [
        Memory(reading.name, reading.total, reading.used, sum(held.get(pid, 0) for pid in own))
        for reading, held in nvidia.read_gpus(visible) or nvidia.read_gpus(None)
    ]


def _with_descendants(pids: Collection[int]) -> set[int]:
    found = set(pids)
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            found.update(child.pid for child in psutil.Process(pid).children(recursive=True))
    return found
