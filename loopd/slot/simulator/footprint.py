"""What a simulator uses on this host: its processes, and the GPU on which it really renders.

A simulator is not loopd's descendant if it runs in a container or on Windows, or if the user started it. loopd measures
its processes, but never sends them a signal.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import psutil

from loopd.process import nvidia, ports
from loopd.process.nvidia import Gpu
from loopd.slot.simulator import windows

RENDERING = 500 * 10**6
"""A simulator holds at least this many bytes on the GPU on which it renders, and only a few MB on the other GPUs."""
GROWTH = 2500 * 10**6
"""If the driver lists none of the simulator's processes, a GPU's memory use must grow by this much to identify it.

The value is high because other programs may take memory at the same time.
"""
MOST = 12 * 10**9
"""The most GPU memory that is attributed to a simulator whose processes are not listed. UE5 holds about 9 GB."""


class Footprint(NamedTuple):
    pids: Collection[int] = ()
    gpu: str | None = None
    """None if the simulator is on no GPU that NVIDIA's driver lists."""
    unlisted: int = 0
    """The simulator's bytes on that GPU, if the driver does not list them under any of its pids."""

    @property
    def is_proven(self) -> bool:
        return bool(self.gpu and not self.unlisted)


def read_all_gpus() -> list[Gpu]:
    """Read every GPU, because CARLA ignores CUDA_VISIBLE_DEVICES."""
    return nvidia.read_gpus({}).gpus


def measure(endpoint: tuple[str, int], during: list[list[Gpu]], meant: str | None) -> Footprint:
    """Measure a simulator. This call blocks. A simulator on another machine has an empty footprint.

    `during` holds the GPU readings from just before the launch until now.
    """
    host, port = endpoint
    is_here = ports.is_own_address(host)
    if not (is_here or during or windows.has_the_address(host)):
        return Footprint()
    others = [child.pid for child in psutil.Process().children(recursive=True)]
    return footprint(_processes_at(port) if is_here else (), others, [*during, read_all_gpus()], meant)


def _processes_at(port: int) -> set[int]:
    """Another user's sockets cannot be seen, but the arguments of their processes can."""
    found = {link.pid for link in psutil.net_connections("tcp") if link.laddr and link.laddr.port == port and link.pid}
    argument = re.compile(rf"-(carla-rpc|carla-world|carla|world)-port={port}")
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found.update([process.pid] * any(map(argument.fullmatch, process.cmdline())))
    return found


def footprint(
    pids: Collection[int], others: Collection[int], readings: list[list[Gpu]], meant: str | None
) -> Footprint:
    """Find the simulator's GPU from the readings. `others` are pids that are known not to belong to the simulator.

    A single reading means that the simulator was already running.
    """
    listed = {gpu.reading.name: sum(gpu.held.get(pid, 0) for pid in pids) for gpu in readings[-1]}
    if name := _largest(listed, RENDERING):
        return Footprint(pids, name)
    known = {*others, *(pid for gpu in readings[0] for pid in gpu.held)}
    unexplained = [_unexplained(gpus, known) for gpus in readings]
    gains = unexplained[-1]
    if readings[1:]:  # Only rises count, since another slot may free its memory meanwhile.
        histories = {name: [one[name] for one in unexplained if name in one] for name in gains}
        gains = {name: min(size, _rise(histories[name])) for name, size in gains.items()}
    name = meant if meant and gains.get(meant, 0) >= GROWTH else _largest(gains, GROWTH)
    return Footprint(pids, name, min(gains[name], MOST)) if name else Footprint(pids)


def _unexplained(gpus: list[Gpu], known: Collection[int]) -> dict[str, int]:
    return {gpu.reading.name: gpu.reading.used - sum(gpu.held.get(pid, 0) for pid in known) for gpu in gpus}


def _rise(sizes: list[int]) -> int:
    return sum(max(later - earlier, 0) for earlier, later in pairwise(sizes))


def _largest(sizes: dict[str, int], least: int) -> str | None:
    return max((name for name in sizes if sizes[name] >= least), key=sizes.__getitem__, default=None)
