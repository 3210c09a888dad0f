"""What a simulator takes of this host: its processes, and the GPU on which it really renders.

One in a container, on Windows or started by the user is not loopd's descendant. It is measured, and never signalled.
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
"""A simulator holds at least this of the GPU that it renders on. It takes a few MB of the others."""
GROWTH = 2500 * 10**6
"""If the driver lists no process of it, a GPU must gain this much. Others may take memory at the same time."""
MOST = 12 * 10**9
"""No more of a GPU is taken for a simulator's without proof. UE5 holds about 9 GB."""


class Footprint(NamedTuple):
    pids: Collection[int] = ()
    gpu: str | None = None
    """None if it is on none that NVIDIA's driver lists."""
    unlisted: int = 0
    """Its bytes of that GPU, if the driver lists them under none of its pids."""

    @property
    def is_proven(self) -> bool:
        return bool(self.gpu and not self.unlisted)


def read_all_gpus() -> list[Gpu]:
    """CARLA ignores CUDA_VISIBLE_DEVICES."""
    return nvidia.read_gpus({}).gpus


def measure(endpoint: tuple[str, int], during: list[list[Gpu]], meant: str | None) -> Footprint:
    """Blocks. `during` has readings from just before its launch on. On another machine, it takes nothing here."""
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
    """The pids `others` are known not to be its own. A single reading is of a simulator that was already running."""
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
