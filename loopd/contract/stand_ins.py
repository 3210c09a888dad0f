"""Stand-ins for blueprints and towns that a simulator lacks. Every runner uses them, as do the checks before a run."""

from __future__ import annotations

from pathlib import Path
from typing import Container

HERO = "vehicle.lincoln.mkz_2020"
"""The benchmarks' car."""
LAYERED = "_Opt"
"""A town with this suffix has the same roads as the town without it."""

_LINES = Path(__file__).with_suffix(".txt").read_text().splitlines()
_STAND_INS = {words[0]: words[1:] for words in map(str.split, _LINES) if words and words[0] != "#"}


def blueprint_for(wanted: str, catalogue: Container[str]) -> str | None:
    return next((name for name in (wanted, *_STAND_INS.get(wanted, ())) if name in catalogue), None)


def has_stand_ins(blueprint: str) -> bool:
    return blueprint in _STAND_INS


def town_for(wanted: str, towns: Container[str]) -> str | None:
    return next((name for name in (wanted, wanted + LAYERED) if name in towns), None)
