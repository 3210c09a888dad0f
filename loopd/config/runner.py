"""The [runner] table."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from loopd.config.table import OWN_PYTHON, ConfigPath, Program, Table
from loopd.formats.rules import rule_set_names

_ONLY_FOR = {
    "evaluator": (
        "root", "scenario_runner_root", "scenarios", "track", "blocked_seconds", "junction_cars", "junction_percent",
        "correct_gnss",
    ),
}  # fmt: skip


class Runner(Table):
    kind: Literal["native", "evaluator"] = "native"
    """What drives a route: loopd's own executor, or your Leaderboard or Bench2Drive checkout."""
    python: Program = OWN_PYTHON
    """The interpreter of the route child, which holds the simulator's `carla` client. Default: loopd's own."""
    rules: str = "leaderboard-2.0"
    """`leaderboard-1.0`, `leaderboard-2.0`, `leaderboard-2.1` or `bench2drive`. An evaluator's follow its checkout."""
    traffic: Annotated[int, Field(ge=0, le=500)] = 6
    """Native: how many background vehicles to place."""
    blocked_speed: Annotated[float, Field(gt=0)] | None = None
    """Off-protocol, and stamped: below this many m/s the car counts as blocked. The rules say 0.1."""

    root: ConfigPath | None = None
    """Evaluator: the Bench2Drive or Leaderboard checkout."""
    scenario_runner_root: ConfigPath | None = None
    """Evaluator: ScenarioRunner's checkout. Default: `scenario_runner` inside `root` or beside it, or else
    `$SCENARIO_RUNNER_ROOT`."""
    carla_root: ConfigPath | None = None
    """Evaluator: the folder that holds `PythonAPI/carla/agents`. Default: `$CARLA_ROOT`."""
    scenarios: ConfigPath | None = None
    """Evaluator, Leaderboard 1.0 only: the JSON file of scenarios. Default: the checkout's public one."""
    track: Literal["SENSORS", "MAP", "SENSORS_QUALIFIER", "MAP_QUALIFIER"] = "SENSORS"
    """Evaluator: the track, which decides what sensors an agent may have."""
    blocked_seconds: Annotated[float, Field(gt=0)] | None = None
    """Evaluator; off-protocol, and stamped: the game seconds after which a blocked car ends its route."""
    junction_cars: Annotated[int, Field(ge=0)] | None = None
    """Evaluator; off-protocol, and stamped: the most cars from each source at a junction. The rules say 6."""
    junction_percent: Annotated[float, Field(ge=0, le=100)] | None = None
    """Evaluator; off-protocol, and stamped: the chance that a lane into a junction has a source. The rules say 80."""
    correct_gnss: bool = False
    """Evaluator; off-protocol, and stamped: where GNSS latitude is reversed, as on CARLA 0.9.16, turn it back."""

    @field_validator("rules")
    @classmethod
    def _is_a_rule_set(cls, name: str) -> str:
        if name not in rule_set_names():
            raise ValueError(f"{name!r} is not a rule set. Use one of {', '.join(rule_set_names())}")
        return name

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for kind, keys in _ONLY_FOR.items():
            for key in keys:
                if self.kind != kind and getattr(self, key) != Runner.model_fields[key].default:
                    raise ValueError(f'{key} is only for kind = "{kind}". Set that kind, or remove the key')
        if self.kind == "evaluator" and self.root is None:
            raise ValueError('an evaluator needs its checkout. Add root = "…/Bench2Drive", or your Leaderboard\'s')
        return self
