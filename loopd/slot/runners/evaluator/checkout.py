"""A Leaderboard or Bench2Drive checkout: where its parts are, and which evaluator it is."""

import ast
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from loopd.config.runner import Runner
from loopd.errors import InputError, read_limited
from loopd.formats.rules import load_rules

MAX_SOURCE_BYTES = 2**24

_EVALUATOR = "leaderboard/leaderboard_evaluator.py"
_WEATHER = "leaderboard/data/weather.xml"
_STATISTICS = "leaderboard/utils/statistics_manager.py"

# What tells evaluators apart, and what forks are known to change: the file to read, and what to find in it.
_TRAITS = {
    "flag for the Traffic Manager": (_EVALUATOR, r"'(--traffic.?[mM]anager.?[pP]ort)'"),
    "way to launch a server": (_EVALUATOR, r"(subprocess\.Popen|os\.system|\bPopen)\("),
    "call of the agent's constructor": (_EVALUATOR, r"self\.agent_instance = .*\((.+)\)"),
    "call of the agent's setup": (_EVALUATOR, r"self\.agent_instance\.setup\((.*)\)"),
    "tick limit": ("leaderboard/scenarios/scenario_manager.py", r"tick_count > (\d+)"),
    "blocked time": ("leaderboard/scenarios/route_scenario.py", r"max_time=(\d+)"),
    "completion threshold": (
        "srunner/scenariomanager/scenarioatomics/atomic_criteria.py",
        r"PERCENTAGE_THRESHOLD = (\d+)",
    ),
    "minimum speed penalty": (_STATISTICS, r"MIN_SPEED_INFRACTION: (\[.*?\]|[\d.]+)"),
}
_PENALTIES = {
    "collisions_pedestrian": "COLLISION_PEDESTRIAN",
    "collisions_vehicle": "COLLISION_VEHICLE",
    "collisions_layout": "COLLISION_STATIC",
    "red_light": "TRAFFIC_LIGHT",
    "stop_infraction": "STOP",
    "scenario_timeouts": "SCENARIO_TIMEOUT",
    "yield_emergency_vehicle_infractions": "YIELD_TO_EMERGENCY_VEHICLE",
}
_TRAITS |= {
    f"{infraction} penalty": (_STATISTICS, rf"{name}(?:_INFRACTION)?(?::| =) ([\d.]+)")
    for infraction, name in _PENALTIES.items()
}


class Evaluator(NamedTuple):
    name: str
    rules: str
    traits: dict[str, str]
    departure: str = ""
    """How it departs from the protocol of its rule set."""

    @property
    def is_version_1(self) -> bool:
        return load_rules(self.rules).record.dialect == "1.0"

    def differences(self, found: dict[str, str]) -> list[str]:
        penalties = {f"{kind} penalty": str(value) for kind, value in load_rules(self.rules).penalty.each.items()}
        expected = dict.fromkeys(_TRAITS, "none") | penalties | self.traits
        return [f"its {name} is {found[name]}, not {value}" for name, value in expected.items() if found[name] != value]


_LEADERBOARD_1 = {
    "flag for the Traffic Manager": "--trafficManagerPort",
    "call of the agent's constructor": "args.agent_config",
    "blocked time": "180",
}
_LEADERBOARD_2 = {
    "flag for the Traffic Manager": "--traffic-manager-port",
    "call of the agent's constructor": "args.host, args.port, args.debug",
    "call of the agent's setup": "args.agent_config",
    "blocked time": "180",
    "completion threshold": "99",
    "minimum speed penalty": "[0.7, 'decreases']",
}
_BENCH2DRIVE = _LEADERBOARD_2 | {
    "way to launch a server": "subprocess.Popen",
    "tick limit": "4000",
    "blocked time": "60",
    "minimum speed penalty": "[0.7, 'unused']",
}
EVALUATORS = (
    Evaluator("Leaderboard 1.0", "leaderboard-1.0", _LEADERBOARD_1),
    Evaluator("Leaderboard 2.0", "leaderboard-2.0", _LEADERBOARD_2),
    Evaluator("Leaderboard 2.1", "leaderboard-2.1", _LEADERBOARD_2 | {"minimum speed penalty": "0.4"}),
    Evaluator("Bench2Drive", "bench2drive", _BENCH2DRIVE),
    Evaluator(
        "SimLingo's Bench2Drive",
        "bench2drive",
        _BENCH2DRIVE | {"tick limit": "none", "completion threshold": "90"},
        departure="has no limit of 4000 ticks, and counts a route as completed from 90%, not 99%",
    ),
)


