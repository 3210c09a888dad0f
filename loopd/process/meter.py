"""Reading a host's memory, GPUs and cores, and the part of them that each group of processes takes."""

import os
import socket
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import psutil

from loopd.journal.values import HOST_MEMORY, HostReading, MemoryReading, ThreadReading
from loopd.process import nvidia
from loopd.process.limits import Limits


class Share(NamedTuple):
    held: dict[str, int]
    """Bytes, by the name of the memory."""
    cores: float


class Meter:
    """The figures for cores are means since the previous reading."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.unread: dict[str, str] = {}
        """The GPUs that the latest reading could not read, as in `nvidia.Readings`."""
        self._environment = environment
        self._limits = Limits()
        self._counters: dict[object, float] = {}
        self._earlier: dict[object, float] = {}
        self._time, self._interval = time.monotonic(), 1.0

    def read(self, groups: Mapping[int, Collection[int]]) -> tuple[HostReading, dict[int, Share]]:
        """Each group is given as pids, and includes their descendants."""
        now = time.monotonic()
        self._time, self._interval = now, now - self._time
        self._earlier, self._counters = self._counters, {}
        gpus, self.unread = nvidia.read_gpus(self._environment)
        children = _children()
        shares = {key: self._share(_family(pids, children), gpus) for key, pids in groups.items()}
        cores, free = self._cores()
        host = HostReading(
            name=socket.gethostname(),
            memory=read_host_memory(),
            gpus=[gpu.reading for gpu in gpus],
            cores=cores,
            free_cores=round(max(free, 0), 2),
            threads=read_threads(groups.values()),
        )
        return host, shares

    def _rate(self, counter: object, value: float) -> float:
        self._counters[counter] = value
        return max(value - self._earlier.get(counter, value), 0) / self._interval

    def _cores(self) -> tuple[float, float]:
        allowed, times = os.sched_getaffinity(0), psutil.cpu_times(percpu=True)
        # A container may list only its own cores, under other numbers.
        ours = [times[core] for core in allowed] if max(allowed) < len(times) else times
        free = self._rate("idle", sum(core.idle + core.iowait for core in ours))
        if (quota := self._limits.cores()) and quota.cores < len(allowed):
            return quota.cores, min(free, quota.cores - self._rate("quota", quota.seconds_used))
        return len(allowed), free

    def _share(self, pids: set[int], gpus: list[nvidia.Gpu]) -> Share:
        resident, cores = 0, 0.0
        for pid in pids:
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                process = psutil.Process(pid)
                memory, times = process.memory_info(), process.cpu_times()
                resident += memory.rss - memory.shared  # Another slot would share the libraries.
                cores += self._rate(pid, times.user + times.system)
        held = {gpu.reading.name: sum(gpu.held.get(pid, 0) for pid in pids) for gpu in gpus}
        return Share(held | {HOST_MEMORY: resident}, cores)


def read_host_memory() -> MemoryReading:
    whole = psutil.virtual_memory()
    limits = [(whole.total, whole.total - whole.available), *Limits().memory()]
    total, free = min(total for total, _ in limits), min(total - used for total, used in limits)
    return MemoryReading(name=HOST_MEMORY, total=total, used=total - free)


def read_threads(groups: Iterable[Collection[int]]) -> ThreadReading | None:
    """None if threads are not limited. Each group is given as pids, and includes their descendants."""
    if (free := Limits().free_threads()) is None:
        return None
    children = _children()
    counts = [sum(map(_threads_of, _family(pids, children))) for pids in groups]
    return ThreadReading(room=free + sum(counts), largest_slot=max(counts, default=0))


def _threads_of(pid: int) -> int:
    with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
        return int(psutil.Process(pid).num_threads())
    return 0


def _children() -> defaultdict[int, list[int]]:
    children = defaultdict(list)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            children[process.ppid()].append(process.pid)
    return children


def _family(pids: Collection[int], children: Mapping[int, list[int]]) -> set[int]:
    return set(pids).union(*(_family(children[pid], children) for pid in pids))
