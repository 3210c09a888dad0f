"""How much memory the processes outside a slot hold, on the GPUs and on the host."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

import psutil
import pynvml

from loopd.journal.facts import MemoryUse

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
    except pynvml.NVMLError as error:
        return MemoryUse(crowded=True, text=f"the GPU cannot be read: {error}")


def crowding(host: Memory, gpus: Collection[Memory]) -> MemoryUse:
    shares = ", ".join(f"{memory.others_share:.0%} of {memory.name}" for memory in (*gpus, host))
    crowded = host.others_share > _HOST_SHARE or any(gpu.others_share > _GPU_SHARE for gpu in gpus)
    return MemoryUse(crowded=crowded, text=f"other processes held {shares}")


def host_memory(own: Collection[int] = ()) -> Memory:
    held, whole = 0, psutil.virtual_memory()
    for pid in own:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            held += psutil.Process(pid).memory_info().rss
    return Memory("the host's memory", whole.total, whole.total - whole.available, held)


def gpu_memory(own: Collection[int] = (), visible: str | None = None) -> list[Memory]:
    """Of the GPUs that `visible` names by index or UUID, or of all. A host without NVIDIA's driver has none."""
    try:
        pynvml.nvmlInit()
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        return []
    try:
        devices = {index: pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())}
        names = set((visible or "").replace(" ", "").split(","))
        named = [index for index, one in devices.items() if names & {str(index), pynvml.nvmlDeviceGetUUID(one)}]
        return [_read(index, devices[index], own) for index in named or devices]
    finally:
        pynvml.nvmlShutdown()


def _read(index: int, device: Any, own: Collection[int]) -> Memory:
    # A simulator is listed as a graphics process, and may be listed as a compute process too.
    listed = pynvml.nvmlDeviceGetComputeRunningProcesses(device) + pynvml.nvmlDeviceGetGraphicsRunningProcesses(device)
    held = {process.pid: process.usedGpuMemory or 0 for process in listed if process.pid in own}
    memory = pynvml.nvmlDeviceGetMemoryInfo(device)
    return Memory(f"GPU {index}", memory.total, memory.used, sum(held.values()))


def _with_descendants(pids: Collection[int]) -> set[int]:
    found = set(pids)
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            found.update(child.pid for child in psutil.Process(pid).children(recursive=True))
    return found
