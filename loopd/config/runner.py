"""The [runner] table."""

import os
import pkgutil
from typing import Annotated, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from loopd import bundled
from loopd.config.command import Arguments, Patterns, Waits
from loopd.config.environment import RouteEnv, RouteText
from loopd.config.interpreter import OWN_PYTHON, Python
from loopd.config.table import ConfigPath, ConfigTable
from loopd.formats.rules import load_rules, rule_set_names
from loopd.formats.seeding import Seeding

_ONLY_FOR = {
    "evaluator": (
        "root", "entry", "scenario_runner_root", "scenarios", "track", "blocked_seconds", "junction_cars",
        "junction_percent", "flags", "seeding", "correct_gnss",
    ),
    "command": ("command", "model_command", "warm_model", "hero_role", "fallback", "waits"),
}  # fmt: skip


def _runner_kinds() -> list[str]:
    modules = pkgutil.iter_modules([str(bundled.PACKAGE / "slot" / "runners")])
    return [module.name for module in modules if module.name != "base"]


class RunnerSettings(ConfigTable):
    kind: str = "native"
    """What drives a route: loopd's own executor (`native`), your Leaderboard or Bench2Drive checkout (`evaluator`), or
    your own program (`command`)."""
    python: Python = OWN_PYTHON
    """The interpreter of the route child, which holds the simulator's `carla` client, or a command that starts it.
    Default: loopd's own."""
    env: RouteEnv = {}
    """Environment variables for the route child, with the placeholders of an agent's `env`. Under an evaluator the
    agents get them too, as they would from its launch script. The log holds their names, not their values."""
    path: list[ConfigPath] = []
    """Folders for the route child to import from. Under an evaluator the agents get them too."""
    rules: str = "leaderboard-2.0"
    """The scoring rules: `leaderboard-1.0`, `leaderboard-2.0`, `leaderboard-2.1`, `bench2drive` or `hidrive` (not
    native). An evaluator uses the rules of its checkout."""
    traffic: Annotated[int, Field(ge=0, le=500)] = 6
    """Native: how many background vehicles to place."""
    blocked_speed: Annotated[float, Field(gt=0)] | None = None
    """Off-protocol, and stamped: below this many m/s the car counts as blocked. The rules say 0.1."""

    root: ConfigPath | None = None
    """Evaluator: the Bench2Drive or Leaderboard checkout."""
    entry: str | None = None
    """Evaluator: which of the checkout's scripts to run, such as `leaderboard_evaluator_local.py`. Default: the only
    one, or the one that a known project's benchmark uses."""
    scenario_runner_root: ConfigPath | None = None
    """Evaluator: ScenarioRunner's checkout. Default: `scenario_runner` inside `root` or beside it, or else
    `$SCENARIO_RUNNER_ROOT`."""
    carla_root: ConfigPath | None = None
    """Evaluator: the folder that holds `PythonAPI/carla/agents`. Default: `$CARLA_ROOT`."""
    scenarios: ConfigPath | None = None
    """Evaluator, Leaderboard 1.0 only: the JSON file of scenarios. Default: the checkout's public one."""
    track: str = "SENSORS"
    """Evaluator: one of the checkout's tracks, such as `SENSORS` or `MAP`. It must be the agent's."""
    flags: list[RouteText] = []
    """Evaluator; stamped: more flags, such as `["--record={folder}"]`, with the placeholders of an agent's `env`.
    `--NAME=VALUE` can also set an argument that the script reads, and that only the project's launcher sets."""
    seeding: Seeding | None = None
    """Evaluator: the seed that it is given. `plain`: each of `routes.seeds` as it is. `fail2drive`: the route's id
    % 1000 + 10000 × that. Default: `fail2drive` under Fail2Drive's own scripts, or else `plain`."""
    blocked_seconds: Annotated[float, Field(gt=0)] | None = None
    """Evaluator; off-protocol, and stamped: the game seconds after which a blocked car ends its route."""
    junction_cars: Annotated[int, Field(ge=0)] | None = None
    """Evaluator; off-protocol, and stamped: the most cars from each source at a junction. The rules say 6."""
    junction_percent: Annotated[float, Field(ge=0, le=100)] | None = None
    """Evaluator; off-protocol, and stamped: the chance that a lane into a junction has a source. The rules say 80."""
    correct_gnss: bool = True
    """Evaluator: correct the GNSS latitude where it is reversed, as on CARLA 0.9.16. Either way, that is stamped."""

    command: Arguments = []
    """Command: the executor and its arguments, with placeholders. It drives `{route}` and writes `{results}`."""
    model_command: Arguments = []
    """Command: the model's own program, if it has one, with the same placeholders."""
    warm_model: bool = False
    """Command: keep the model's program running from route to route. It must then serve one executor after another."""
    hero_role: str = "hero"
    """Command: the `role_name` that the executor gives the hero."""
    fallback: Patterns = []
    """Command: messages that mean that an autopilot drives. Each is a part of a line, with `*` for any text."""
    waits: Waits = Waits()
    """Command: your programs' waiting windows, and the messages that mark them."""

    @property
    def environment(self) -> dict[str, str]:
        """`env`, with `path` at the front of PYTHONPATH."""
        inherited = self.env.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        folders = os.pathsep.join(map(str, filter(None, [*self.path, inherited])))
        return self.env | ({"PYTHONPATH": folders} if self.path else {})

    @field_validator("kind", "rules")
    @classmethod
    def _is_known(cls, name: str, info: ValidationInfo) -> str:
        what, known = ("runner", _runner_kinds()) if info.field_name == "kind" else ("rule set", rule_set_names())
        if name not in known:
            raise ValueError(f"{name!r:.80} is not a {what}. Use one of {', '.join(known)}")
        return name

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for kind, keys in _ONLY_FOR.items():
            for key in keys:
                if self.kind != kind and getattr(self, key) != RunnerSettings.model_fields[key].default:
                    raise ValueError(f'{key} is only for kind = "{kind}". Set that kind, or remove the key')
        if self.kind == "native" and (rules := load_rules(self.rules)).penalty.further:
            raise ValueError(
                f'the native runner cannot measure {" or ".join(rules.penalty.further)}, which "{rules.name}" needs. '
                'Use kind = "evaluator" with its checkout, or other rules'
            )
        if self.kind == "command" and self.blocked_speed:
            raise ValueError("blocked_speed cannot reach your executor, which keeps its own rules. Remove the key")
        if self.kind == "command" and not self.command:
            raise ValueError(
                'a command runner needs its executor. Add command = ["{python}", "executor.py", "{results}"]'
            )
        if self.kind == "evaluator" and self.root is None:
            raise ValueError('an evaluator needs its checkout. Add root = "…/Bench2Drive", or your Leaderboard\'s')
        return self