@dataclass(frozen=True)
class Checkout:
    homes: dict[str, Path]
    """For each of the packages `leaderboard`, `srunner` and `agents`, the folder that holds it."""

    @classmethod
    def find(cls, runner: Runner) -> "Checkout":
        assert runner.root
        root = runner.root
        leaderboard = _holder(_EVALUATOR, "root", "a Bench2Drive or Leaderboard checkout", root / "leaderboard", root)
        beside = [leaderboard.parent / "scenario_runner", *_from_environment("SCENARIO_RUNNER_ROOT")]
        scenario_runners = [runner.scenario_runner_root] if runner.scenario_runner_root else beside
        srunner = _holder("srunner/scenariomanager", "scenario_runner_root", "ScenarioRunner", *scenario_runners)
        carla_roots = [runner.carla_root] if runner.carla_root else _from_environment("CARLA_ROOT")
        carla_root = _holder("PythonAPI/carla/agents", "carla_root", "the folder of your CARLA", *carla_roots)
        return cls({"leaderboard": leaderboard, "srunner": srunner, "agents": carla_root / "PythonAPI/carla"})

    @property
    def root(self) -> Path:
        """Where Bench2Drive's scripts are run."""
        return self.homes["leaderboard"].parent

    def weather_home(self) -> Path:
        """Where Bench2Drive finds its weather presets. SimLingo's copy looks in `$WORK_DIR`, and may ship without."""
        for folder in (self.root, self.root.parent, *_from_environment("WORK_DIR")):
            if (folder / _WEATHER).is_file():
                return folder
        raise InputError(
            f"{self.root / _WEATHER} is missing, and the evaluator reads it for each route. Copy it there from "
            "Bench2Drive, or set WORK_DIR to a checkout that has it."
        )

    @property
    def environment(self) -> dict[str, str]:
        """For each process that imports from the checkout, in which it must leave no `__pycache__`."""
        return {
            "PYTHONDONTWRITEBYTECODE": "1",
            "SCENARIO_RUNNER_ROOT": str(self.homes["srunner"]),
            "CARLA_ROOT": str(self.homes["agents"].parents[1]),
        }

    def recognise(self) -> Evaluator:
        sources = {name: self._code(name) for name in {name for name, _ in _TRAITS.values()}}
        matches = {trait: re.search(pattern, sources[name]) for trait, (name, pattern) in _TRAITS.items()}
        found = {trait: match[1] if match else "none" for trait, match in matches.items()}
        nearest = min(EVALUATORS, key=lambda evaluator: len(evaluator.differences(found)))
        if differences := nearest.differences(found):
            raise InputError(
                f"runner.root: {self.homes['leaderboard']} is a fork that loopd does not know. It is nearest to "
                f"{nearest.name}, but {'; '.join(differences)}. Name an unmodified checkout, or supervise this one "
                'with kind = "command".'
            )
        return nearest

    def digests(self) -> dict[str, str]:
        """The SHA-256 of each source file that the evaluator could import, by a name like `srunner/tools/x.py`."""
        return {
            path.relative_to(home).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for package, home in self.homes.items()
            for path in sorted((home / package).rglob("*.py"))
            if path.is_file()
        }

    def _code(self, name: str) -> str:
        """A source file without its comments, and in one spelling."""
        path = self.homes[name.partition("/")[0]] / name
        try:
            return ast.unparse(ast.parse(read_limited(path, "evaluator's source file", MAX_SOURCE_BYTES)))
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{path}: not valid Python: {error}. Restore the file.") from error


def _from_environment(variable: str) -> list[Path]:
    return [Path(os.environ[variable]).absolute()] if os.environ.get(variable) else []


def _holder(inside: str, key: str, what: str, *folders: Path) -> Path:
    """The first of the folders that holds `inside`."""
    for folder in folders:
        if (folder / inside).exists():
            return folder
    found = f"there is no {inside} in {' or '.join(map(str, folders))}" if folders else "it is not set"
    raise InputError(f"runner.{key}: {found}. Set {key} to {what}.")
