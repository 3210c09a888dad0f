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
    """The Python interpreter of the route process, or a command that starts that interpreter. It must have the
    simulator's `carla` client. Default: loopd's own."""
    env: RouteEnv = {}
    """Environment variables for the route process. They may use the placeholders of an agent's `env`. Under an
    evaluator the agents get them too, as they would from the evaluator's launch script. The log holds their names, but
    not their values."""
    path: list[ConfigPath] = []
    """More folders from which the route process can import modules. Under an evaluator, the agents can import from them
    too."""
    rules: str = "leaderboard-2.0"
    """The scoring rules: `leaderboard-1.0`, `leaderboard-2.0`, `leaderboard-2.1`, `bench2drive` or `hidrive`. The
    native runner does not support `hidrive`. An evaluator uses the rules of its checkout."""
    traffic: Annotated[int, Field(ge=0, le=500)] = 6
    """Native runner: how many background vehicles to spawn."""
    blocked_speed: Annotated[float, Field(gt=0)] | None = None
    """The speed in m/s below which the car counts as blocked. The benchmarks use 0.1. If you set this key, the results
    get a stamp."""

    root: ConfigPath | None = None
    """Evaluator: the folder of your Bench2Drive or Leaderboard checkout."""
    entry: str | None = None
    """Evaluator: which of the checkout's scripts to run, such as `leaderboard_evaluator_local.py`. Default: the
    checkout's only evaluator script or, for a project that loopd knows, the script that runs its benchmark."""
    scenario_runner_root: ConfigPath | None = None
    """Evaluator: ScenarioRunner's checkout. Default: `scenario_runner` inside `root` or beside it, or else
    `$SCENARIO_RUNNER_ROOT`."""
    carla_root: ConfigPath | None = None
    """Evaluator: the folder that holds `PythonAPI/carla/agents`. Default: `$CARLA_ROOT`."""
    scenarios: ConfigPath | None = None
    """Evaluator, Leaderboard 1.0 only: the JSON file of scenarios. Default: the checkout's file of public scenarios."""
    track: str = "SENSORS"
    """Evaluator: the Leaderboard track, such as `SENSORS` or `MAP`. The checkout must have this track, and the agent
    must use the same one."""
    flags: list[RouteText] = []
    """Evaluator: more command-line flags for its script, such as `["--record={folder}"]`. They may use the placeholders
    of an agent's `env`. `--NAME=VALUE` can also set an argument that the script reads but has no flag for, because the
    project's launcher normally sets it. If you set this key, the results get a stamp."""
    seeding: Seeding | None = None
    """Evaluator: how its seed is computed from each seed in `routes.seeds`. `plain`: the seed itself. `fail2drive`:
    (route id % 1000) + 10000 × seed. Default: `fail2drive` under Fail2Drive's own scripts, or else `plain`."""
    blocked_seconds: Annotated[float, Field(gt=0)] | None = None
    """Evaluator: how many game seconds a car may be blocked before its route ends. If you set this key, the results get
    a stamp."""
    junction_cars: Annotated[int, Field(ge=0)] | None = None
    """Evaluator: the largest number of cars from each traffic source at a junction. The benchmarks use 6. If you set
    this key, the results get a stamp."""
    junction_percent: Annotated[float, Field(ge=0, le=100)] | None = None
    """Evaluator: the probability, in percent, that a lane into a junction has a traffic source. The benchmarks use 80.
    If you set this key, the results get a stamp."""
    correct_gnss: bool = True
    """Evaluator: correct the GNSS latitude if the simulator mirrors it, as CARLA 0.9.16 does. On such a simulator, the
    results get a stamp with either value."""

    command: Arguments = []
    """Command runner: your executor and its arguments, which may use placeholders. The executor must drive the route
    `{route}`, and write its results to `{results}`."""
    model_command: Arguments = []
    """Command runner: the command that starts your model, if the model is a separate program. It may use the
    placeholders of `command`."""
    warm_model: bool = False
    """Command runner: keep the model's program running between routes. The program must then be able to serve one
    executor after another."""
    hero_role: str = "hero"
    """Command runner: the `role_name` that your executor gives to the ego vehicle."""
    fallback: Patterns = []
    """Command runner: messages that your programs print when an autopilot takes over. Each is a part of a line, in
    which `*` matches any text."""
    waits: Waits = Waits()
    """Command runner: the timeouts of your programs' waits, and the messages that mark each wait."""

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
            raise ValueError(
                "blocked_speed has no effect on your executor, which applies its own rules. Remove the key"
            )
        if self.kind == "command" and not self.command:
            raise ValueError(
                'a command runner needs its executor. Add command = ["{python}", "executor.py", "{results}"]'
            )
        if self.kind == "evaluator" and self.root is None:
            raise ValueError('an evaluator needs its checkout. Add root = "…/Bench2Drive", or your Leaderboard folder')
        return self
