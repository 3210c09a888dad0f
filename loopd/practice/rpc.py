"""One client's connection to the RPC port: msgpack-rpc, and the pacing that keeps a Traffic Manager from hanging."""

import asyncio
import socket
import time
from typing import Any

import msgpack

from loopd.practice.calls import IGNORED, Calls
from loopd.practice.protocol import CallError, Wire
from loopd.practice.simulator import Simulator

REQUEST_LIMIT = 16 * 2**20
MANAGER_GAP = 0.002
MANAGER_PATIENCE = 2.0

_METHODS = {name: getattr(Calls, name) for name in dir(Calls) if not name.startswith("_")}
_VOID = IGNORED | {name for name, method in _METHODS.items() if method.__annotations__["return"] is None}


class ManagerPace:
    """Keeps a tick from returning just as the client's Traffic Manager goes to sleep.

    The manager's thread ends each step with `apply_batch`, asks `get_episode_settings`, and sleeps until the next
    `tick()` wakes it. That wake-up is sent without the lock, so if it comes as the thread falls asleep it is lost, and
    both wait for ever. A real server is too slow to show this. So a tick is answered only after that question, and
    long enough after it for the thread to be asleep.
    """

    def __init__(self) -> None:
        self._is_stepping = False
        self._has_asked = asyncio.Event()
        self._has_asked.set()
        self._asleep_by = 0.0

    def saw(self, method: str) -> None:
        if method == "get_vehicle_light_states":  # which only a manager's step calls
            self._is_stepping = True
        elif method == "apply_batch" and self._is_stepping:
            self._is_stepping = False
            self._has_asked.clear()
        elif method in ("get_episode_settings", "destroy_traffic_manager"):
            self._is_stepping = False  # a new manager's first step is asynchronous, and may send no batch
            self._has_asked.set()
            self._asleep_by = time.monotonic() + MANAGER_GAP

    async def wait(self) -> None:
        if not self._has_asked.is_set():
            giving_up = asyncio.get_running_loop().call_later(MANAGER_PATIENCE, self._has_asked.set)
            await self._has_asked.wait()
            giving_up.cancel()
        while (remaining := self._asleep_by - time.monotonic()) > 0:
            await asyncio.sleep(remaining)


class Connection:
    def __init__(self, simulator: Simulator, writer: asyncio.StreamWriter) -> None:
        self._calls = Calls(simulator)
        self._streams = simulator.streams
        self._writer = writer
        self._pace = ManagerPace()
        self._packer = msgpack.Packer()
        self._ticks: set[asyncio.Task[None]] = set()

    async def serve(self, reader: asyncio.StreamReader) -> None:
        requests = msgpack.Unpacker(max_buffer_size=REQUEST_LIMIT)
        while data := await reader.read(2**16):
            try:
                requests.feed(data)
                for _, number, method, ((no_wait,), *arguments) in requests:
                    self._take(number, method, arguments, no_wait)
            except (msgpack.UnpackException, ValueError, TypeError) as error:
                print(f"Dropped a client that does not speak CARLA's protocol: {error!r}", flush=True)
                return

    def _take(self, number: int, method: str, arguments: list[Wire], no_wait: bool) -> None:
        if method == "tick_cue":  # it may wait, and the client's other threads must be answered meanwhile
            task = asyncio.create_task(self._tick(number))
            self._ticks.add(task)
            task.add_done_callback(self._ticks.discard)
            return
        error, result = self._call(method, arguments)
        if error or not no_wait:
            self._reply(number, error, result)
        elif not self._writer.is_closing():
            # No reply carries the ACK, and the 0.10 client holds its next call back until that comes, 40 ms later.
            self._writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        self._pace.saw(method)

    async def _tick(self, number: int) -> None:
        """The frame goes out before the reply: a client sleeps while it waits for a reply, but spins for a frame."""
        await self._streams.wait_for_expected()
        error, result = self._call("tick_cue", [])
        await self._pace.wait()
        self._reply(number, error, result)

    def _call(self, method: str, arguments: list[Wire]) -> tuple[str | None, Wire]:
        """The error and the result of a reply."""
        if method not in _METHODS and method not in IGNORED:
            return _complain(f"the practice simulator has no call {method!r}"), None
        try:
            value: Any = None if method in IGNORED else _METHODS[method](self._calls, *arguments)
        except CallError as error:
            return None, [[method in _VOID or 0, [str(error)]]]
        except Exception as error:  # one bad call must not end the server, or leave its client waiting
            return _complain(f"{method} failed: {error!r}"), None
        if method == "apply_batch":
            return None, value
        return None, [[False]] if method in _VOID else [[1, value]]

    def _reply(self, number: int, error: str | None, result: Wire) -> None:
        if not self._writer.is_closing():
            self._writer.write(self._packer.pack((1, number, error, result)))


def _complain(text: str) -> str:
    """The client drops the text of this kind of error, so it is printed too."""
    print(f"Error reply: {text}", flush=True)
    return text
