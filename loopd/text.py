"""Wording that every view shares, and the kinds of text."""

import re
from collections.abc import Iterable
from enum import Enum
from typing import Annotated, TypeVar

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B")


def without_colours(text: str) -> str:
    """A program's output without the codes for colours, links and the cursor."""
    return _ESCAPE.sub("", text)


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def duration(seconds: float) -> str:
    """A length of time as people say it: 0.42 s, 31 s, 12 min, 3.5 h."""
    if seconds < 10:
        return f"{round(seconds, 2 if seconds < 1 else 1):g} s"
    if seconds < 600:
        return f"{seconds:.0f} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    """The text with one full stop at its end."""
    return f"{text.rstrip().rstrip(':').removesuffix('.')}."


def with_detail(text: str, detail: str) -> str:
    return f"{text}: {detail}" if detail else text


def some(items: Iterable[object], most: int = 5) -> str:
    """A list that stays short: "a, b, c and 7 more"."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def some_tasks(tasks: Iterable[tuple[str, int]], seeds: int, most: int = 5) -> str:
    """Routes, each with its seed if the set has several."""
    return some((route if seeds == 1 else f"{route} (seed {seed})" for route, seed in tasks), most)


class Mark(Enum):
    """Marks on a field's type that say how to treat its text. Unmarked text is masked in the log, and anonymised in a
    bundle."""

    UNMASKED = "Never masked, even if it equals a password, because code reads it. It holds no program output."
    PUBLIC = "Not anonymised, because it cannot identify a person or a place."
    PRIVATE = "Left empty in an anonymous bundle, because it only describes the user's site."


T = TypeVar("T")
Named = Annotated[T, Mark.UNMASKED]
Private = Annotated[T, Mark.PRIVATE]
Word = Annotated[str, Mark.UNMASKED, Mark.PUBLIC]
"""A word that loopd itself chose, so it needs no masking or anonymising."""
