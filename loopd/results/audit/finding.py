from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "unreadable",
    "missing",
    "repeated",
    "unknown",
    "unfinished",
    "stated_total",
    "denominator",
    "contradiction",
    "no_drive",
    "mixed_rules",
    "fork",
    "wall_game",
    "digest",
    "trace",
    "score",
    "dropped",
]


@dataclass(frozen=True, slots=True)
class Finding:
    """An inconsistency that the audit found. `detail` gives the evidence, without guessing at intent."""

    kind: Kind
    route: str | None
    detail: str
