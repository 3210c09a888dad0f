"""The block of ports that a slot holds, and the address at which its simulator is reached."""

import asyncio
import socket

from loopd.config.simulator import Ports
from loopd.journal.events import PortsLeased
from loopd.journal.values import PortBlock
from loopd.process import ports
from loopd.process.event_sink import EventSink
from loopd.slot.simulator.windows import Network, Windows

MOST_SET_ASIDE = 8


class SlotPorts:
    def __init__(self, settings: Ports, windows: Windows | None, events: EventSink) -> None:
        self.network = Network("127.0.0.1", [])
        self._settings, self._windows, self._events = settings, windows, events
        self._lease: ports.Lease | None = None
        self._set_aside: list[ports.Lease] = []

    @property
    def block(self) -> PortBlock:
        assert self._lease
        return self._lease.ports

    async def hold(self) -> None:
        """Lease a block of ports before a launch. The slot keeps its current block if all of its ports are free."""
        if self._windows:
            self.network = await asyncio.to_thread(self._windows.network)
        if self._lease and all(map(self._is_usable, dict(self.block).values())):
            return
        self.release()
        clashes: list[str] = []
        try:
            self._lease = await asyncio.to_thread(ports.lease, self._settings, clashes.append, self.network.barred)
        finally:
            for clash in clashes:
                self._name_holder(clash)
        self._events.emit(PortsLeased(host=socket.gethostname(), ports=self.block))

    def set_aside(self, clash: str) -> None:
        """Stop using a block that looks free but that the simulator could not bind.

        The block stays leased, so that no other slot takes it.
        """
        self._name_holder(clash)
        lease, self._lease = self._lease, None
        self._set_aside += [lease] if lease else []
        if len(self._set_aside) > MOST_SET_ASIDE:
            self._set_aside.pop(0).release()

    def release(self) -> None:
        lease, self._lease = self._lease, None
        if lease:
            lease.release()

    def close(self) -> None:
        self.release()
        while self._set_aside:
            self._set_aside.pop().release()

    def _is_usable(self, port: int) -> bool:
        return ports.is_free(port) and not any(port in barred for barred in self.network.barred)

    def _name_holder(self, clash: str) -> None:
        self._events.note("ports", f"{clash}, so the slot uses another block of ports", "warning")
