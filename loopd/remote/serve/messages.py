"""What the daemon and `loopd serve` send each other over the link."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from loopd.journal.events import Event
from loopd.journal.values import Frozen
from loopd.judge.evidence import Exit
from loopd.remote.link import Answer, AskTime, Call, Goodbye, Happened

SOCKET_NAME = "serve.sock"
SILENCE_SECONDS = 120


class Introduction(Frozen):
    """The first message of `loopd serve`: the agent as its own config has it, and its wait for the daemon."""

    message: Literal["introduction"] = "introduction"
    name: str
    host: str
    file: str
    digest: str
    config: str
    keep: list[str]
    waited: list[Annotated[Event, Field(discriminator="event")]]


class Request(Call):
    message: Literal["request"] = "request"
    do: Literal["start", "stop", "record_hang"]
    ticket: str = ""
    """For `start`: the ticket that the new process presents when it connects."""


class Status(Frozen):
    """The model server process was paused or resumed, or has ended."""

    message: Literal["status"] = "status"
    paused: bool = False
    exit: Exit | None = None


MESSAGES: TypeAdapter[Frozen] = TypeAdapter(
    Annotated[Introduction | Request | Status | Answer | AskTime | Happened | Goodbye, Field(discriminator="message")]
)
