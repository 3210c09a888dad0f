"""The connection between the daemon and another host, for Slurm jobs and for `loopd serve`.

Each side first proves that it has the run's token. After that, a line is a JSON message or, if empty, a heartbeat.
"""

import asyncio
import contextlib
import hmac
import secrets
import socket
import time
from collections.abc import Iterator
from itertools import count
from typing import Annotated, Generic, Literal, Self, TypeVar, cast

from pydantic import Field, TypeAdapter

from loopd.journal.events import Event
from loopd.journal.values import Frozen
from loopd.journal.writer import encode
from loopd.process.waiting import within
from loopd.remote.events import Offset
from loopd.slot.model.rendezvous import HELLO_SECONDS, CallerRefused

PROTOCOL = b"loopd-link-1 "
NONCE_BYTES = 32

_MAX_LINE = 2**24
_HEARTBEAT_SECONDS = 5
_CLOCK_SAMPLES = 8

Address = str | tuple[str, int]
"""A Unix socket's path, or a host and a port."""


class Call(Frozen):
    id: int = Field(default_factory=count().__next__)


class AskTime(Call):
    message: Literal["ask_time"] = "ask_time"


class Answer(Frozen):
    message: Literal["answer"] = "answer"
    id: int
    time: float = 0


class Happened(Frozen):
    message: Literal["happened"] = "happened"
    event: Annotated[Event, Field(discriminator="event")]


class Goodbye(Frozen):
    """From the daemon: the other side is no longer needed, or is refused. From a job: Slurm is ending it."""

    message: Literal["goodbye"] = "goodbye"
    refusal: str = ""


class Broken(ConnectionError):
    """The link cannot be used any more."""


A = TypeVar("A", bound=Answer)


class Link(Generic[A]):
    """`messages` parses what may arrive. The link breaks when nothing has arrived for `silence` seconds."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, messages: TypeAdapter[Frozen], silence: float
    ) -> None:
        self._reader, self._writer = reader, writer
        self._messages = messages
        self._silence = silence
        self._answers: dict[int, asyncio.Future[A]] = {}
        self._heartbeat: asyncio.Task[None] | None = None

    @classmethod
    async def dial(cls, address: Address, token: str, messages: TypeAdapter[Frozen], silence: float) -> Self:
        """Raises CallerRefused if the peer is not a daemon with this token, and another OSError if nothing answers."""
        if isinstance(address, str):
            connecting = asyncio.open_unix_connection(address, limit=_MAX_LINE)
        else:
            connecting = asyncio.open_connection(*address, limit=_MAX_LINE)
        link = cls(*await within(silence, connecting), messages, silence)
        return await link._start(token, we=b"caller", they=b"daemon")

    @classmethod
    async def accept(cls, connection: socket.socket, token: str, messages: TypeAdapter[Frozen], silence: float) -> Self:
        link = cls(*await asyncio.open_connection(sock=connection.dup(), limit=_MAX_LINE), messages, silence)
        return await link._start(token, we=b"daemon", they=b"caller")

    @property
    def is_closed(self) -> bool:
        return self._writer.is_closing()

    def send(self, message: Frozen) -> None:
        """Never raises: `receive` reports a broken link."""
        self._write(encode(message))

    async def receive(self) -> Frozen:
        """The next message that the link does not handle itself. `within` does not count this process's own pauses."""
        while True:
            with _as_broken():
                if (line := await within(self._silence, self._reader.readuntil())) == b"\n":
                    continue
                message = self._messages.validate_json(line)
            if isinstance(message, AskTime):
                self.send(Answer(id=message.id, time=time.time()))
            elif not isinstance(message, Answer):
                return message
            elif (waiting := self._answers.get(message.id)) and not waiting.done():
                waiting.set_result(cast(A, message))

    async def call(self, call: Call) -> A:
        """Another task must be in `receive`. Raises Broken if the link is closed before the answer comes."""
        if self.is_closed:
            raise Broken("the link is closed")
        self._answers[call.id] = asyncio.get_running_loop().create_future()
        self.send(call)
        try:
            return await self._answers[call.id]
        finally:
            del self._answers[call.id]

    async def measure_clock(self) -> Offset:
        """Uses the quickest of several round trips, which has the smallest error."""
        samples = []
        for _ in range(_CLOCK_SAMPLES):
            asked, began = time.time(), time.monotonic()
            answer = await self.call(AskTime())
            half = (time.monotonic() - began) / 2
            samples.append(Offset(answer.time - (asked + half), half))
        return min(samples, key=lambda sample: sample.error)

    def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        self._writer.close()
        for waiting in self._answers.values():
            if not waiting.done():
                waiting.set_exception(Broken("the link is closed"))

    @contextlib.contextmanager
    def closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    async def _start(self, token: str, we: bytes, they: bytes) -> Self:
        with self.closed_on_error(), _as_broken():
            await within(HELLO_SECONDS, self._handshake(token.encode(), we, they))
        self._heartbeat = asyncio.create_task(self._beat())
        return self

    async def _handshake(self, token: bytes, we: bytes, they: bytes) -> None:
        """Each side signs both nonces, so the token is never sent.

        It also signs its role, so a reflected reply fails.
        """
        ours = secrets.token_bytes(NONCE_BYTES)
        self._write(PROTOCOL + ours)
        if await self._reader.readexactly(len(PROTOCOL)) != PROTOCOL:
            raise CallerRefused("it is not this version of loopd")
        theirs = await self._reader.readexactly(NONCE_BYTES)
        self._write(hmac.digest(token, we + theirs + ours, "sha256"))
        expected = hmac.digest(token, they + ours + theirs, "sha256")
        if not hmac.compare_digest(await self._reader.readexactly(len(expected)), expected):
            raise CallerRefused("it does not have the same token")

    def _write(self, data: bytes) -> None:
        if not self.is_closed:
            self._writer.write(data)

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(min(self._silence / 4, _HEARTBEAT_SECONDS))
            self._write(b"\n")


@contextlib.contextmanager
def _as_broken() -> Iterator[None]:
    try:
        yield
    except CallerRefused:
        raise
    except EOFError as error:
        raise Broken("it closed the connection") from error
    except TimeoutError as error:
        raise Broken(f"it stopped responding: {error}") from error
    except (OSError, ValueError, asyncio.LimitOverrunError) as error:
        raise Broken(f"{error!s:.300}") from error
