"""A timeline in the Trace Event format, which Perfetto opens: a process for each slot, and a thread for each lane."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from loopd.results.timeline import Timeline
from loopd.results.timeline.lanes import Lane, LaneSpan

TraceEvent = dict[str, Any]


def perfetto_trace(timeline: Timeline) -> dict[str, Any]:
    events: list[TraceEvent] = []
    slots = dict.fromkeys(lane.slot for lane in timeline.lanes)
    for slot in slots:
        name = timeline.run if slot is None else f"slot {slot}"
        events.append({"ph": "M", "name": "process_name", "pid": _pid(slot), "args": {"name": name}})
    threads = count(max(map(_pid, slots), default=0) + 1)
    for lane in timeline.lanes:
        events += _lane_events(lane, threads)
    for finding in timeline.findings:
        instant = {"ph": "i", "s": "p", "pid": _pid(finding.slot), "ts": _microseconds(finding.time)}
        events.append({**instant, "cat": "finding", "name": finding.kind, "args": {"sentence": finding.sentence}})
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _pid(slot: int | None) -> int:
    return 1 if slot is None else slot + 2


def _microseconds(seconds: float) -> int:
    return round(max(seconds, 0) * 1e6)


def _lane_events(lane: Lane, threads: Iterator[int]) -> Iterator[TraceEvent]:
    for index, track in enumerate(_nested_tracks(lane.spans)):
        place = {"pid": _pid(lane.slot), "tid": next(threads)}
        yield {"ph": "M", "name": "thread_name", "args": {"name": lane.name}, **place}
        for span in track:
            start, end = _microseconds(span.start), _microseconds(span.end)
            name = f"{span.name}: waits for the {span.on}" if span.on not in (None, lane.name) else span.name
            facts = {"attempt": span.attempt, "how": span.how, "detail": span.detail, "budget": span.budget}
            yield {"ph": "X", "cat": span.kind, "name": name, "ts": start, "dur": end - start, "args": facts, **place}
        for mark in lane.marks if index == 0 else ():
            instant = {"ph": "i", "s": "t", "ts": _microseconds(mark.time), **place}
            yield {**instant, "cat": "mark", "name": mark.kind, "args": {"text": mark.text}}


def _nested_tracks(spans: list[LaneSpan]) -> list[list[LaneSpan]]:
    """Perfetto drops a slice that overlaps another without lying inside it, so such a slice gets another track."""
    tracks: list[tuple[list[LaneSpan], list[float]]] = [([], [])]
    for span in spans:
        for track, open_ends in tracks:
            while open_ends and open_ends[-1] <= span.start:
                open_ends.pop()
            if not open_ends or span.end <= open_ends[-1]:
                track.append(span)
                open_ends.append(span.end)
                break
        else:
            tracks.append(([span], [span.end]))
    return [track for track, _ in tracks]
