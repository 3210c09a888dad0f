"""What a simulator takes of this host: its processes, and the GPU on which it really renders.

One in a container, on Windows or started by the user is not loopd's descendant. It is measured, and never signalled.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import psutil

from loopd.process import nvidia, ports
from loopd.process.nvidia import Gpu
from loopd.slot.simulator import windows

RENDERING = 500 * 10**6
"""A simulator holds at least this of the GPU that it renders on. It takes a few MB of the others."""
MOST = 12 * 10**9
"""No more of a GPU is taken for a simulator's without proof. UE5 holds about 9 GB."""


class Footprint(NamedTuple):
    pids: Collection[int] = ()
    gpu: str | None = None
    """None if it is on none that NVIDIA's driver lists."""
    unlisted: int = 0
    """Its bytes of that GPU, if the driver lists them under none of its pids."""


def read_all_gpus() -> list[Gpu]:
    """CARLA ignores CUDA_VISIBLE_DEVICES."""
    return nvidia.read_gpus({}).gpus


def measure(endpoint: tuple[str, int], before: list[Gpu] | None, meant: str | None) -> Footprint:
    """Blocks. A simulator on another machine takes nothing of this one."""
    host, port = endpoint
    is_here = ports.is_own_address(host)
    if not (is_here or before is not None or windows.has_the_address(host)):
        return Footprint()
    others = [child.pid for child in psutil.Process().children(recursive=True)]
    return footprint(_processes_at(port) if is_here else (), others, before, read_all_gpus(), meant)


def _processes_at(port: int) -> set[int]:
    """Another user's sockets cannot be seen, but the arguments of their processes can."""
    found = {link.pid for link in psutil.net_connections("tcp") if link.laddr and link.laddr.port == port and link.pid}
    argument = re.compile(rf"-(carla-rpc|carla-world|carla|world)-port={port}")
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found.update([process.pid] * any(map(argument.fullmatch, process.cmdline())))
    return found


def footprint(
    pids: Collection[int], others: Collection[int], before: list[Gpu] | None, after: list[Gpu], meant: str | None
) -> Footprint:
    """The pids `others` are known not to be its own. `before` is a reading from before its launch, if there is one."""
    listed = {gpu.reading.name: sum(gpu.held.get(pid, 0) for pid in pids) for gpu in after}
    if (name := _renderer(listed)) is not None:
        return Footprint(pids, name)
    known = {*others, *(pid for gpu in (after if before is None else before) for pid in gpu.held)}
    earlier = _unexplained(before or [], known)
    growth = {name: size - earlier.get(name, 0) for name, size in _unexplained(after, known).items()}
    # Another slot may be launching on another GPU, so growth on the one that was meant comes first.
    name = meant if meant and growth.get(meant, 0) >= RENDERING else _renderer(growth)
    return Footprint(pids, name, min(growth[name], MOST)) if name else Footprint(pids)


def _unexplained(gpus: list[Gpu], known: Collection[int]) -> dict[str, int]:
    return {gpu.reading.name: gpu.reading.used - sum(gpu.held.get(pid, 0) for pid in known) for gpu in gpus}


def _renderer(held: dict[str, int]) -> str | None:
    return max((name for name in held if held[name] >= RENDERING), key=held.__getitem__, default=None)
