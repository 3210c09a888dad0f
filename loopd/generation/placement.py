"""The rules of `placement.toml`."""

import tomllib
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from loopd.contract.generation import Placement
from loopd.errors import InputError, unknown


class PlacementRules(BaseModel, frozen=True, extra="forbid"):
    types: dict[str, Placement]
    without_rule: dict[str, str]
    features: dict[str, str]
    weather_fields: list[str]
    weathers: list[list[float]]

    def chosen(self, names: list[str]) -> dict[str, Placement]:
        """The rules for the named scenario types, or for all types if none is named."""
        for name in names:
            if name in self.without_rule:
                raise InputError(f"--scenarios: {self.lack_of_rule(name)}. Leave {name} out.")
            if name not in self.types:
                raise unknown("type of scenario", name, sorted(self.types))
        return {name: rule for name, rule in self.types.items() if name in names or not names}

    def lack_of_rule(self, name: str) -> str:
        return f"loopd has no rule to find {self.without_rule[name]}"


@cache
def placement_rules() -> PlacementRules:
    return PlacementRules(**tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")))
