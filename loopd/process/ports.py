"""The port registry: a slot leases all its ports as one block."""

import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

from loopd.config.simulator import Ports
from loopd.contract.causes import Cause
from loopd.errors import Fault
from loopd.journal.values import PortBlock

BLOCK = len(PortBlock.model_fields)


@dataclass(frozen=True)
class Lease:
    ports: PortBlock
    _claim: socket.socket

    def release(self) -> None:
        self._claim.close()


def ephemeral_range() -> range:
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    return range(low, high + 1)


def blocks(settings: Ports, barred_too: Iterable[range] = ()) -> list[range]:
    """Blocks start at multiples of their size, so that the blocks of daemons with different settings are aligned."""
    barred = {port for ports in (*settings.reserved_ranges, *barred_too, ephemeral_range()) for port in ports[:65536]}
    starts = range(settings.first + -settings.first % BLOCK, settings.last - BLOCK + 2, BLOCK)
    return [block for start in starts if barred.isdisjoint(block := range(start, start + BLOCK))]


def lease(settings: Ports, passed_over: Callable[[str], None], barred_too: Iterable[range] = ()) -> Lease:
    """Lease the first free block. `passed_over` is told of each block skipped because another program uses it."""
    for block in blocks(settings, barred_too):
        claim = socket.socket(socket.AF_UNIX)
        if claims(claim, f"ports-{block.start}"):
            if (clash := first_clash(block)) is None:
                return Lease(PortBlock(**dict(zip(PortBlock.model_fields, block, strict=True))), claim)
            passed_over(clash)
        claim.close()
    raise Fault(
        Cause.NO_PORTS,
        f"no block of {BLOCK} ports is free from {settings.first} to {settings.last}, outside the reserved and "
        "ephemeral ranges. Widen ports.first and ports.last",
    )


def is_leased(first_port: int) -> bool:
    """Whether any loopd on this host holds the block."""
    with socket.socket(socket.AF_UNIX) as claim:
        return not claims(claim, f"ports-{first_port}")


def claims(claim: socket.socket, name: str) -> bool:
    """Try to take a lock.

    The lock is the abstract name of a Unix socket. Like a port, it is per network namespace, and is freed when its
    owner dies.
    """
    return _binds(claim, f"\0loopd-{name}")


def first_clash(ports: Iterable[int]) -> str | None:
    """Says which of the ports is taken, and by whom."""
    return next((f"port {port} is held by {_holder(port)}" for port in ports if not is_free(port)), None)


def is_free(port: int) -> bool:
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # This socket never listens. Like CARLA, it binds the wildcard address, which clashes with any interface.
        return _binds(trial, ("", port))


def accepts(host: str, port: int) -> bool:
    """Whether the port accepts connections. Blocks for up to a second."""
    with socket.socket() as trial:
        trial.settimeout(1)
        return not trial.connect_ex((host, port))


def is_own_address(host: str) -> bool:
    with socket.socket() as trial:
        return _binds(trial, (host, 0))


def _binds(trial: socket.socket, address: str | tuple[str, int]) -> bool:
    try:
        trial.bind(address)
    except OSError:
        return False
    return True


def _holder(port: int) -> str:
    for link in psutil.net_connections("tcp"):
        if link.laddr and link.laddr.port == port and link.pid:
            try:
                return f"pid {link.pid} ({psutil.Process(link.pid).name()})"
            except psutil.NoSuchProcess:
                return f"pid {link.pid}, which has just ended"
    return "a process that this user cannot see"
