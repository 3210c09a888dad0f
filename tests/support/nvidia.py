"""A mock of NVIDIA's C library beneath the real binding, so that errors reach loopd as the binding raises them."""

import ctypes
from dataclasses import dataclass, field
from functools import cache

import pynvml

from loopd.process import nvidia

GB = 10**9


@dataclass
class Card:
    uuid: str
    name: bytes = b"NVIDIA A100"
    total: int = 40 * GB
    used: int = 0
    processes: dict[int, int] = field(default_factory=dict)
    instances: list["Card"] = field(default_factory=list)
    errors: dict[str, int] = field(default_factory=dict)
    """NVML's return code, by a part of a function's name. The key "" fails every function."""


def cards(number):
    return [Card(f"GPU-{letter * 8}-1234") for letter in "abcdef"[:number]]


class Library:
    def __init__(self, cards, lacks):
        self._cards, self._lacks = cards, lacks
        self._handles = [*cards, *(instance for card in cards for instance in card.instances)]

    def __getattr__(self, function):
        if any(part in function for part in self._lacks):
            raise AttributeError(function)
        return lambda *arguments: self._call(function, *(getattr(one, "_obj", one) for one in arguments)) or 0

    def _call(self, function, first=None, out=None, last=None):
        if function == "nvmlInitWithFlags":
            return None
        if function == "nvmlDeviceGetCount_v2":
            first.value = len(self._cards)
            return None
        by_index = function == "nvmlDeviceGetHandleByIndex_v2"
        card = self._handles[first.value if by_index else ctypes.addressof(first.contents) - 1]
        if codes := [code for part, code in card.errors.items() if part in function]:
            return codes[0]
        match function.removeprefix("nvmlDeviceGet").partition("_")[0]:
            case "HandleByIndex":
                self._point(out, card)
            case "UUID":
                out.value = card.uuid.encode()
            case "Name":
                out.value = card.name
            case "MemoryInfo":
                out.total, out.used = card.total, card.used
            case "UtilizationRates":
                out.gpu = 50
            case "MaxMigDeviceCount":
                out.value = 7 if card.instances else 0
            case "MigDeviceHandleByIndex" if out.value < len(card.instances):
                self._point(last, card.instances[out.value])
            case "GpuInstanceId":
                out.value = self._handles.index(card)
            case "ComputeInstanceId":
                out.value = 0
            case "ComputeRunningProcesses" | "GraphicsRunningProcesses":
                out.value = len(card.processes)
                if card.processes and last is None:
                    return pynvml.NVML_ERROR_INSUFFICIENT_SIZE
                for entry, process in zip(last or [], card.processes.items(), strict=False):
                    entry.pid, entry.usedGpuMemory = process
            case _:
                return pynvml.NVML_ERROR_NOT_FOUND
        return None

    def _point(self, handle, card):
        ctypes.c_void_p.from_buffer(handle).value = self._handles.index(card) + 1


def install(monkeypatch, cards, lacks=()):
    """This process now runs on a host with these GPUs, whose driver lacks the functions with these words."""
    monkeypatch.setattr(pynvml, "nvmlLib", Library(cards, lacks))
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    monkeypatch.setattr(nvidia, "find_gpus", cache(nvidia.find_gpus.__wrapped__))
    monkeypatch.setattr(nvidia, "found", nvidia.Host())
    for variable in (nvidia.VISIBLE, nvidia.ORDER):
        monkeypatch.delenv(variable, raising=False)
