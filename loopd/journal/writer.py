"""Appending to a run's log and traces, without holding up the daemon."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import aiofiles

from loopd.errors import InputError
from loopd.journal import lock
from loopd.journal.values import Frozen


def encode(line: Frozen) -> bytes:
    return line.model_dump_json().encode() + b"\n"


def lock_log(log: Path, *, new: bool = False) -> int:
    """Open a log as its only writer. The lock lasts until the descriptor is closed, or its process dies."""
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(log, os.O_RDWR | os.O_APPEND | os.O_CREAT | (os.O_EXCL if new else 0), 0o666)
    except OSError as error:
        if new and os.path.lexists(log):
            raise
        raise InputError(f"{log}: cannot write the log: {error.strerror}. Choose a folder with --logs.") from error
    try:
        lock.take(log, descriptor)
    except InputError:
        os.close(descriptor)
        raise
    return descriptor


class Appender:
    """Accepts lines without blocking, and writes them in order in the background. Use it with `async with`."""

    def __init__(self, descriptor: int, *, durable: bool) -> None:
        """A durable file is synced after each write. Otherwise lines are collected briefly, and written together."""
        self.failure: OSError | None = None
        """Why the last write failed, if it did. The next `flush` tries again."""
        self._descriptor = descriptor
        self._durable = durable
        self._pending = bytearray()
        self._wanted = asyncio.Event()
        self._writing = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1)  # A thread of its own, so that no other work can delay a write.

    async def __aenter__(self) -> Self:
        size = os.fstat(self._descriptor).st_size
        if size and os.pread(self._descriptor, 1, size - 1) != b"\n":
            self._pending += b"\n"  # End an incomplete last line, so that it does not damage the next one.
        self._file = await aiofiles.open(self._descriptor, "ab", buffering=0, executor=self._thread)
        self._task = asyncio.create_task(self._keep_writing())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await self.flush()
        await self._file.close()
        self._thread.shutdown()

    def append(self, line: bytes) -> None:
        self._pending += line
        self._wanted.set()

    async def flush(self) -> None:
        """Write the pending lines. If that fails, as on a full disk, they stay pending and `failure` says why."""
        await asyncio.shield(self._write())

    async def _write(self) -> None:
        async with self._writing:
            try:
                while self._pending:
                    written = await self._file.write(bytes(self._pending))
                    del self._pending[:written]
                if self._durable:
                    await asyncio.get_running_loop().run_in_executor(self._thread, os.fdatasync, self._descriptor)
            except OSError as error:
                self.failure = error
            else:
                self.failure = None

    async def _keep_writing(self) -> None:
        while await self._wanted.wait():
            await asyncio.sleep(0 if self._durable else 0.2)
            self._wanted.clear()
            await self.flush()
