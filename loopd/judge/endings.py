"""How an attempt ended, and whose fault that was. Runners gather the evidence, and only this module decides."""

from dataclasses import replace
from typing import NamedTuple

from loopd.contract.causes import STATUS_REASONS, Cause, Failure
from loopd.contract.words import Outcome, Wait
from loopd.formats.results import Record
from loopd.judge.changes import UNPINNED
from loopd.judge.driver import who_drove
from loopd.judge.evidence import Evidence
from loopd.judge.machine_errors import MACHINE_ERRORS, machine_cause
from loopd.text import some

DROVE_ON = 40
"""An executor may tick a few times while it cleans up. After this many ticks without its model, it is still driving."""


_CLIENT_GAVE_UP = "while waiting for the simulator"
_IMPORT_ERRORS = ("ModuleNotFoundError", "ImportError", "SyntaxError")
_TIMEOUTS = (Cause.AGENT_TIMEOUT, Cause.LOAD_TIMEOUT, Cause.CHILD_HUNG)


class Ending(NamedTuple):
    cause: Cause
    detail: str = ""
    record: Record | None = None
    changed: tuple[str, ...] = ()


def judge(evidence: Evidence, changes: dict[str, str] | None = None) -> Ending:
    """Return what ended the drive, unless there is a reason to void the attempt.

    `changes` describes the inputs of the model that have changed.
    """
    found, record = what_ended(evidence), _trusted_record(evidence)
    if found.cause.outcome is Outcome.INTERRUPTED:
        return Ending(found.cause, found.detail)
    if found.cause.outcome is not Outcome.SCORED and (record is None or record.status == "Started"):
        record = evidence.record_so_far or record
    came_from_the_agent = found.cause.outcome is Outcome.AGENT_FAULT or found.cause in MACHINE_ERRORS
    if record and record.status == "Failed" and came_from_the_agent:
        record = record.model_copy(update={"status": "Failed - Agent crashed"})
    if found.cause.outcome is not Outcome.INFRA_FAULT:
        if changes:
            lasting = tuple(name for name in changes if name != UNPINNED)
            return Ending(Cause.MODEL_CHANGED, some(list(changes.values()), 3), record, lasting)
        found = _reason_to_void(evidence) or found
    return Ending(found.cause, found.detail, record)


def what_ended(evidence: Evidence) -> Failure:
    """Return the record's ending if the rules ended the route, and otherwise the first failure.

    The record decides even if loopd was already stopping the route process.
    """
    record = _trusted_record(evidence)
    if (
        record
        and (stated := stated_cause(record)).outcome is Outcome.SCORED
        and evidence.ticks_without_model < DROVE_ON
    ):
        if record.ended_by:
            return Failure(stated, f"{record.scenario_name} ends its route at {record.ended_by}")
        return Failure(stated, record.status if stated is Cause.FAILED else "")
    return _excused(_explained(_first_failure(evidence, record), evidence), evidence)


def to_restart(evidence: Evidence) -> set[str]:
    """The processes that must be restarted before the next attempt."""
    failures = filter(None, (what_ended(evidence), evidence.cut_short))
    return {process for failure in failures if (process := _restart(failure.cause, evidence))}


def stated_cause(record: Record) -> Cause:
    """The ending that the record's status states. An unknown reason is treated as a fork's own rule."""
    if record.completed:
        return Cause.COMPLETED
    if record.ended_by:
        return Cause.FAILED
    return STATUS_REASONS.get(record.failure, Cause.FAILED) if record.failure else Cause.ROUTE_INTERRUPTED


def _trusted_record(evidence: Evidence) -> Record | None:
    record = evidence.record
    return record if record and (record.completed or not evidence.record_followed_signal) else None


def _first_failure(evidence: Evidence, record: Record | None) -> Failure:
    """The worker's failure, or else the daemon's reason, or else the record's, or else the exit status."""
    if evidence.failure and not (evidence.cut_short and evidence.failure.cause is Cause.CHILD_KILLED):
        return evidence.failure
    if evidence.cut_short:
        return evidence.cut_short
    if record and stated_cause(record).outcome is not Outcome.SCORED:
        return Failure(stated_cause(record), f'the record says "{record.status}"; its reason is in child.out')
    child = evidence.child
    if child and not child.from_outside and _agent_held_the_child(evidence):
        return Failure(Cause.AGENT_CRASHED, f"the route process, with the agent in it, {child}")
    if child and not child.from_outside and child.status:
        return Failure(Cause.CHILD_FAILED, f"the route process {child}")
    if child and not child.from_outside:
        if evidence.unreadable_record:
            return Failure(Cause.NO_RESULT, evidence.unreadable_record)
        return Failure(Cause.UNEXPLAINED, f"loopd does not know why there is no result. The route process {child}")
    return Failure(Cause.CHILD_KILLED, f"the route process {child or 'was stopped'} before the route ended")


