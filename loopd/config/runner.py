"""The [runner] table."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from loopd.config.table import OWN_PYTHON, Program, Table
from loopd.formats.rules import rule_set_names


class Runner(Table):
    kind: Literal["native"] = "native"
    """What drives a route."""
    python: Program = OWN_PYTHON
    """The interpreter of the route child, which holds the simulator's `carla` client. Default: loopd's own."""
    rules: str = "leaderboard-2.0"
    """`leaderboard-1.0`, `leaderboard-2.0`, `leaderboard-2.1` or `bench2drive`."""
    traffic: Annotated[int, Field(ge=0, le=500)] = 6
    """Native: how many background vehicles to place."""
    blocked_speed: Annotated[float, Field(gt=0)] | None = None
    """Off-protocol, and stamped: below this many m/s the car counts as blocked. The rules say 0.1."""

    @field_validator("rules")
    @classmethod
    def _is_a_rule_set(cls, name: str) -> str:
        if name not in rule_set_names():
            raise ValueError(f"{name!r} is not a rule set. Use one of {', '.join(rule_set_names())}")
        return name
