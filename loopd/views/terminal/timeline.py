"""A timeline in words and figures: the waits, and what went wrong."""

from collections import Counter

from rich.table import Table
from rich.text import Text

from loopd.results.intervals import grouped
from loopd.results.timeline import Timeline
from loopd.results.timeline.findings import Trouble
from loopd.results.timeline.lanes import LaneSpan
from loopd.text import duration, with_detail
from loopd.views.terminal.overview import table
from loopd.views.terminal.words import plain

MOST_OF_A_KIND = 3


def findings_text(findings: list[Trouble]) -> Text:
    lines, seen = [], Counter[str]()
    for finding in findings:
        seen[finding.kind] += 1
        if seen[finding.kind] <= MOST_OF_A_KIND:
            when = (f"+{duration(finding.time)} ", "dim")
            lines.append(Text.assemble(when, (_place(finding), "bold"), plain(finding.sentence)))
    if more := [f"{number - MOST_OF_A_KIND} {kind}" for kind, number in seen.items() if number > MOST_OF_A_KIND]:
        lines.append(plain(f"And more of the same: {', '.join(more)}. `loopd timeline --json` lists all.", "dim"))
    return Text("\n").join(lines) or Text("Nothing went wrong.", "green")


def _place(finding: Trouble) -> str:
    numbers = {"slot": finding.slot, "attempt": finding.attempt}
    parts = [f"{name} {number}" for name, number in numbers.items() if number is not None]
    return f"{', '.join(parts)}: " if parts else ""


def wait_totals(timeline: Timeline) -> Table:
    every = ((lane.name, span) for lane in timeline.lanes for span in lane.spans if span.kind == "wait")
    kinds = grouped(((who, wait.on, wait.name), wait) for who, wait in every if not wait.is_idle and wait.on != who)
    rows = []
    for kind, waits in kinds.items():
        longest, gave_up = max(waits, key=lambda wait: wait.seconds), sum(wait.how == "gave_up" for wait in waits)
        seconds = (sum(wait.seconds for wait in waits), longest.seconds)
        figures = (len(waits), *map(duration, seconds), "none" if longest.budget is None else duration(longest.budget))
        rows.append([*map(plain, (*kind, *figures)), plain(gave_up or "", "bold red")])
    headings = ("Times", "In all", "Longest", "Budget", "Timed out")
    return table(("Who", "Waited for", "Wait", *headings), rows, figures=headings)


def chronicle(timeline: Timeline) -> Table:
    """Every span and mark in time order, which suits one attempt."""
    entries = [(span.start, lane.name, _describe(span, lane.name)) for lane in timeline.lanes for span in lane.spans]
    entries += [(mark.time, lane.name, f"{mark.kind}: {mark.text}") for lane in timeline.lanes for mark in lane.marks]
    entries.sort(key=lambda entry: entry[0])
    rows = ([Text(f"{time:.2f} s"), plain(lane), plain(text)] for time, lane, text in entries)
    return table(("At", "Lane", "What"), rows, figures=("At",))


def _describe(span: LaneSpan, who: str) -> str:
    budget = f" of {duration(span.budget)}" if span.budget is not None else ""
    what = {
        "wait": f"{'is busy' if span.on == who else f'waits for the {span.on}'} ({span.name})",
        "stall": f"the car stands ({span.name})",
        "attempt": f"{span.attempt}: {span.name}",
        "process": "runs",
    }
    ending = "" if span.how == "done" else f", {span.how}"
    return with_detail(f"{what.get(span.kind, span.name)}, {duration(span.seconds)}{budget}{ending}", span.detail)
