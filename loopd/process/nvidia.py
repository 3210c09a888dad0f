"""The host's GPUs, through NVIDIA's library. Only `find_gpus` and `read_gpus` ask it, and can raise or hang."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import pynvml

from loopd.journal.values import MemoryReading

GpuError: type[Exception] = pynvml.NVMLError
_uuids: list[str] = []


class Gpu(NamedTuple):
    reading: MemoryReading
    held: dict[int, int]
    """Bytes by pid. The driver may list a container's processes under other pids, or not at all."""


def gpu_name(index: int) -> str:
    return f"GPU {index}"


@cache
def find_gpus() -> list[Any]:
    """A host without NVIDIA's driver has none."""
    try:
        pynvml.nvmlInit()
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        return []
    devices = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    _uuids[:] = map(pynvml.nvmlDeviceGetUUID, devices)
    return devices


def gpu_count() -> int:
    """0 until they have been found."""
    return len(_uuids)


def gpu_indices(visible: str | None) -> list[int]:
    """Those of the host's GPUs that a value of CUDA_VISIBLE_DEVICES names, by index or by the start of a UUID."""
    if visible is None:
        return list(range(gpu_count()))
    return [index for name in visible.replace(" ", "").split(",") for index in _named(name)]


def _named(name: str) -> Iterator[int]:
    for index, uuid in enumerate(_uuids):
        if name == str(index) or (name.startswith("GPU-") and uuid.startswith(name)):
            yield index


def read_gpus(visible: str | None) -> list[Gpu]:
    found, devices = [], find_gpus()
    for index in gpu_indices(visible):
        with suppress(pynvml.NVMLError_NotSupported):  # A GPU that shares the host's memory has none of its own.
            found.append(_read(index, devices[index]))
    return found


def _read(index: int, device: Any) -> Gpu:
    memory, load = pynvml.nvmlDeviceGetMemoryInfo(device), None
    held: dict[int, int] = {}
    with suppress(pynvml.NVMLError_NotSupported):
        load = pynvml.nvmlDeviceGetUtilizationRates(device).gpu / 100
    # A simulator is listed as a graphics process, and may be listed as a compute process too.
    for listing in (pynvml.nvmlDeviceGetComputeRunningProcesses, pynvml.nvmlDeviceGetGraphicsRunningProcesses):
        with suppress(pynvml.NVMLError_NotSupported, pynvml.NVMLError_NoPermission):
            held |= {process.pid: process.usedGpuMemory or 0 for process in listing(device)}
    model = pynvml.nvmlDeviceGetName(device)
    return Gpu(MemoryReading(name=gpu_name(index), total=memory.total, used=memory.used, model=model, load=load), held)
