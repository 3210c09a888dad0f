"""A run's timeline, and the part of it that concerns one attempt."""

from collections.abc import Iterable

from loopd.journal.events import Event
from loopd.journal.state import RunState
from loopd.results.output import Output
from loopd.results.timeline.findings import Trouble, find_trouble
from loopd.results.timeline.lanes import Lane, build_lanes


class Timeline(Output):
    run: str
    began: float
    """In seconds since 1970. Every other time counts from here."""
    start: float
    end: float
    lanes: list[Lane]
    findings: list[Trouble]

    def of_attempt(self, number: int) -> "Timeline":
        """The timeline of the attempt's slot while it ran, extended to any later time that a finding mentions."""
        own = [(lane, span) for lane in self.lanes for span in lane.spans if span.attempt == number]
        slot, whole = next((lane.slot, span) for lane, span in own if span.kind == "attempt")
        findings = [
            finding
            for finding in self.findings
            if finding.attempt == number
            or (finding.attempt is None and finding.slot in (slot, None) and whole.start <= finding.time <= whole.end)
        ]
        start, end = whole.start, max([whole.end, *(finding.until for finding in findings)])
        lanes = [lane.between(start, end) for lane in self.lanes if lane.slot == slot]
        lanes = [lane for lane in lanes if lane.spans or lane.marks]
        return Timeline(run=self.run, began=self.began, start=start, end=end, lanes=lanes, findings=findings)


def build_timeline(state: RunState, events: Iterable[Event], now: float | None = None) -> Timeline:
    """`state` is the fold of `events`. `now` is None unless the run is live."""
    lanes = build_lanes(state, events, now)
    times = [span.end for lane in lanes for span in lane.spans] + [mark.time for lane in lanes for mark in lane.marks]
    header, end = state.header, max(times, default=0)
    return Timeline(run=header.name, began=header.utc, start=0, end=end, lanes=lanes, findings=find_trouble(lanes))
