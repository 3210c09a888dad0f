"""The interface between the scheduler and a slot, local or remote: the requests, and the possible replies."""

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
"""To end an attempt early, set the reason as the result. The slot still replies, as the route may have just ended."""


class AttemptRequest(Frozen):
    """All that a slot is told about an attempt."""

    attempt: int
    task: Task
    folder: str
    wall_game: tuple[float, float] | None
    cold: bool = False
    """The agent has failed its reuse check, so the attempt gets a new model server."""
    in_process_because: str | None = None
    """Why the agent cannot run in a model server. If set, it runs in the route process, whatever its config says."""
    new_model: bool = False
    """Start a new model server.

    An earlier attempt had a machine error, which the state of an old model server may have caused.
    """
    baseline: KnownInputs = KnownInputs()
    last: bool = False
    """No task is left in the queue."""
    clock_offset: float = 0
    """How far the slot's clock is ahead of the daemon's."""


class CheckRequest(Frozen):
    """A request for the reuse check that is due after this attempt."""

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
    """The agent's model server is unchanged since the route ended, and can be used for a reuse check."""
    node: str = ""


class Faulted(Frozen):
    """The slot failed, or was cut off, before it could do what was asked."""

    reply: Literal["faulted"] = "faulted"
    failure: Failure
    node: str = ""
    """Under Slurm, the node on which the failure happened."""


class Refused(Frozen):
    """What the config asks for cannot work on this slot."""

    reply: Literal["refused"] = "refused"
    problems: list[Problem]

    @property
    def failure(self) -> Failure:
        return Failure(Cause.NOT_STARTED, str(Refusal(self.problems)))


SlotReply = Ended | Faulted | Refused


class Slot(Protocol):
    """A slot, as the scheduler uses it. No method raises an exception."""

    async def shortage(self) -> str | None:
        """Return which memory is lacking for the slot's next attempt, or None if enough is free."""

    async def prepare(self) -> Faulted | Refused | None:
        """Get ready for one attempt."""

    def has_time_for(self, seconds: float) -> bool:
        """Whether the slot will exist long enough for an attempt of this length.

        If not, the next `prepare` renews it.
        """

    async def attempt(self, request: AttemptRequest, interruption: Interruption) -> SlotReply: ...

    async def check_reuse(self, request: CheckRequest) -> Faulted | Refused | None:
        """Run the reuse check. The slot logs the result."""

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
