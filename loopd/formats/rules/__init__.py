"""The benchmarks' rule sets. Each TOML file in this folder is one, named after the file."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from loopd.errors import unknown

_FOLDER = Path(__file__).parent


class Penalty(BaseModel, frozen=True, extra="forbid"):
    """What infractions cost. Under either formula, driving q% outside the lanes multiplies by 1 - q/100.

    `product` multiplies one factor per infraction; `reciprocal` is 1 / (1 + the sum of one weight per infraction).
    """

    formula: Literal["product", "reciprocal"]
    each: dict[str, float]  # the factor or weight, by kind of infraction
    min_speed: float = 0  # what standing still takes off the factor, or weighs; less in proportion to speed


class RecordLayout(BaseModel, frozen=True, extra="forbid"):
    """How this benchmark's evaluator writes a record."""

    dialect: Literal["1.0", "2.x"]  # 2.x rounds, numbers repetitions, counts infractions and can say "Perfect"
    infractions: list[str]
    longest_game_time: float | None = None  # seconds


class Rules(BaseModel, frozen=True, extra="forbid"):
    name: str
    penalty: Penalty
    record: RecordLayout
    criteria: dict[str, Any] = {}  # for the native runner


def rule_set_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


@cache
def load_rules(name: str) -> Rules:
    names = rule_set_names()
    if name not in names:
        raise unknown("rule set", name, names)
    return Rules(name=name, **tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8")))
