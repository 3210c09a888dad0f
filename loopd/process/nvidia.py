"""Reads the host's GPUs through NVIDIA's library. Only `find_gpus` and `read_gpus` call it, and they can hang.

The binding raises more than `NVMLError`, so any exception counts as a driver error, and loses only that one value.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import pynvml

from loopd.journal.values import MemoryReading
from loopd.process import cuda_order

VISIBLE, ORDER, BY_BUS = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "PCI_BUS_ID"
CUDA_SECONDS = 7


@dataclass(eq=False)
class Device:
    """A GPU, or a MIG instance of one."""

    index: int | None
    """The GPU's number in `nvidia-smi`. None for a UUID that the driver does not list."""
    uuid: str = ""
    model: str = ""
    handle: Any = None
    """None if the driver does not list it, or cannot open it."""
    instance: str = ""
    """For a MIG instance: the ids of its GPU instance and its compute instance, such as `1/0`."""
    fault: str = ""
    """Why the GPU cannot be used. Empty if it works."""

    @property
    def name(self) -> str:
        return f"GPU {self.uuid if self.index is None else self.index}" + (self.instance and f" MIG {self.instance}")


@dataclass
class Host:
    gpus: list[Device] = field(default_factory=list)
    """In the order of `nvidia-smi`, including GPUs that have failed."""
    instances: list[Device] = field(default_factory=list)
    in_cuda: list[Device] = field(default_factory=list)
    """The GPUs that CUDA lists, in its default order."""
    cuda_error: str = ""

    @property
    def is_mixed(self) -> bool:
        """Whether CUDA may number the GPUs differently from `nvidia-smi`. CUDA puts the fastest first."""
        models = {gpu.model for gpu in self.gpus}
        return len(self.gpus) > 1 and (len(models) > 1 or "" in models)

    def numbered(self, number: int) -> Device:
        return self.gpus[number] if number < len(self.gpus) else Device(number)

    def visible(self, environment: Mapping[str, str]) -> list[Device]:
        """What CUDA shows to a process with these variables, in its order."""
        order = [gpu for gpu in self.gpus if gpu in self.in_cuda] if environment.get(ORDER) == BY_BUS else self.in_cuda
        if VISIBLE not in environment:
            return order
        words = (word.strip() for word in environment[VISIBLE].split(","))
        valid = takewhile(lambda word: word.isdecimal() or word.startswith(("GPU-", "MIG-")), words)
        named = [self._named(word, order) for word in valid]
        # CUDA ignores the list from the first unknown GPU on. An unknown first entry is kept, so that it is reported.
        return named[:1] + list(takewhile(lambda device: not self.lacks(device), named[1:]))

    def lacks(self, device: Device) -> bool:
        """Whether the host is known to lack this GPU. Without NVIDIA's driver, the GPUs may be of another make."""
        return bool(self.gpus) and device not in self.gpus + self.instances and not device.uuid.startswith("MIG-")

    def _named(self, word: str, order: list[Device]) -> Device:
        if word.isdecimal():
            return order[int(word)] if int(word) < len(order) else Device(int(word))
        parent, _, instance = word.removeprefix("MIG-").partition("/")
        if parent.startswith("GPU-") and instance:  # Drivers before 470 name an instance MIG-GPU-UUID/1/0.
            index = self._named(parent, order).index
            matches = [one for one in self.instances if (one.index, one.instance) == (index, instance)]
        else:
            matches = [one for one in self.gpus + self.instances if one.uuid.lower().startswith(word.lower())]
        return matches[0] if len(matches) == 1 else Device(None, word)


found = Host()
"""This host's GPUs. Empty until `find_gpus` has run."""


class Gpu(NamedTuple):
    reading: MemoryReading
    held: dict[int, int]
    """Bytes by pid. The driver may list a container's processes under other pids, or not at all."""


class Readings(NamedTuple):
    gpus: list[Gpu]
    unread: dict[str, str]
    """Why a GPU has no reading, by its name. The key is empty if the whole driver failed."""


