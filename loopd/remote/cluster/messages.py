"""What the daemon and a job send each other over the link."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from loopd.contract.causes import Failure
from loopd.journal.values import Frozen
from loopd.remote.link import Answer, AskTime, Call, Goodbye, Happened
from loopd.slot.interface import AttemptRequest, CheckRequest, SlotReply


class JobHello(Frozen):
    message: Literal["hello"] = "hello"
    ticket: str
    """Identifies one submission. The daemon refuses the ticket of a job that it has replaced."""
    node: str
    age: float


class SlotCall(Call):
    message: Literal["call"] = "call"
    slot: int
    what: Literal["shortage", "prepare", "close"] | AttemptRequest | CheckRequest
    plan_file: str = ""
    """The plan's file in the run's folder, if the plan was extended after the daemon started."""


class Interrupt(Frozen):
    message: Literal["interrupt"] = "interrupt"
    slot: int
    why: Failure


class SlotAnswer(Answer):
    reply: SlotReply | str | None = None
    """What the slot's method returned."""


MESSAGES: TypeAdapter[Frozen] = TypeAdapter(
    Annotated[
        JobHello | SlotCall | Interrupt | SlotAnswer | AskTime | Happened | Goodbye, Field(discriminator="message")
    ]
)
