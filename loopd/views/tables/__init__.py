"""A table as text, Markdown, LaTeX or CSV. Every format escapes the users' text, and includes the remarks."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal, NamedTuple

import rich.box
import rich.table
from rich.cells import cell_len
from rich.text import Text

from loopd.errors import InputError, did_you_mean
from loopd.results.intervals import Interval, grouped
from loopd.text import duration, printable
from loopd.views.terminal.words import console

_NAMING = (
    "Name",
    "Agent",
    "Condition",
    "Route",
    "Seed",
    "Scenario",
    "Town",
    "Weather",
)  # these columns identify a row, if they are its first columns
ESTIMATE = ("Estimate", "Estimate interval")
_ALSO = {
    "success_rate": "success",
    "comfortness": "smoothness",
    "ds": "driving_score",
    "sr": "success",
    "rc": "completion",
    "estimate_routes": "estimate_tasks",
}


class Tally(NamedTuple):
    times: int
    rate: float


class Mean(NamedTuple):
    value: float
    results: int


class Spread(NamedTuple):
    """A figure, and its standard deviation over the seeds."""

    value: float
    deviation: float


class Span(NamedTuple):
    seconds: float


Shown = str | float | bool | Interval | Tally | Mean | Spread | Span | None


@dataclass(frozen=True)
class Obvious:
    """A cell that adds no information. A column with only such cells is left out, except in CSV."""

    cell: Shown


@dataclass(frozen=True)
class Unfinished:
    """A figure from an unfinished run, or from no drive. Only CSV has it, as it could be mistaken for a result."""

    cell: Shown


Cell = Shown | Obvious | Unfinished
Row = dict[str, Cell]

_NARROWEST = 16  # characters that a wrapped cell keeps, however narrow the terminal
_MOST_NAMED = 4  # a footnote about more rows than this lists the other rows instead, if they are fewer
_ALL_OF_THEM = re.compile(r" \((\d+) of \1\)$")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$!#]")


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    """A table without rows is not shown."""
    caption: str = ""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """The remarks on each row, keyed by the row's first cell."""
    transposed: Literal["never", "on a terminal", "always"] = "never"
    """When the rows are shown as columns. CSV is never transposed."""
    scores: Collection[str] = ()
    """The columns in which a higher value is better."""
    splits: bool = False
    """Whether a narrow terminal shows the table in parts. Each part repeats the columns that identify the rows."""
    legend: tuple[str, str] | None = None
    """A column, and a long one that explains it. A terminal shows each explanation once, below the table."""

    @property
    def names(self) -> list[str]:
        """Each row's first cell, even if its column is not shown."""
        return [str(_bare(next(iter(row.values())))) for row in self.rows]

    def transpose(self) -> "Table":
        first, *rest = self.headers
        rows: list[Row] = [{" ": header} | {str(row[first]): row.get(header) for row in self.rows} for header in rest]
        return replace(self, rows=rows, transposed="never")

    def as_printed(self) -> "Table":
        return self.transpose() if self.transposed == "always" and self.rows else self

    @property
    def headers(self) -> list[str]:
        """The headers of the columns that have at least one value."""
        every = dict.fromkeys(header for row in sorted(self.rows, key=len, reverse=True) for header in row)
        return [header for header in every if any(_says_something(row.get(header)) for row in self.rows)]

    @property
    def footnotes(self) -> list[str]:
        return [self._footnote(names, remarks) for names, remarks in self.shared_remarks.items()]

    def _footnote(self, names: Sequence[str], remarks: Sequence[str]) -> str:
        others, whose = [name for name in self.remarks if name not in names], ", ".join(names)
        if len(names) > 1 and not others:
            whose = "All"
        elif len(names) > max(len(others), _MOST_NAMED):
            whose = f"All but {', '.join(others)}"
        return f"{whose}: {'; '.join(remarks)}."

    @property
    def shared_remarks(self) -> dict[tuple[str, ...], list[str]]:
        """Each remark once, keyed by the rows that it is about. A count such as "(5 of 5)" is removed."""
        every = ((_ALL_OF_THEM.sub("", remark), name) for name, remarks in self.remarks.items() for remark in remarks)
        return grouped((tuple(names), remark) for remark, names in grouped(every).items())

    def best(self, header: str) -> list[bool]:
        """For each row, whether it has the highest figure after rounding. If all are equal, no row is the best."""
        cells = (row.get(header) if header in self.scores else None for row in self.rows)
        figures = [cell.value if isinstance(cell, Spread | Mean) else cell for cell in cells]
        printed = [round(figure, 2) if isinstance(figure, float) else None for figure in figures]
        known = set(filter(lambda figure: figure is not None, printed))
        return [len(known) > 1 and figure == max(known, key=lambda each: each or 0) for figure in printed]

    @property
    def below(self) -> list[str]:
        return [one_line(text) for text in (self.caption, *self.footnotes) if text]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds any number."""
        words = str | bool | None
        return [not all(isinstance(_bare(row.get(header)), words) for row in self.rows) for header in self.headers]

    def cells(self, escape: Callable[[str], str] = str) -> list[list[str]]:
        headers = self.headers
        body = [[shown(row.get(header)) for header in headers] for row in self.rows]
        return [[escape(one_line(text)) for text in line] for line in (headers, *body)]


def _says_something(cell: Cell) -> bool:
    return not isinstance(cell, Obvious | Unfinished | None)


def _bare(cell: Cell) -> Shown:
    return cell.cell if isinstance(cell, Obvious | Unfinished) else cell


def shown(cell: Cell) -> str:
    match cell:
        case None | Unfinished():
            return "-"
        case Obvious(bare):
            return shown(bare)
        case bool():
            return "yes" if cell else "no"
        case Interval(low, high):
            decimals = 1 if high - low >= 1 else 2
            return f"{low:z.{decimals}f} to {high:z.{decimals}f}"
        case Tally(times, rate):
            return f"{times} ({rate:.3f})"
        case Mean(value, results):
            return f"{value:.2f} (of {results})"
        case Spread(value, deviation):
            return f"{value:z.2f} ± {deviation:.2f}"
        case Span(seconds):
            return duration(seconds)
        case float():
            return f"{cell:z.2f}"
        case _:
            return str(cell)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def as_text(table: Table) -> str:
    if table.legend and set(table.legend) <= set(table.headers):
        pairs = dict.fromkeys(tuple(row[header] for header in table.legend) for row in table.rows)
        legend = Table("", [dict(zip(table.legend, pair, strict=True)) for pair in pairs])
        rows = [{header: row[header] for header in row if header != table.legend[1]} for row in table.rows]
        return f"{as_text(replace(table, rows=rows))}\n{as_text(legend)}"
    table = table if table.transposed == "never" else table.transpose()
    screen = console()
    columns = [_Column(numeric, cells) for numeric, *cells in zip(table.numeric, *table.cells(), strict=True)]
    drawn = _in_parts(columns, screen.width) if table.splits else [_drawn(columns)]
    parts: list[Text | rich.table.Table] = [Text(table.title), *drawn, *map(Text, table.below)]
    text = "".join(segment.text for part in parts for segment in screen.render(part))
    return "\n".join(line.rstrip() for line in text.splitlines())


class _Column(NamedTuple):
    numeric: bool
    cells: list[str]
    """The first cell is the header."""

    @property
    def unbroken(self) -> int:
        """The least width at which only the header wraps, and only between its words."""
        return max(map(cell_len, [*self.cells[0].split(), *self.cells[1:]]))


def _in_parts(columns: list[_Column], width: int) -> Iterator[rich.table.Table | Text]:
    naming = list(takewhile(lambda column: column.cells[0] in _NAMING, columns))
    part = naming.copy()
    for column in columns[len(naming) :]:
        if len(part) > len(naming) and sum(each.unbroken + 2 for each in (*part, column)) - 2 > width:
            yield from (_drawn(part, width), Text())
            part = naming.copy()
        part.append(column)
    yield _drawn(part, width)


def _drawn(columns: list[_Column], room: float = math.inf) -> rich.table.Table:
    """If the columns need more than this `room`, only their headers wrap."""
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    is_tight = sum(max(map(cell_len, column.cells)) + 2 for column in columns) - 2 > room
    for column in columns:
        least, width = min(max(map(cell_len, column.cells)), _NARROWEST), column.unbroken if is_tight else None
        justify: Literal["left", "right"] = "right" if column.numeric else "left"
        drawn.add_column(Text(column.cells[0]), justify=justify, overflow="fold", min_width=least, width=width)
    for line in zip(*(column.cells[1:] for column in columns), strict=True):
        drawn.add_row(*map(Text, line))
    return drawn


def as_markdown(table: Table) -> str:
    table = table.as_printed()
    headers, *lines = table.cells(_markdown)
    footnotes = "\n".join(f"- **Note** on {_markdown(one_line(footnote))}" for footnote in table.footnotes)
    rule = ["---:" if numeric else ":---" for numeric in table.numeric]
    body = "\n".join(f"| {' | '.join(line)} |" for line in (headers, rule, *lines))
    return "\n\n".join(filter(None, [f"### {table.title}", body, _markdown(table.caption), footnotes]))


def as_csv(table: Table) -> str:
    """Numbers keep their full precision. A cell that holds several numbers becomes one column for each number."""
    rows = [_csv_row(row, name, table.remarks) for row, name in zip(table.rows, table.names, strict=True)]
    text = io.StringIO()
    headers = dict.fromkeys(header for row in rows for header in row)
    writer = csv.DictWriter(text, headers, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().removesuffix("\n")


def _csv_row(row: Row, name: str, remarks: dict[str, list[str]]) -> dict[str, object]:
    flat: dict[str, object] = {}
    about = {"Remarks": "; ".join(remarks.get(name, []))} if remarks else {}
    for header, cell in {**{header: _bare(cell) for header, cell in row.items()}, **about}.items():
        if isinstance(cell, Spread):  # the figure has the same header with one seed as with several
            flat |= {header: cell.value, f"{header}, sd": cell.deviation}
        elif isinstance(cell, tuple):
            flat |= {f"{header}, {part}": number for part, number in cell._asdict().items()}
        else:
            flat[header] = _no_formula(one_line(cell)) if isinstance(cell, str) else cell
    return flat


def _no_formula(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def with_columns(table: Table, names: Sequence[str]) -> Table:
    """Keep the columns that identify each row, followed by the columns in `names`."""
    every = list(dict.fromkeys(header for row in table.rows for header in row))
    headers = {column_name(header): header for header in every}
    chosen = []
    for name in names:
        word = typed_column(name)
        if word not in headers:
            raise InputError(
                f"There is no column {name!r}.{did_you_mean(word, headers)} Choose from {', '.join(headers)}."
            )
        chosen.append(headers[word])
    leading = [header for header in every[: 3 if "Route" in every or "Name" in every else 2] if header in _NAMING]
    is_partial = any(isinstance(row.get(header), Unfinished) for row in table.rows for header in chosen)
    kept = dict.fromkeys(
        [*leading, *(header for header in ("Race", *ESTIMATE) if is_partial and header in every), *chosen]
    )
    rows = [{header: row.get(header) for header in kept} for row in table.rows]
    plain: list[Row] = [
        {key: cell.cell if isinstance(cell, Obvious) and key in chosen else cell for key, cell in row.items()}
        for row in rows
    ]
    return replace(table, rows=plain)


def typed_column(name: str) -> str:
    """The column that a user means, who may use another common name for it."""
    return _ALSO.get(column_name(name), column_name(name))


def column_name(header: str) -> str:
    """The header "Success %, counted only" is typed as success_counted_only."""
    return "_".join(re.findall(r"[^\W_]+", header.lower()))
