"""What the daemon and `loopd serve` say to each other after the hello: JSON lines, versioned with the wire.

The daemon asks, and `loopd serve` replies to each request in turn. Between the replies it tells what happens.
"""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from loopd.journal.events import HangSeen, Note, WaitBegan, WaitEnded
from loopd.journal.facts import Fact
from loopd.judge.evidence import Exit

SOCKET_NAME = "serve.sock"
MAX_LINE = 2**22


class Introduction(Fact):
    """The first line of `loopd serve`: the agent as its own config has it."""

    event: Literal["introduction"] = "introduction"
    host: str
    file: str
    digest: str
    config: str
    keep: list[str]


class Request(Fact):
    do: Literal["wait", "tell_time", "start", "stop", "record_hang", "leave", "go_away"]
    """These get no reply: `wait`, the welcome; `leave`, as the run is finished; and `go_away`, a refusal."""
    text: str = ""
    """For `start`, the ticket that the new process shows when it dials. For `go_away`, the reason."""


class Reply(Fact):
    event: Literal["reply"] = "reply"
    utc: float


class Paused(Fact):
    event: Literal["paused"] = "paused"
    paused: bool


class Death(Fact):
    event: Literal["death"] = "death"
    exit: Exit


Told = Reply | Paused | Death | WaitBegan | WaitEnded | Note | HangSeen
TOLD: TypeAdapter[Told] = TypeAdapter(Annotated[Told, Field(discriminator="event")])
