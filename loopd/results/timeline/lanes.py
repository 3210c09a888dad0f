"""Builds a timeline's lanes from events. Times are seconds since the run began."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from loopd.contract.words import Wait
from loopd.journal import events as ev
from loopd.journal import upgrade
from loopd.journal.facts import ModelDialled, ProgramPrinted, fact_of
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Role, Stall
from loopd.journal.waits import shown_as
from loopd.results.failures.stalls import stalls_at

LaneName = Role | Literal["attempts"]
LANE_ORDER: tuple[LaneName, ...] = ("attempts", "daemon", "slurm", "probe", "simulator", "model", "child")

MOST_HUNG = 3

_Key = str | tuple[int | None, int] | None
"""A wait's id, a process's slot and pid (slots on two hosts can share a pid), or None for the daemon."""


@dataclass(slots=True)
class LaneSpan:
    kind: Literal["process", "wait", "driving", "stall", "attempt"]
    name: str
    start: float
    end: float
    attempt: int | None = None
    how: str = "open"
    """How it ended: `done`, `gave_up`, `failed`, an outcome, `cut_off` if its ending is not in the log, or `open`."""
    detail: str = ""
    on: Role | None = None
    budget: float | None = None

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def is_idle(self) -> bool:
        """The model server waits for a route whenever it has none, which delays nothing."""
        return self.kind == "wait" and self.name == Wait.ROUTE

    def close(self, time: float, how: str, detail: str = "") -> None:
        self.end, self.how, self.detail = max(time, self.start), how, detail


@dataclass(frozen=True, slots=True)
class Mark:
    kind: Literal["dialled", "output", "warning", "stall", "hang", "foreign", "retired", "set_aside"]
    time: float
    text: str
    attempt: int | None = None


@dataclass(slots=True)
class Lane:
    slot: int | None
    name: LaneName
    spans: list[LaneSpan] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    def between(self, start: float, end: float) -> "Lane":
        spans = [span for span in self.spans if span.start < end and span.end > start]
        return replace(self, spans=spans, marks=[mark for mark in self.marks if start <= mark.time <= end])


def build_lanes(state: RunState, events: Iterable[ev.Event], now: float | None) -> list[Lane]:
    """`state` is the fold of `events`. `now` is None unless the run is live. Spans and marks are in time order."""
    builder = _Builder(state.header.utc)
    for event in events:
        builder.add(event)
    builder.finish(now)
    for attempt in state.attempts.values():
        builder.add_attempt(attempt, now)
    lanes = sorted(builder.lanes.values(), key=_place)
    for lane in lanes:
        lane.spans.sort(key=lambda span: (span.start, -span.end))
        lane.marks.sort(key=lambda mark: mark.time)
    return lanes


def _place(lane: Lane) -> tuple[int, int]:
    return -1 if lane.slot is None else lane.slot, LANE_ORDER.index(lane.name)


class _Builder:
    def __init__(self, origin: float) -> None:
        self.origin = origin
        self.latest = 0.0
        self.lanes: dict[tuple[int | None, LaneName], Lane] = {}
        self._spans: dict[_Key, LaneSpan] = {}
        self._holding_up: defaultdict[int | None, list[LaneSpan]] = defaultdict(list)
        self._first_judged: dict[int | None, float] = {}
        self._stalled_at: dict[tuple[int | None, int], float] = {}
        self._unended: dict[tuple[int | None, Role], list[LaneSpan]] = {}

    def add(self, event: ev.Event) -> None:
        time = event.utc - self.origin
        match event:
            case ev.WaitBegan():
                wait = LaneSpan("wait", event.what, time, time, event.attempt, on=event.on, budget=event.budget)
                self._begin(event.wait, event.slot, event.source, wait)
                if event.source != "model":
                    self._holding_up[event.attempt].append(wait)
            case ev.WaitEnded() if event.wait in self._spans:
                _end_wait(self._spans[event.wait], event, time)
            case ev.ProcessStarted():
                started = LaneSpan("process", event.role, time, time, event.attempt)
                self._begin((event.slot, event.pid), event.slot, event.role, started)
            case ev.ProcessEnded() if process := self._spans.get((event.slot, event.pid)):
                process.close(time, "done" if event.by_daemon or event.status == 0 else "failed", _exit(event))
                process.attempt = event.attempt
                if event.role != "probe":  # Several probes can run at once in one lane.
                    _cut_off(self._unended.pop((event.slot, event.role), []), time)
            case ev.DaemonStarted():
                self.finish(None)
                self._begin(None, None, "daemon", LaneSpan("process", "daemon", time, time))
            case ev.DaemonStopped() if None in self._spans:
                self._spans[None].close(time, "failed" if event.reason == "halted" else "done", event.detail)
                self.latest = max(self.latest, time)
                self.finish(None)
            case ev.AttemptVoided() | ev.AttemptAccepted() | ev.TasksSkipped() | ev.TasksUnskipped():
                return  # These can come days after the daemon's end.
            case _:
                if isinstance(event, ev.DriverJudged):
                    self._first_judged.setdefault(event.attempt, time)
                if isinstance(event, ev.StallSeen):
                    self._stalled_at.setdefault(
                        (event.attempt, event.stall.first_tick), time - event.stall.wall_seconds
                    )
                for name, mark in _marks(event, time):
                    self._lane(event.slot, name).marks.append(mark)
        self.latest = max(self.latest, time)

    def finish(self, now: float | None) -> None:
        """Extend the open spans to `now`. If `now` is None, cut them off at the last time in the log."""
        unended = [span for spans in self._unended.values() for span in spans if span.how == "open"]
        self._unended.clear()
        if now is not None:
            self.latest = max(self.latest, now - self.origin)
        for span in unended:
            span.close(self.latest, "cut_off" if now is None else "open")

    def add_attempt(self, attempt: Attempt, now: float | None) -> None:
        start = attempt.started.utc - self.origin
        whole = LaneSpan("attempt", str(attempt.task), start, start, attempt.id)
        end = attempt.ended.utc - self.origin if attempt.ended else self.latest
        stalls = [self._stall(attempt, stall, start, end) for stall in stalls_at(attempt, now)]
        # The trace of a lost attempt can show a stall that goes on after the log's last line.
        end = max([min(end, self.latest), *(stall.end for stall in stalls)])
        whole.close(end, attempt.outcome or "open", attempt.cause or "")
        self._lane(attempt.started.slot, "attempts").spans.append(whole)
        if drive := self._drive(attempt, whole):
            self._lane(attempt.started.slot, "child").spans.append(drive)
        if stalls:
            self._lane(attempt.started.slot, "child").spans += stalls

    def _stall(self, attempt: Attempt, stall: Stall, earliest: float, latest: float) -> LaneSpan:
        start = max(self._stalled_at.get((attempt.id, stall.first_tick), latest - stall.wall_seconds), earliest)
        span = LaneSpan("stall", stall.kind, start, start, attempt.id)
        how = "done" if stall.over or attempt.ended else "open"
        span.close(min(start + stall.wall_seconds, latest), how, stall.evidence)
        return span

    def _drive(self, attempt: Attempt, whole: LaneSpan) -> LaneSpan | None:
        """Ticks are not in the log, so the drive is the time between the set-up waits and the clean-up waits."""
        waits = self._holding_up[attempt.id]
        setting_up = [wait for wait in waits if shown_as(wait.name).place == "before"]
        loaded = any(wait.name == Wait.LOAD for wait in setting_up) and all(wait.how == "done" for wait in setting_up)
        if not loaded and attempt.id in self._first_judged:  # A `command` executor may report no waits.
            start = self._first_judged[attempt.id]
        elif loaded or (attempt.ended and attempt.ended.ticks):
            start = max((wait.end for wait in setting_up), default=whole.start)
        else:
            return None
        end = min((wait.start for wait in waits if shown_as(wait.name).place == "after"), default=whole.end)
        return LaneSpan("driving", "driving", start, max(start, end), attempt.id, "done" if attempt.ended else "open")

    def _begin(self, key: _Key, slot: int | None, role: Role, span: LaneSpan) -> None:
        self._spans[key] = span
        self._lane(slot, role).spans.append(span)
        self._unended.setdefault((slot, role), []).append(span)

    def _lane(self, slot: int | None, name: LaneName) -> Lane:
        return self.lanes.setdefault((slot, name), Lane(slot, name))


def _end_wait(wait: LaneSpan, event: ev.WaitEnded, time: float) -> None:
    wait.close(time, event.how, event.detail)
    if upgrade.was_cut_off(event):
        wait.how = "gave_up" if wait.budget is not None and wait.seconds >= wait.budget else "cut_off"


def _cut_off(spans: list[LaneSpan], time: float) -> None:
    for span in spans:
        if span.how == "open":
            span.close(time, "cut_off")


def _exit(event: ev.ProcessEnded) -> str:
    if event.by_daemon:
        return "was ended by the daemon"
    if event.status is None:
        return "was lost when its job ended"
    return f"died of signal {-event.status}" if event.status < 0 else f"exited with status {event.status}"


def _marks(event: ev.Event, time: float) -> Iterator[tuple[LaneName, Mark]]:
    match event:
        case ev.Note() if isinstance(fact_of(event), ModelDialled):
            yield "model", Mark("dialled", time, event.text, event.attempt)
        case ev.Note() if isinstance(fact_of(event), ProgramPrinted):
            yield event.source, Mark("output", time, event.text, event.attempt)
        case ev.Note(level="warning"):
            yield event.source, Mark("warning", time, event.text, event.attempt)
        case ev.StallSeen() if not event.stall.over:
            yield "child", Mark("stall", time, f"{event.stall.kind}: {event.stall.evidence}", event.attempt)
        case ev.DriverJudged() if event.driver.verdict == "foreign":
            yield "child", Mark("foreign", time, event.driver.reason, event.attempt)
        case ev.HangSeen():
            yield event.role, Mark("hang", time, _where_it_hung(event), event.attempt)
        case ev.SlotChanged(state="retired"):
            yield "daemon", Mark("retired", time, event.detail)
        case ev.TaskSetAside():
            yield "daemon", Mark("set_aside", time, f"{event.task}: {event.reason}", event.attempt)


def _where_it_hung(event: ev.HangSeen) -> str:
    places = []
    for process in event.processes[:MOST_HUNG]:
        peers = f", connected to {', '.join(process.peers)}" if process.peers else ""
        places.append(f"process {process.pid} was stuck in {process.system_call or process.state}{peers}")
    return "; ".join(places)
