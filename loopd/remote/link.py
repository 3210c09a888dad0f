"""The connection between a job and the daemon: JSON lines, once each side has proved that it has the run's token."""

import asyncio
import contextlib
import hmac
import secrets
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from loopd.contract.causes import Failure
from loopd.errors import Problem
from loopd.journal.events import AttemptEnded, Event
from loopd.journal.facts import Fact
from loopd.journal.writer import encode
from loopd.process.waiting import within
from loopd.slot.attempt import Order

MAX_LINE = 2**24
GREETING_SECONDS = 30

_PROTOCOL = b"loopd-job-1 "
_NONCE_BYTES = 32

Side = Literal["daemon", "job"]


class Hello(Fact):
    message: Literal["hello"] = "hello"
    ticket: str
    """Names one submission. A job that the daemon has given up holds a ticket that is no longer taken."""
    node: str
    age: float


class Call(Fact):
    message: Literal["call"] = "call"
    id: int
    method: Literal["time", "prepare", "attempt", "close"]
    slot: int
    order: Order | None = None


class Answer(Fact):
    message: Literal["answer"] = "answer"
    id: int
    time: float = 0
    ended: AttemptEnded | None = None
    fault: Failure | None = None
    refusal: list[Problem] = []


class Happened(Fact):
    message: Literal["happened"] = "happened"
    event: Annotated[Event, Field(discriminator="event")]


class Goodbye(Fact):
    """From a job: Slurm is ending it. From the daemon: the job is no longer needed."""

    message: Literal["farewell"] = "farewell"


Message = Hello | Call | Answer | Happened | Goodbye
_MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="message")])


class Broken(Exception):
    """The link is of no more use."""


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, silence: float) -> None:
        self._reader = reader
        self._writer = writer
        self._silence = silence
        self._beating: asyncio.Task[None] | None = None

    async def greet(self, token: str, we: Side, they: Side) -> None:
        """Each side signs the other's nonce, so the token never travels, and a stranger on the port learns nothing."""

        def proof(side: Side, nonce: bytes) -> bytes:
            return hmac.digest(token.encode(), side.encode() + nonce, "sha256")

        async def exchange() -> None:
            ours = secrets.token_bytes(_NONCE_BYTES)
            self._writer.write(_PROTOCOL + ours)
            if await self._reader.readexactly(len(_PROTOCOL)) != _PROTOCOL:
                raise Broken(f"it is not a {they} of this version of loopd")
            self._writer.write(proof(we, await self._reader.readexactly(_NONCE_BYTES)))
            expected = proof(they, ours)
            if not hmac.compare_digest(await self._reader.readexactly(len(expected)), expected):
                raise Broken("it does not have the run's token")

        async with self._breakable():
            await within(GREETING_SECONDS, exchange())
        self._beating = asyncio.create_task(self._beat())

    def send(self, message: Message) -> None:
        """A broken link shows in `receive`."""
        self._write(encode(message))

    async def receive(self) -> Message:
        async with self._breakable():
            while (line := await within(self._silence, self._reader.readuntil())) == b"\n":
                pass
            return _MESSAGE.validate_json(line)

    def close(self) -> None:
        if self._beating:
            self._beating.cancel()
        self._writer.close()

    def _write(self, line: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(line)

    async def _beat(self) -> None:
        while True:
            self._write(b"\n")
            await asyncio.sleep(self._silence / 4)

    @contextlib.asynccontextmanager
    async def _breakable(self) -> AsyncIterator[None]:
        try:
            yield
        except EOFError as error:
            raise Broken("it hung up") from error
        except TimeoutError as error:
            raise Broken(f"it fell silent: {error}") from error
        except (OSError, ValueError, asyncio.LimitOverrunError) as error:
            raise Broken(f"{error!s:.300}") from error
