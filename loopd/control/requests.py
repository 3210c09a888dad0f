"""The requests that a client can send to a run, and the events that corrections produce."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from loopd.config.options import NO_OPTIONS, RunOptions
from loopd.contract.words import Outcome
from loopd.errors import InputError
from loopd.journal.events import AttemptAccepted, AttemptVoided, ChangesAccepted, Event, TasksSkipped, TasksUnskipped
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Frozen, Task
from loopd.text import count, some


class Stop(Frozen):
    request: Literal["stop"] = "stop"
    now: bool = False
    """Interrupt the routes being driven, and do not wait for them."""


class Drain(Frozen):
    request: Literal["drain"] = "drain"
    slot: int


class Resize(Frozen):
    request: Literal["resize"] = "resize"
    slots: int


class Void(Frozen):
    request: Literal["void"] = "void"
    attempts: list[int]
    reason: str


class Accept(Frozen):
    request: Literal["accept"] = "accept"
    attempts: list[int]
    reason: str


class Skip(Frozen):
    request: Literal["skip"] = "skip"
    tasks: list[Task]
    reason: str


class Unskip(Frozen):
    request: Literal["unskip"] = "unskip"
    tasks: list[Task]


class Extend(Frozen):
    request: Literal["extend"] = "extend"
    config: str
    """An absolute path."""
    shell: dict[str, str] | None = None
    """The environment variables of the shell in which the user ran the command."""
    options: RunOptions = NO_OPTIONS


class AcceptChanges(Frozen):
    request: Literal["accept_changes"] = "accept_changes"
    accepted: list[ChangesAccepted]


Correction = Void | Accept | AcceptChanges | Skip | Unskip
"""Corrections can also be made while no daemon is running."""
Request = Extend | Stop | Drain | Resize | Correction
REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="request")])


class Reply(Frozen):
    done: bool
    text: str


def correct(state: RunState, request: Correction) -> tuple[Sequence[Event], str]:
    """The events for a correction, and the reply for the user. Raises InputError unless all of it can be done."""
    if not isinstance(request, Unskip | AcceptChanges):
        _check_reason(request.reason)
    match request:
        case Void():
            voided = [_ended(state, number).id for number in request.attempts]
            events = [AttemptVoided(attempt=number, by="user", reason=request.reason) for number in voided]
            return events, f"Voided {count(len(events), 'attempt')}."
        case Accept():
            attempts = [_ended(state, number) for number in request.attempts]
            if len({attempt.task for attempt in attempts}) < len(attempts):
                raise InputError(
                    "You selected several attempts of one task, but only one can count. Choose it with --attempt."
                )
            for attempt in attempts:
                _check_acceptable(state, attempt)
            accepted = [AttemptAccepted(attempt=attempt.id, reason=request.reason) for attempt in attempts]
            return accepted, f"Accepted {count(len(accepted), 'attempt')}."
        case AcceptChanges():
            said = (f"Accepted for {each.agent}: {some(each.changed, 8)}." for each in request.accepted)
            return request.accepted, " ".join(said)
        case Skip():
            if not (tasks := [task for task in request.tasks if task in state.tasks and not state.counted(task)]):
                raise InputError("Every selected task has a counted result, and such tasks cannot be skipped.")
            kept = len(request.tasks) - len(tasks)
            left_alone = f" Not skipped: {count(kept, 'task')} with a result." * bool(kept)
            skipped = TasksSkipped(tasks=tasks, reason=request.reason)
            return [skipped], f"Skipped {count(len(tasks), 'task')}. Skipped tasks score 0.{left_alone}"
        case Unskip():
            if not (tasks := list(filter(state.skipped().__contains__, request.tasks))):
                raise InputError("None of the selected tasks is skipped. `loopd report` lists the skipped tasks.")
            return [TasksUnskipped(tasks=tasks)], f"Undid the skip of {count(len(tasks), 'task')}."


def _check_reason(reason: str) -> None:
    if not reason.strip():
        raise InputError("Give a reason with --reason. Every report shows it.")


def _ended(state: RunState, number: int) -> Attempt:
    if (attempt := state.attempt(number)).ended is None:
        raise InputError(f"Attempt {number} is still running. Wait until it ends, or stop the run.")
    return attempt


def _check_acceptable(state: RunState, attempt: Attempt) -> None:
    if attempt.outcome is not Outcome.VOID:
        raise InputError(f"Attempt {attempt.id} is {attempt.outcome}. Only a void attempt can be accepted.")
    if attempt.record is None:
        raise InputError(f"Attempt {attempt.id} has no score to count. Run its task again with `loopd start`.")
    if counted := state.counted(attempt.task):
        raise InputError(
            f"Attempt {counted.id} already counts for {attempt.task}, and a score is never swapped for another."
        )
