"""What a task's earlier attempts had earned, and so how far a rerun can have raised its score."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from loopd.contract.causes import Cause
from loopd.contract.lines import STEP
from loopd.contract.words import Outcome
from loopd.formats.results import MIN_SPEED, Record
from loopd.formats.rules import Rules, load_rules
from loopd.formats.scores import penalty, stated_penalty
from loopd.journal.events import InfractionSeen
from loopd.journal.facts import WorldLaidOut
from loopd.journal.state import Attempt, RunState
from loopd.judge.endings import stated_cause
from loopd.judge.machine_errors import MACHINE_ERRORS


def earlier_drives(state: RunState, attempt: Attempt) -> list[Attempt]:
    """The earlier attempts of the same task that drove. If there are any, this attempt is a rerun."""
    return [other for other in state.tasks[attempt.task] if other.id < attempt.id and other.has_driven]


def floor(state: RunState, counted: Attempt) -> float:
    """The lowest of the counted score and the scores that the task would get with each earlier drive's failures."""
    if counted.record is None:
        return 0
    scores, drives = counted.record.scores, earlier_drives(state, counted)
    kept = [_kept(other, scores.score_route, load_rules(state.header.rules)) for other in drives]
    return max(min([scores.score_composed, *kept]), 0)


def rerun_text(state: RunState, attempt: Attempt) -> str | None:
    """The stamp of a rerun."""
    drives = "; ".join(_describe(other, load_rules(state.header.rules)) for other in earlier_drives(state, attempt))
    return f"rerun after {drives}" if drives else None


def scorable(rules: Rules, seen: Iterable[InfractionSeen]) -> dict[str, list[str]]:
    """The latest message of each logged infraction, by kind. A fork's infractions that the rules lack are left out."""
    messages = defaultdict(list)
    for one in {one.number: one for one in seen}.values():
        with suppress(ValueError):
            penalty(rules, {one.kind: [one.message]})
            if one.kind in rules.record.infractions:
                messages[one.kind].append(one.message)
    return dict(messages)


def _kept(attempt: Attempt, completion: float, rules: Rules) -> float:
    record = _record(attempt)
    factor = stated_penalty(record) if record else penalty(rules, scorable(rules, attempt.infractions))
    if _ended_in_a_stall(attempt) or _ended_in_the_agents_error(attempt) or _voided_by_the_user(attempt):
        completion = min(completion, _completion(attempt, completion))
    return completion * factor


def _record(attempt: Attempt) -> Record | None:
    """An evaluator writes an empty record, with the status "Started", before it drives."""
    return attempt.record if attempt.record and attempt.record.status != "Started" else None


def _completion(attempt: Attempt, unknown: float) -> float:
    if record := _record(attempt):
        return record.scores.score_route
    stalled_at = attempt.last_stall.completion if attempt.last_stall else None
    return unknown if stalled_at is None else stalled_at


def _ended_in_a_stall(attempt: Attempt) -> bool:
    if attempt.record and stated_cause(attempt.record) is Cause.BLOCKED:
        return True
    if not attempt.last_stall or not attempt.ended:
        return False
    stall = attempt.last_stall.stall
    step = next((world.step for world in attempt.stated(WorldLaidOut) if world.step), STEP)
    # The end of an attempt also ends its stall. An interruption logs no ticks, and ends no stall.
    return not stall.over or 0 < attempt.ended.ticks <= stall.first_tick + round(stall.game_seconds / step)


def _ended_in_the_agents_error(attempt: Attempt) -> bool:
    """Machine errors count here too, since an agent could raise one on purpose."""
    if attempt.ended is None:
        return False
    if attempt.ended.outcome is Outcome.VOID:
        return bool(attempt.record and stated_cause(attempt.record) is Cause.AGENT_ERROR)
    return attempt.ended.outcome is Outcome.AGENT_FAULT or attempt.ended.cause in MACHINE_ERRORS


def _voided_by_the_user(attempt: Attempt) -> bool:
    return bool(attempt.voided and attempt.voided.by == "user")


def _describe(attempt: Attempt, rules: Rules) -> str:
    record = _record(attempt)
    infractions = record.infractions if record else scorable(rules, attempt.infractions)
    free = () if rules.penalty.min_speed else (MIN_SPEED,)
    earned = [f"{len(said)} × {kind}" for kind, said in infractions.items() if said and kind not in free]
    score = [f"score {record.scores.score_composed:.1f}"] if record else []
    ending = attempt.cause if attempt.voided or not attempt.ended else attempt.ended.cause
    return f"attempt {attempt.id} ({', '.join([*score, *(earned or ['no infraction logged'])])}), {ending}"
