"""All that the scheduler knows of a slot, wherever it runs: what it asks, and what it can get back."""

import asyncio
import traceback
from collections.abc import Awaitable
from typing import Literal, Protocol, TypeVar

from loopd.contract.causes import Cause, Failure
from loopd.contract.inputs import KnownInputs
from loopd.errors import Fault, Problem, Refusal
from loopd.journal.facts import Reference
from loopd.journal.values import Frozen, MemoryUse, Task
from loopd.judge.evidence import Evidence
from loopd.judge.machine_errors import failure_of
from loopd.process.event_sink import EventSink
from loopd.text import Word

T = TypeVar("T")

Interruption = asyncio.Future[Failure]
"""Whoever wants an attempt to end early sets the reason. The slot still replies, as the route may have just ended."""


class AttemptRequest(Frozen):
    """All that a slot is told about an attempt."""

    attempt: int
    task: Task
    folder: str
    wall_game: tuple[float, float] | None
    cold: bool = False
    """The agent has failed its reuse check, so the attempt gets a new model server."""
    in_process_because: str | None = None
    """Why the agent cannot be driven in a model server. It then runs in the route child whatever its config says."""
    new_model: bool = False
    """An earlier attempt met an error of the machine's, which a model server's own past may have caused."""
    baseline: KnownInputs = KnownInputs()
    last: bool = False
    """No task is left in the queue."""
    clock_offset: float = 0
    """How far the slot's clock is ahead of the daemon's."""


class CheckRequest(Frozen):
    """For the reuse check that is owed after this attempt."""

    attempt: int
    agent: str
    folder: str
    reference: Reference
    baseline: KnownInputs = KnownInputs()


class Ended(Frozen):
    """The attempt was begun, and is over. The daemon judges it."""

    reply: Literal["ended"] = "ended"
    evidence: Evidence
    phase: Word = ""
    ticks: int = 0
    trace_digest: str | None = None
    place: tuple[float, float] | None = None
    memory: MemoryUse | None = None
    is_warm: bool = False
    """The agent's model server is still as the route left it, and fit for a reuse check."""
    node: str = ""


class Faulted(Frozen):
    """The slot failed, or was cut off, before it could do what was asked."""

    reply: Literal["faulted"] = "faulted"
    failure: Failure
    node: str = ""
    """Under Slurm, where it happened."""


class Refused(Frozen):
    """What the config asks for cannot work on this slot."""

    reply: Literal["refused"] = "refused"
    problems: list[Problem]

    @property
    def failure(self) -> Failure:
        return Failure(Cause.NOT_STARTED, str(Refusal(self.problems)))


SlotReply = Ended | Faulted | Refused


class Slot(Protocol):
    """No method raises."""

    async def shortage(self) -> str | None:
        """Which memory is not free for its next attempt, if any."""

    async def prepare(self) -> Faulted | Refused | None:
        """Get ready for one attempt."""

    def has_time_for(self, seconds: float) -> bool:
        """Whether it can stay for an attempt this long. If not, the next `prepare` sees to that."""

    async def attempt(self, request: AttemptRequest, interruption: Interruption) -> SlotReply: ...

    async def check_reuse(self, request: CheckRequest) -> Faulted | Refused | None:
        """The slot logs the result."""

    async def close(self) -> None: ...


async def as_reply(work: Awaitable[T], events: EventSink) -> T | Faulted | Refused:
    try:
        return await work
    except Refusal as refusal:
        return Refused(problems=refusal.problems)
    except Fault as fault:
        return Faulted(failure=fault.failure)
    except Exception as error:
        if not isinstance(error, OSError):
            events.note("bug", traceback.format_exc(), "warning")
        return Faulted(failure=failure_of(error))