def _explained(failure: Failure, evidence: Evidence) -> Failure:
    """A worker sees only a silent or broken connection. The process at its other end may show the real cause."""
    cause, model = failure.cause, evidence.model
    if evidence.outside_own_python and failure.detail.startswith(_IMPORT_ERRORS):
        return replace(failure, cause=Cause.NOT_IN_PROCESS)
    if cause in _TIMEOUTS and evidence.paused:
        return Failure(Cause.STOPPED_OUTSIDE, f"a process was stopped from outside, and {failure.detail}")
    if cause is Cause.CHILD_HUNG and _agent_held_the_child(evidence):
        return replace(failure, cause=Cause.AGENT_TIMEOUT)
    if cause is Cause.LOAD_TIMEOUT:
        hint = (
            "If the agent is only slow, raise timeouts.load; "
            "if its constructor connects to CARLA, set bypass_constructor"
        )
        return replace(failure, detail=f"{failure.detail.rstrip('.')}. {hint}")
    if cause is Cause.AGENT_ERROR and evidence.in_process and _CLIENT_GAVE_UP in failure.detail:
        return _explained(replace(failure, cause=Cause.SIMULATOR_LOST), evidence)
    if cause is Cause.MODEL_LOST and model:
        detail = f"the model {model}{', and the car drove on' if evidence.ticks_without_model >= DROVE_ON else ''}"
        if model.from_outside:
            return Failure(Cause.MODEL_KILLED, detail)
        return Failure(Cause.AGENT_CRASHED if evidence.model_was_asked else Cause.MODEL_EXITED, detail)
    if evidence.simulator_death and (cause is Cause.ROUTE_INTERRUPTED or _restart(cause, evidence) == "simulator"):
        return Failure(Cause.SIMULATOR_DIED, evidence.simulator_death)
    return failure


def _excused(failure: Failure, evidence: Evidence) -> Failure:
    """Do not blame the agent for an error of the machine, or for a failure before it has driven."""
    if failure.cause.outcome is not Outcome.AGENT_FAULT:
        return failure
    # If only the record says that the agent crashed, the reason is in the output of the route process.
    output = evidence.child.last_words if evidence.child and not evidence.failure else ""
    if (cause := machine_cause(failure.detail)) is Cause.NO_TERMINAL:
        return Failure(cause, f"{failure.detail}. A run has no terminal: remove that line, or use `loopd debug`")
    if cause:
        return replace(failure, cause=cause)
    if evidence.killed_child:
        return Failure(Cause.MODEL_KILLED, f"{evidence.killed_child}, and then: {failure.detail}")
    if cause := machine_cause(output):
        return Failure(cause, output)
    if evidence.before_first_tick and not (evidence.record and evidence.record.scores.score_route):
        return replace(failure, cause=Cause.NO_FIRST_CONTROL)
    return failure


def _agent_held_the_child(evidence: Evidence) -> bool:
    return evidence.in_process and evidence.last_wait == Wait.TICK


def _restart(cause: Cause, evidence: Evidence) -> str | None:
    """If the route process hung while it waited for the model, restart the model and not the simulator."""
    return "model" if cause is Cause.CHILD_HUNG and evidence.waited_on == "model" else cause.restart


def _reason_to_void(evidence: Evidence) -> Failure | None:
    driver, skipped = evidence.driver, evidence.scenarios_skipped
    if driver.verdict in (Cause.FOREIGN, Cause.SUSPECT):
        return Failure(Cause(driver.verdict), who_drove(driver) if driver.verdict == "foreign" else driver.reason)
    if evidence.failure and evidence.failure.cause.outcome is Outcome.VOID:
        return evidence.failure
    if evidence.changed_evaluator_files:
        files = some(evidence.changed_evaluator_files, 3)
        return Failure(Cause.EVALUATOR_CHANGED, f"{files} changed during the run. Restore the checkout")
    if skipped:
        return Failure(Cause.SCENARIOS_SKIPPED, "; ".join(f"{name} was not built: {why}" for name, why in skipped))
    return None
