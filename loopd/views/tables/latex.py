"""A table for a paper."""

import re
import textwrap
from string import ascii_lowercase

from loopd.text import sentence
from loopd.views.tables import Table, one_line

_WIDEST_HEADER, _WIDEST_CELL = 11, 45  # characters on a line of a cell
_UNBROKEN = re.compile(r" (?=%)|(?<=^[AB]:) ")
_MINUS = re.compile(r"(?<!\S)-(?=\d+\.\d| A$)")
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
        "\N{NO-BREAK SPACE}": "~",
        "…": r"\ldots{}",
        "÷": r"$\div$",
        "×": r"$\times$",
        "±": r"$\pm$",
    }
)


def as_latex(table: Table) -> str:
    """A box no wider than the line, which needs booktabs and graphicx. It holds both the table and its remarks."""
    table = table.as_printed()
    marks, notes = _marked_remarks(table)
    headers, *lines = table.cells()
    best = zip(*map(table.best, table.headers), strict=True)
    head = [_cell(header, _WIDEST_HEADER, "b", "c", marks.get(header)) for header in headers]
    body = [
        [
            _cell(text, _WIDEST_CELL, "t", "l", None if column else marks.get(one_line(name)), is_best)
            for column, (text, is_best) in enumerate(zip(line, bold, strict=True))
        ]
        for name, line, bold in zip(table.names, lines, best, strict=True)
    ]
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    return "\n".join(
        [
            f"% {table.title}. Needs \\usepackage{{booktabs,graphicx}}.",
            r"\noindent\begin{minipage}{\linewidth}\centering\medskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(r"\toprule", _line(head), r"\midrule", *map(_line, body), r"\bottomrule"),
            r"\end{tabular}}\par\smallskip\footnotesize\raggedright",
            " ".join(filter(None, [_escaped(one_line(table.caption)), *notes])) + r"\par",
            r"\end{minipage}",
        ]
    )


def _marked_remarks(table: Table) -> tuple[dict[str, list[str]], list[str]]:
    """Return the footnote letters of each name, and the footnotes. A remark about all rows gets no letter."""
    marks: dict[str, list[str]] = {}
    notes, shared = [], table.shared_remarks
    for_all = shared.pop(tuple(table.remarks), [])
    for number, (names, remarks) in enumerate(shared.items()):
        letter = ascii_lowercase[number % 26] * (number // 26 + 1)
        notes.append(rf"\textsuperscript{{{letter}}}{_note(remarks)}")
        for name in names:
            marks.setdefault(one_line(name), []).append(letter)
    return marks, [_note(for_all)] * bool(for_all) + notes


def _note(remarks: list[str]) -> str:
    text = sentence(one_line("; ".join(remarks)))
    return _escaped(text[0].upper() + text[1:])


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(text: str, width: int, anchor: str, alignment: str, marks: list[str] | None, is_best: bool = False) -> str:
    parts = textwrap.wrap(
        _UNBROKEN.sub("\N{NO-BREAK SPACE}", text), width, break_long_words=False, break_on_hyphens=False
    ) or [""]
    lines = r"\\".join(map(_escaped, parts)) + (rf"\textsuperscript{{{','.join(marks)}}}" if marks else "")
    if len(parts) > 1:
        return rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{lines}\end{{tabular}}"
    return rf"\textbf{{{lines}}}" if is_best else lines


def _escaped(text: str) -> str:
    return _MINUS.sub("$-$", _LIGATURE.sub(r"\g<0>{}", text.translate(_LATEX)))
