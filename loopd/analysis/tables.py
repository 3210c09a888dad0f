"""A table as text, Markdown, LaTeX or CSV. In each, what users wrote stays text, and remarks stay with the figures."""

import csv
import io
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tabulate import tabulate

from loopd.analysis.intervals import Interval
from loopd.text import printable

Cell = str | float | bool | Interval | None
Row = dict[str, Cell]

_WIDEST = 64  # characters in a cell on a terminal
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$!#]")
_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # or they would be the options of the \\ before them
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "÷": r"$\div$",
        "×": r"$\times$",
    }
)


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[Row]
    caption: str = ""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """By the first cell of the row that they are about."""
    upright: bool = False
    """On a terminal, turn each row into a column."""

    @property
    def headers(self) -> list[str]:
        return list(dict.fromkeys(header for row in self.rows for header in row))

    @property
    def footnotes(self) -> list[str]:
        return [f"{name}: {'; '.join(remarks)}." for name, remarks in self.remarks.items() if remarks]

    @property
    def numeric(self) -> list[bool]:
        """For each column."""
        return [not any(isinstance(row.get(header), str | bool) for row in self.rows) for header in self.headers]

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
            return f"{low:.1f} to {high:.1f}"
        case float():
            return f"{cell:.2f}"
        case _:
            return str(cell)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def as_text(table: Table) -> str:
    if table.upright and table.rows:
        headers, *lines = map(list, zip(*table.cells(), strict=True))
        body = _laid_out([table.title, *headers[1:]], lines, ["left", *["right"] * len(table.rows)], "simple")
    else:
        headers, *lines = table.cells()
        body = f"{table.title}\n{_laid_out(headers, lines, _alignments(table), 'simple')}"
    return "\n".join([body, *map(one_line, filter(None, [table.caption, *table.footnotes]))])


def as_markdown(table: Table) -> str:
    headers, *lines = table.cells(_markdown)
    footnotes = "\n".join(f"- **Note** on {_markdown(one_line(footnote))}" for footnote in table.footnotes)
    body = _laid_out(headers, lines, _alignments(table), "pipe")
    return "\n\n".join(filter(None, [f"### {table.title}", body, _markdown(table.caption), footnotes]))


def as_latex(table: Table) -> str:
    """A `tabular` for the booktabs package. The remarks are inside it, so that they are pasted with it."""
    words, *cells = table.cells(_latex)
    stacked = [r"\shortstack{" + r"\\".join(textwrap.wrap(each, 12, break_long_words=False)) + "}" for each in words]
    headers, *lines = (" & ".join(line) + r" \\" for line in (stacked, *cells))
    span = rf"\multicolumn{{{len(table.headers)}}}{{p{{0.9\linewidth}}}}"
    below = filter(None, [table.caption, *table.footnotes])
    footnotes = [rf"{span}{{\footnotesize {_latex(one_line(text))}}} \\" for text in below]
    columns = "".join(alignment[0] for alignment in _alignments(table))
    body = [r"\toprule", headers, r"\midrule", *lines, r"\bottomrule", *footnotes]
    return "\n".join([f"% {table.title}", rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}"])


def as_csv(table: Table) -> str:
    """Numbers keep their precision, and an interval is two columns."""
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
        if isinstance(cell, Interval):
            flat |= {f"{header}, low": cell.low, f"{header}, high": cell.high}
        else:
            flat[header] = _no_formula(one_line(cell)) if isinstance(cell, str) else cell
    return flat


def _no_formula(text: str) -> str:
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def _latex(text: str) -> str:
    return text.translate(_LATEX)


def _alignments(table: Table) -> list[str]:
    return ["right" if numeric else "left" for numeric in table.numeric]


def _laid_out(headers: list[str], lines: Sequence[list[str]], alignments: list[str], style: str) -> str:
    if style == "simple":
        lines = [[textwrap.fill(cell, _WIDEST, break_long_words=False) for cell in line] for line in lines]
    return tabulate(lines, headers, tablefmt=style, colalign=alignments if lines else None, disable_numparse=True)
