"""A timeline's lanes as rows of characters, fitted to the width that they are given."""

import math
from dataclasses import dataclass
from itertools import groupby

from rich.columns import Columns
from rich.console import Group
from rich.text import Text

from loopd.results.timeline import Timeline
from loopd.results.timeline.lanes import Lane, LaneSpan
from loopd.views.terminal.words import LOOKS, plain

Cell = tuple[str, str]

_LABEL_WIDTH = 12
_BLANK = (" ", "")
_FILLS = {
    "alive": ("─", "dim"),
    "idle": ("·", "dim"),
    "waiting": ("░", "yellow"),
    "driving": ("█", "green"),
    "standing": ("▄", "yellow"),
}
# If several points fall in one column, the one listed last here is drawn, so that a long run hides no failure.
_POINTS = {
    "dialled": ("◆", "cyan"),
    "stall": ("s", "bold yellow"),
    **{outcome: LOOKS[outcome] for outcome in ("scored", "interrupted", "agent_fault", "infra_fault", "void")},
    "foreign": ("F", "bold red"),
    "failed": ("!", "bold red"),
    "gave_up": ("X", "bold red"),
}
_RANKS = {name: rank for rank, name in enumerate(_POINTS)}
_UNITS = (
    (1, "s", (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60)),
    (60, "min", (2, 5, 10, 20, 30)),
    (3600, "h", (1, 2, 3, 6, 12)),
    (86400, "d", (1, 2, 5, 10, 20, 50, 100, 1000, 10_000)),
)


@dataclass(frozen=True, slots=True)
class _Axis:
    start: float
    seconds: float
    columns: int

    def position(self, time: float) -> float:
        return min(max((time - self.start) / self.seconds, 0), 1) * self.columns

    def column(self, time: float) -> int:
        return min(int(self.position(time)), self.columns - 1)

    def rows(self) -> tuple[Text, Text]:
        """The row of time labels, and the ruler under it."""
        steps = ((size * step, size, unit) for size, unit, multiples in _UNITS for step in multiples)
        wide_enough = (step for step in steps if step[0] / self.seconds * self.columns >= 9)
        step, size, unit = next(wide_enough, (self.seconds, 86400, "d"))
        figures, ruler = "", ["─"] * self.columns
        for index in range(math.ceil(self.start / step), math.floor((self.start + self.seconds) / step) + 1):
            column, label = self.column(index * step), f"{index * step / size:.7g} {unit}"
            ruler[column] = "┬"
            if len(figures) <= column <= self.columns - len(label):
                figures = f"{figures.ljust(column)}{label} "
        return Text(figures.rstrip(), "dim"), Text("".join(ruler), "dim")


def lanes_chart(timeline: Timeline, width: int) -> Group:
    axis = _Axis(timeline.start, max(timeline.end - timeline.start, 0.01), max(width - _LABEL_WIDTH, 8))
    rows, shown = [_row("", row) for row in axis.rows()], set[str]()
    for slot, lanes in groupby(timeline.lanes, key=lambda lane: lane.slot):
        if slot is not None:
            rows.append(Text(f"slot {slot}", "bold"))
        for lane in lanes:
            label = lane.name if slot is None else f"  {lane.name}"
            rows.append(_row(label, Text.assemble(*_cells(lane, axis, shown))))
    return Group(*rows, Text(), _legend(shown))


def _row(label: str, cells: Text) -> Text:
    return Text.assemble(label.ljust(_LABEL_WIDTH), cells, no_wrap=True, overflow="crop")


def _legend(shown: set[str]) -> Columns:
    labels = {"dialled": "connected", "gave_up": "timed out"}
    entries = [(cell, labels.get(name, name)) for name, cell in (_FILLS | _POINTS).items() if name in shown]
    return Columns([Text.assemble(cell, (f" {name}", "dim")) for cell, name in entries], padding=(0, 2))


def _fill(span: LaneSpan) -> str:
    if span.kind == "wait":
        return "idle" if span.is_idle else "waiting"
    return {"driving": "driving", "stall": "standing"}.get(span.kind, "alive")


def _cells(lane: Lane, axis: _Axis, shown: set[str]) -> list[Cell]:
    """Also adds what it draws to `shown`."""
    fills, points = _fills(lane, axis), _points(lane, axis)
    shown.update(fills, points.values())
    cells = [_FILLS.get(fill, _BLANK) for fill in fills]
    taken = set(points)
    for span in lane.spans:
        _write_name(span, axis, cells, taken)
    for column, name in points.items():
        cells[column] = _POINTS[name]
    return cells


def _fills(lane: Lane, axis: _Axis) -> list[str]:
    """For each column, the activity that took most of the column's time."""
    shares = [dict.fromkeys(("waiting", "standing", "driving", "idle", "alive"), 0.0) for _ in range(axis.columns)]
    for span in lane.spans:
        start, end, fill = axis.position(span.start), axis.position(span.end), _fill(span)
        for column in range(int(start), math.ceil(end)):
            shares[column][fill] += min(end, column + 1) - max(start, column)
    return [_main_fill(share) for share in shares]


def _main_fill(share: dict[str, float]) -> str:
    # Spans overlap. A wait or a stall wins over the drive that it interrupts, and "alive" gets what is left.
    if share["waiting"] > 0.5:
        return "waiting"
    if share["standing"] > 0.5:
        return "standing"
    share["alive"] = max(share["alive"] - share["waiting"] - share["driving"] - share["idle"], 0)
    return max(share, key=share.__getitem__) if any(share.values()) else ""


def _points(lane: Lane, axis: _Axis) -> dict[int, str]:
    endings = [(span.how, span.end) for span in lane.spans if span.how in _POINTS and not span.is_idle]
    marks = [(mark.kind, mark.time) for mark in lane.marks if mark.kind in _POINTS]
    inside = [point for point in (*endings, *marks) if axis.start <= point[1] <= axis.start + axis.seconds + 1e-6]
    return {axis.column(time): name for name, time in sorted(inside, key=lambda point: _RANKS[point[0]])}


def _write_name(span: LaneSpan, axis: _Axis, cells: list[Cell], taken: set[int]) -> None:
    """Write an attempt's number or a wait's name into its span, if it fits."""
    first, last = math.ceil(axis.position(span.start)), axis.column(span.end)
    if first >= last or not (span.kind == "attempt" or _fill(span) == "waiting"):
        return
    name = str(span.attempt) if span.kind == "attempt" else plain(span.name).plain
    while first in taken:
        first += 1
    columns = range(first, first + len(name))
    if columns.stop <= last and taken.isdisjoint(columns) and name.isascii():
        taken.update(columns, [columns.stop])
        cells[first : columns.stop] = [(letter, "bold" if span.kind == "attempt" else "yellow") for letter in name]
