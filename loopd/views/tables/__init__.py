"""A table as text, Markdown, LaTeX or CSV. In each, what users wrote stays text, and remarks stay with the figures."""

import csv
import io
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import rich.box
import rich.table
from rich.cells import cell_len
from rich.text import Text

from loopd.errors import InputError, did_you_mean
from loopd.results.intervals import Interval
from loopd.text import duration, printable
from loopd.views.terminal.words import console

_NAMING = ("Agent", "Route", "Seed", "Scenario", "Town", "Weather")  # these say what a row is, while they lead it
_ALSO = {"success_rate": "success", "ds": "driving_score", "sr": "success", "rc": "completion"}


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


Cell = str | float | bool | Interval | Tally | Mean | Spread | Span | None
Row = dict[str, Cell]

_NARROWEST = 16  # characters that a wrapped cell keeps, however narrow the terminal
_WIDEST_HEADER, _WIDEST_IN_PRINT = 11, 45  # characters on a line of a LaTeX cell
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$!#]")
_LIGATURE = re.compile(r"-(?=-)|[!?`](?=`)")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # otherwise LaTeX reads them as options of \\
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "÷": r"$\div$",
        "×": r"$\times$",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    """A table without any is not shown."""
    caption: str = ""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """By the first cell of the row that they are about."""
    transposed: Literal["never", "on a terminal", "always"] = "never"
    """When each row is turned into a column. In CSV it never is."""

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
        return [header for header in every if any(row.get(header) is not None for row in self.rows)]

    @property
    def footnotes(self) -> list[str]:
        return [f"{name}: {'; '.join(remarks)}." for name, remarks in self.remarks.items() if remarks]

    @property
    def below(self) -> list[str]:
        return [one_line(text) for text in (self.caption, *self.footnotes) if text]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds any number."""
        words = str | bool | None
        return [not all(isinstance(row.get(header), words) for row in self.rows) for header in self.headers]

    def cells(self, escape: Callable[[str], str] = str) -> list[list[str]]:
        headers = self.headers
        body = [[shown(row.get(header)) for header in headers] for row in self.rows]
        return [[escape(one_line(text)) for text in line] for line in (headers, *body)]


def shown(cell: Cell) -> str:
    match cell:
        case None:
            return "-"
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
    table = table if table.transposed == "never" else table.transpose()
    headers, *lines = table.cells()
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for numeric, *cells in zip(table.numeric, headers, *lines, strict=True):
        least = min(max(map(cell_len, cells)), _NARROWEST)
        drawn.add_column(Text(cells[0]), justify="right" if numeric else "left", overflow="fold", min_width=least)
    for line in lines:
        drawn.add_row(*map(Text, line))
    screen = console()
    parts: list[Text | rich.table.Table] = [Text(table.title), drawn, *map(Text, table.below)]
    text = "".join(segment.text for part in parts for segment in screen.render(part))
    return "\n".join(line.rstrip() for line in text.splitlines())


def as_markdown(table: Table) -> str:
    table = table.as_printed()
    headers, *lines = table.cells(_markdown)
    footnotes = "\n".join(f"- **Note** on {_markdown(one_line(footnote))}" for footnote in table.footnotes)
    rule = ["---:" if numeric else ":---" for numeric in table.numeric]
    body = "\n".join(f"| {' | '.join(line)} |" for line in (headers, rule, *lines))
    return "\n\n".join(filter(None, [f"### {table.title}", body, _markdown(table.caption), footnotes]))


def as_latex(table: Table) -> str:
    """A box no wider than the line, for booktabs and graphicx. The remarks are inside, so they are pasted with it."""
    table = table.as_printed()
    headers, *lines = table.cells(_latex)
    head = " & ".join(_stacked(header, _WIDEST_HEADER, "b", "c") for header in headers) + r" \\"
    body = [" & ".join(_stacked(cell, _WIDEST_IN_PRINT, "t", "l") for cell in line) + r" \\" for line in lines]
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    return "\n".join(
        [
            f"% {table.title}. Needs \\usepackage{{booktabs,graphicx}}.",
            r"\noindent\begin{minipage}{\linewidth}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}\par\smallskip\footnotesize",
            *(rf"{_latex(text)}\par" for text in table.below),
            r"\end{minipage}",
        ]
    )


def _stacked(text: str, width: int, anchor: str, alignment: str) -> str:
    first, *rest = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]
    lines = r"\\".join([first, *rest])
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{lines}\end{{tabular}}" if rest else first


def as_csv(table: Table) -> str:
    """Numbers keep their precision, and a cell of several numbers is a column for each."""
    rows = [_csv_row(row, table.remarks) for row in table.rows]
    text = io.StringIO()
    headers = dict.fromkeys(header for row in rows for header in row)
    writer = csv.DictWriter(text, headers, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().removesuffix("\n")


def _csv_row(row: Row, remarks: dict[str, list[str]]) -> dict[str, object]:
    flat: dict[str, object] = {}
    about = {"Remarks": "; ".join(remarks.get(str(next(iter(row.values()))), []))} if remarks else {}
    for header, cell in (row | about).items():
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


def _latex(text: str) -> str:
    return _LIGATURE.sub(r"\g<0>{}", text.translate(_LATEX))


def with_columns(table: Table, names: Sequence[str]) -> Table:
    """The columns that say what each row is, and then those named."""
    every = list(dict.fromkeys(header for row in table.rows for header in row))
    headers = {_name(header): header for header in every}
    chosen = []
    for name in names:
        word = _ALSO.get(_name(name), _name(name))
        if word not in headers:
            raise InputError(
                f"There is no column {name!r}.{did_you_mean(word, headers)} Choose from {', '.join(headers)}."
            )
        chosen.append(headers[word])
    leading = [header for header in every[: 3 if "Route" in every else 2] if header in _NAMING]
    kept = dict.fromkeys([*leading, *chosen])
    return replace(table, rows=[{header: row.get(header) for header in kept} for row in table.rows])


def _name(header: str) -> str:
    """The header "Success %, counted only" is typed as success_counted_only."""
    return "_".join(re.findall(r"[^\W_]+", header.lower()))
