"""The process: two listening ports on loopback, and the clock of an asynchronous world."""

import asyncio
import contextlib
import ctypes
import os
import signal
import socket
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from loopd.errors import InputError
from loopd.practice.dialects import DIALECTS
from loopd.practice.faults import Faults
from loopd.practice.rpc import Connection
from loopd.practice.simulator import FREE_RUNNING_STEP, PracticeSimulator
from loopd.practice.town import Towns

HOST = "127.0.0.1"

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


def serve(port: int, version: str, maps: Path | None, faults: Faults) -> None:
    """Run until SIGTERM or SIGINT."""
    if version not in DIALECTS:
        raise InputError(
            f"--version {version}: the practice simulator supports CARLA {', '.join(DIALECTS)}. Use one of these."
        )
    _keep_freed_memory()
    towns = Towns(maps, with_plain_twins=not DIALECTS[version].ue5)
    simulator = PracticeSimulator(DIALECTS[version], towns, faults, stream_port=port + 1)
    with _listen(port) as rpc, _listen(port + 1) as streaming:
        asyncio.run(Server(simulator).run(rpc, streaming))


def _keep_freed_memory() -> None:
    """Stop glibc from returning each image's arrays to the kernel, which costs a third of a tick in page faults."""
    top_pad, mmap_threshold = -2, -3  # malloc.h
    libc = ctypes.CDLL(None)
    libc.mallopt(top_pad, 2**26)
    libc.mallopt(mmap_threshold, 2**25)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}. "
            "The simulator needs --port and the port after it. Choose another --port."
        ) from error


class Server:
    def __init__(self, simulator: PracticeSimulator) -> None:
        self._simulator = simulator
        self._clients = 0

    async def run(self, rpc: socket.socket, streaming: socket.socket) -> None:
        simulator = self._simulator
        clock = asyncio.create_task(self._run_freely())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, clock.cancel)
        servers = [
            await asyncio.start_server(_until_hang_up(self._serve_client), sock=rpc),
            await asyncio.start_server(_until_hang_up(simulator.streams.serve), sock=streaming),
        ]
        port = rpc.getsockname()[1]
        print(f"Practice simulator (CARLA {simulator.dialect.version} protocol) listening on {HOST}:{port}", flush=True)
        simulator.faults.at_start(simulator)
        with contextlib.suppress(asyncio.CancelledError):
            await clock
        for server in servers:
            server.close()

    async def _run_freely(self) -> None:
        simulator = self._simulator
        while True:
            await asyncio.sleep(FREE_RUNNING_STEP)
            if self._clients and not simulator.settings.synchronous and time.monotonic() >= simulator.resumes_at:
                simulator.tick()

    async def _serve_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        simulator = self._simulator
        self._clients += 1
        try:
            await Connection(simulator, writer).serve(reader)
        finally:
            self._clients -= 1
            if simulator.dialect.ue5 and not self._clients:
                simulator.settings = simulator.settings._replace(synchronous=False)


def _until_hang_up(handler: Handler) -> Handler:
    """Either side may close a connection at any moment. Do not treat that as an error."""

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        endings = ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError
        with contextlib.closing(writer), contextlib.suppress(*endings):
            await handler(reader, writer)

    return handle
