"""What the daemon and a job send each other over the link."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from loopd.contract.causes import Failure
from loopd.errors import Problem
from loopd.journal.events import AttemptEnded
from loopd.journal.values import Frozen
from loopd.remote.link import Answer, AskTime, Call, Goodbye, Happened
from loopd.slot.attempt import AttemptRequest


class JobHello(Frozen):
    message: Literal["hello"] = "hello"
    ticket: str
    """Identifies one submission. The daemon refuses the ticket of a job that it has replaced."""
    node: str
    age: float


class SlotCall(Call):
    message: Literal["call"] = "call"
    method: Literal["shortage", "prepare", "attempt", "close"]
    slot: int
    order: AttemptRequest | None = None
    plan_file: str = ""
    """Where the plan is, in the run's folder, if it has grown since the daemon started."""


class SlotAnswer(Answer):
    shortage: str | None = None
    ended: AttemptEnded | None = None
    fault: Failure | None = None
    refusal: list[Problem] = []


MESSAGES: TypeAdapter[Frozen] = TypeAdapter(
    Annotated[JobHello | SlotCall | SlotAnswer | AskTime | Happened | Goodbye, Field(discriminator="message")]
)
