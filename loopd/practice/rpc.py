"""One client's connection to the RPC port, which speaks msgpack-rpc."""

import asyncio
import socket
from typing import Any

import msgpack

from loopd.practice.calls import IGNORED, Calls
from loopd.practice.pace import Pace
from loopd.practice.protocol import CallError, Wire
from loopd.practice.simulator import PracticeSimulator

REQUEST_LIMIT = 16 * 2**20

_METHODS = {name: getattr(Calls, name) for name in dir(Calls) if not name.startswith("_")}
_VOID = IGNORED | {name for name, method in _METHODS.items() if method.__annotations__["return"] is None}


class Connection:
    def __init__(self, simulator: PracticeSimulator, writer: asyncio.StreamWriter) -> None:
        self._calls = Calls(simulator)
        self._simulator = simulator
        self._writer = writer
        self._pace = Pace(writer.get_extra_info("peername"), writer.get_extra_info("sockname"))
        self._packer = msgpack.Packer()
        self._held: set[asyncio.Task[None]] = set()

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
        if method in ("tick_cue", "load_new_episode"):  # these wait, and must not block other calls
            task = asyncio.create_task(self._tick(number) if method == "tick_cue" else self._load(number, arguments))
            self._held.add(task)
            task.add_done_callback(self._held.discard)
            self._acknowledge()
            return
        error, result = self._call(method, arguments)
        if error or not no_wait:
            self._reply(number, error, result)
        else:
            self._acknowledge()
        self._pace.saw(method)

    async def _tick(self, number: int) -> None:
        """Answer a tick. As in CARLA, the reply is sent before the frame.

        The world is stepped before the reply, because a client sleeps while it waits for a reply, but busy-waits for a
        frame.
        """
        await self._simulator.streams.wait_for_expected()
        error, result = self._call("tick_cue", [])
        await self._pace.wait_for_manager()
        self._reply(number, error, result)
        self._simulator.send_frame()

    async def _load(self, number: int, arguments: list[Wire]) -> None:
        """After this reply the 0.9.16 client subscribes again, and a frame that arrives at that moment can crash it."""
        with self._simulator.held():
            error, result = self._call("load_new_episode", arguments)
            await self._pace.wait_for_streams()
            self._reply(number, error, result)

    def _call(self, method: str, arguments: list[Wire]) -> tuple[str | None, Wire]:
        """Make the call, and return the error and the result for its reply."""
        if (method not in _METHODS and method not in IGNORED) or not self._simulator.faults.answers(method):
            return _print_error(f"the practice simulator has no call {method!r}"), None
        try:
            value: Any = None if method in IGNORED else _METHODS[method](self._calls, *arguments)
        except CallError as error:
            return None, [[method in _VOID or 0, [str(error)]]]
        except Exception as error:  # one bad call must not end the server, or leave its client waiting
            return _print_error(f"{method} failed: {error!r}"), None
        if method == "apply_batch":
            return None, value
        return None, [[False]] if method in _VOID else [[1, value]]

    def _acknowledge(self) -> None:
        """Send a TCP ACK at once.

        Without a reply to carry it, the ACK is delayed by 40 ms, and the 0.10 client sends nothing until it arrives.
        """
        if not self._writer.is_closing():
            self._writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _reply(self, number: int, error: str | None, result: Wire) -> None:
        if not self._writer.is_closing():
            self._writer.write(self._packer.pack((1, number, error, result)))


def _print_error(text: str) -> str:
    """Print the error as well as returning it, because the client does not show the text of this kind of error."""
    print(f"Error reply: {text}", flush=True)
    return text