@cache
def find_gpus() -> Host:
    """Finds no GPUs on a host without NVIDIA's driver. Raises only if the whole driver fails."""
    try:
        pynvml.nvmlInit()
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        return found
    gpus = [_open(index) for index in range(pynvml.nvmlDeviceGetCount())]
    found.gpus, found.in_cuda, found.instances = gpus, gpus, [one for gpu in gpus for one in _instances(gpu)]
    if found.is_mixed:
        try:
            found.in_cuda = _in_cudas_order(gpus)
        except (OSError, subprocess.TimeoutExpired) as error:
            found.cuda_error = str(error) if isinstance(error, OSError) else "it hangs"
    return found


def read_gpus(environment: Mapping[str, str]) -> Readings:
    """Read the GPUs that the variables allow. A lost GPU is marked as failed until it can be read again."""
    try:
        host = find_gpus()
    except Exception as error:
        return Readings([], {"": _reason(error)})
    readings = Readings([], {})
    for device in host.visible(environment) if VISIBLE in environment else host.gpus:
        try:
            if device.handle is not None:
                readings.gpus.append(_read(device))
                device.fault = ""
        except pynvml.NVMLError_NotSupported:  # A GPU that shares the host's memory has none of its own.
            pass
        except (pynvml.NVMLError_GpuIsLost, pynvml.NVMLError_ResetRequired) as error:
            device.fault = _reason(error)
        except Exception as error:
            readings.unread[device.name] = _reason(error)
        if device.fault:
            readings.unread[device.name] = f"{device.fault}. A slot uses this GPU only if it has no working one"
    return readings


def _reason(error: Exception) -> str:
    return str(error) or type(error).__name__


def _open(index: int) -> Device:
    try:
        device = Device(index, handle=pynvml.nvmlDeviceGetHandleByIndex(index))
    except Exception as error:
        return Device(index, fault=_reason(error))
    with suppress(Exception):
        device.uuid = pynvml.nvmlDeviceGetUUID(device.handle)
    with suppress(Exception):  # Some of WSL's drivers give a name that is not UTF-8.
        device.model = pynvml.nvmlDeviceGetName(device.handle)
    return device


def _instances(gpu: Device) -> Iterator[Device]:
    places = 0
    with suppress(Exception):
        places = 0 if gpu.handle is None else pynvml.nvmlDeviceGetMaxMigDeviceCount(gpu.handle)
    for place in range(places):
        with suppress(Exception):  # The place is empty, or the instance is another job's.
            handle = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu.handle, place)
            ids = f"{pynvml.nvmlDeviceGetGpuInstanceId(handle)}/{pynvml.nvmlDeviceGetComputeInstanceId(handle)}"
            yield Device(gpu.index, pynvml.nvmlDeviceGetUUID(handle), gpu.model, handle, ids)


def _in_cudas_order(gpus: list[Device]) -> list[Device]:
    environment = {name: value for name, value in os.environ.items() if name not in (VISIBLE, ORDER)}
    command = [sys.executable, "-I", "-S", cuda_order.__file__]
    done = subprocess.run(command, env=environment, capture_output=True, errors="replace", timeout=CUDA_SECONDS)
    if done.returncode:
        raise OSError(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")
    by_uuid = {gpu.uuid: gpu for gpu in gpus}
    unnamed = (gpu for gpu in gpus if not gpu.uuid)
    return [by_uuid.get(uuid) or next(unnamed, Device(None, uuid)) for uuid in done.stdout.split()]


def _read(device: Device) -> Gpu:
    memory, load = pynvml.nvmlDeviceGetMemoryInfo(device.handle), None
    with suppress(Exception):
        load = pynvml.nvmlDeviceGetUtilizationRates(device.handle).gpu / 100
    # A simulator is listed as a graphics process, and may be listed as a compute process too.
    held = _processes(device, "Compute") | _processes(device, "Graphics")
    reading = MemoryReading(name=device.name, total=memory.total, used=memory.used, model=device.model, load=load)
    return Gpu(reading, held)


def _processes(device: Device, kind: str) -> dict[int, int]:
    for version in ("_v3", "_v2"):  # Some drivers have only the older list, or none.
        with suppress(Exception):
            listed = getattr(pynvml, f"nvmlDeviceGet{kind}RunningProcesses{version}")(device.handle)
            return {process.pid: process.usedGpuMemory or 0 for process in listed}
    return {}
