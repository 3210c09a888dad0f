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
    "mixed_rules",
    "fork",
    "wall_game",
]


@dataclass(frozen=True, slots=True)
class Finding:
    """States the evidence, and accuses nobody."""

    kind: Kind
    route: str | None
    detail: str
