"""What went wrong in a run's lanes, in sentences."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from loopd.contract.words import Outcome, Wait
from loopd.results.timeline.lanes import Lane, LaneName, LaneSpan
from loopd.text import duration, sentence

_FAULTS = (Outcome.AGENT_FAULT, Outcome.INFRA_FAULT, Outcome.VOID)
_MARK_SENTENCES = {
    "retired": "loopd no longer uses the slot: {text}",
    "set_aside": "set aside {text}",
    "hang": "when the {lane} timed out, {text}",
}


@dataclass(frozen=True, slots=True)
class Trouble:
    kind: str
    """An identifier that all findings of the same type share."""
    time: float
    slot: int | None
    attempt: int | None
    sentence: str
    until: float
    """The latest time that the sentence mentions."""


def find_trouble(lanes: list[Lane]) -> list[Trouble]:
    """In time order, and a cause before the outcome that it led to."""
    return sorted(_Finder(lanes).findings(), key=lambda finding: (finding.time, finding.kind in _FAULTS))


def _finding(kind: str, lane: Lane, span: LaneSpan, text: str, until: float | None = None) -> Trouble:
    return Trouble(kind, span.end, lane.slot, span.attempt, sentence(text), until or span.end)


class _Finder:
    def __init__(self, lanes: list[Lane]) -> None:
        self._lanes = {(lane.slot, lane.name): lane for lane in lanes}
        self._outcomes = {span.attempt: span.how for lane in lanes if lane.name == "attempts" for span in lane.spans}

    def findings(self) -> Iterator[Trouble]:
        for lane in self._lanes.values():
            for span in lane.spans:
                if (span.how != "done" or span.kind == "stall") and (finding := self._trouble(lane, span)):
                    yield finding
            for mark in lane.marks:
                if mark.kind in _MARK_SENTENCES:
                    text = sentence(_MARK_SENTENCES[mark.kind].format(lane=lane.name, text=mark.text))
                    yield Trouble(mark.kind, mark.time, lane.slot, mark.attempt, text, mark.time)

    def _trouble(self, lane: Lane, span: LaneSpan) -> Trouble | None:
        # An abort after a scored route did no harm, and nor did a wait that a stop interrupted.
        harmless = self._outcomes.get(span.attempt) in (Outcome.SCORED, Outcome.INTERRUPTED)
        match span.kind, span.how:
            case "attempt", outcome if outcome in _FAULTS:
                return _finding(outcome, lane, span, f"the attempt ({span.name}) ended as {outcome}: {span.detail}")
            case "stall", how:
                stood = f"the car {'has stood' if how == 'open' else 'stood'} for {duration(span.seconds)} of wall time"
                text = sentence(f"{stood} (stall: {span.name}): {span.detail}")
                return Trouble("stall", span.start, lane.slot, span.attempt, text, span.end)
            case "wait", "gave_up":
                return self._given_up(lane, span)
            case "wait", "failed" if not (span.is_idle or harmless):
                what = span.name if span.on == lane.name else f"wait for the {span.on} ({span.name})"
                text = f"the {lane.name}'s {what} failed after {duration(span.seconds)}"
                return _finding(f"{span.name}_failed", lane, span, f"{text}: {span.detail}")
            case "process", "cut_off" if lane.name == "daemon":
                return _finding("daemon_lost", lane, span, "the daemon is lost: the log ends with no closing event")
            case "process", "failed" if lane.name == "daemon":
                return _finding("halt", lane, span, f"the daemon halted the run: {span.detail}")
            case "process", "failed" if lane.name in ("simulator", "model") or not (harmless or lane.name == "probe"):
                return _finding(f"{lane.name}_died", lane, span, f"the {lane.name} {span.detail}")
        return None

    def _given_up(self, lane: Lane, wait: LaneSpan) -> Trouble:
        kind, waited = f"{wait.name}_gave_up", duration(wait.seconds)
        other = self._lane(lane.slot, wait.on or "daemon")
        if wait.name == Wait.CONNECT:
            sequel, until = _late_dial(wait, other, "timeouts.connect" if lane.name == "daemon" else "its timeout")
            return _finding(
                kind, lane, wait, f"the {lane.name} timed out after {waited}, and the model {sequel}", until
            )
        if wait.on == lane.name:
            return _finding(kind, lane, wait, f"the {lane.name}'s {wait.name} timed out after {waited}")
        text = f"the {lane.name} timed out waiting for the {wait.on} after {waited} ({wait.name})"
        if wait.name == Wait.REDIAL and (listening := _next_wait(other, Wait.CONNECT, wait.end)):
            text += f", and the {wait.on} began to wait for it {duration(listening.start - wait.end)} later"
            return _finding(kind, lane, wait, text, listening.start)
        if (busy := _last_begun(other, "wait", wait.end)) and busy.end >= wait.end and busy is not wait:
            doing = "busy" if busy.on == wait.on else f"itself waiting for the {busy.on}"
            text += f", while the {wait.on} was {doing} ({busy.name})"
        return _finding(kind, lane, wait, text)

    def _lane(self, slot: int | None, name: LaneName) -> Lane:
        return self._lanes.get((slot, name)) or Lane(slot, name)


def _late_dial(wait: LaneSpan, model: Lane, setting: str) -> tuple[str, float]:
    """Say whether the model connected after `wait` timed out, and return the time that this mentions."""
    process = _last_begun(model, "process", wait.end)
    if process and process.end < wait.start:
        process = None
    dialling = _last_begun(model, "wait", wait.end)
    if dialling and dialling.name == Wait.REDIAL and dialling.end >= wait.end:
        return (
            f"had been trying to connect for {duration(wait.end - dialling.start)}. "
            "Check the address that it connects to"
        ), wait.end
    dial = _next_dial(model, wait.end)
    if dial < (process.end if process else math.inf):
        is_first_dial = process and _next_dial(model, process.start) == dial
        needed = dial - min(wait.start, process.start if process and is_first_dial else math.inf)
        advice = f"It took {duration(needed)} in all: raise {setting} above that"
        return f"first tried to connect {duration(dial - wait.end)} later. {advice}", dial
    if process is None or process.how == "open":
        return "has not connected", wait.end
    if process.how == "cut_off":
        return "had not connected by the end of the log", wait.end
    return f"never connected: it {process.detail} after {duration(process.seconds)}", process.end


def _next_dial(model: Lane, after: float) -> float:
    redial = _next_wait(model, Wait.REDIAL, after)
    later = model.marks[bisect_left(model.marks, after, key=lambda mark: mark.time) :]
    accepted = next((mark.time for mark in later if mark.kind == "dialled"), math.inf)
    return min(accepted, redial.start if redial else math.inf)


def _next_wait(lane: Lane, name: str, after: float) -> LaneSpan | None:
    later = lane.spans[bisect_left(lane.spans, after, key=lambda span: span.start) :]
    return next((span for span in later if span.kind == "wait" and span.name == name), None)


def _last_begun(lane: Lane, kind: str, before: float) -> LaneSpan | None:
    earlier = lane.spans[: bisect_right(lane.spans, before, key=lambda span: span.start)]
    return next((span for span in reversed(earlier) if span.kind == kind), None)
