"""A Leaderboard or Bench2Drive checkout: where its parts are, which script runs it, and its nearest release."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loopd.config.runner import RunnerSettings
from loopd.errors import InputError, did_you_mean, read_limited
from loopd.formats import evaluators
from loopd.formats.evaluators import Digests, Release
from loopd.formats.rules import load_rules
from loopd.formats.seeding import Seeding

MAX_SOURCE_BYTES = 2**24
SEARCH_DEPTH = 4

# For each family of evaluators, text that only its scripts contain. Used if the digests do not identify a checkout.
_FAMILY_WORDS = {"leaderboard-1.0": "--scenarios", "bench2drive": "get_weather_id"}
_WEATHER_PRESETS = re.compile(r"\w[\w./-]*weather\.xml(?=['\"])")


@dataclass(frozen=True)
class Checkout:
    homes: dict[str, Path]
    """For each of the packages `leaderboard`, `srunner` and `agents`, the folder that holds it."""
    settings: RunnerSettings

    @classmethod
    def find(cls, runner: RunnerSettings) -> "Checkout":
        assert runner.root
        leaderboard = _leaderboard_in(runner.root)
        # leaderboard_autopilot needs scenario_runner_autopilot, although a plain scenario_runner is also beside it.
        twins = [leaderboard.name.replace("leaderboard", "scenario_runner"), "scenario_runner"]
        beside = [*dict.fromkeys(map(leaderboard.parent.joinpath, twins)), *_named_by("SCENARIO_RUNNER_ROOT", runner)]
        scenario_runners = [runner.scenario_runner_root] if runner.scenario_runner_root else beside
        srunner = _holder("srunner/scenariomanager", "scenario_runner_root", "ScenarioRunner", *scenario_runners)
        carla_roots = [runner.carla_root] if runner.carla_root else _named_by("CARLA_ROOT", runner)
        carla_root = _holder("PythonAPI/carla/agents", "carla_root", "the folder of your CARLA", *carla_roots)
        return cls({"leaderboard": leaderboard, "srunner": srunner, "agents": carla_root / "PythonAPI/carla"}, runner)

    @cached_property
    def sources(self) -> dict[str, bytes]:
        """Each file that the evaluator could import, by a name like `srunner/tools/x.py`. They are read once."""
        return {
            path.relative_to(home).as_posix(): _read(path)
            for package, home in self.homes.items()
            for path in sorted((home / package).rglob("*.py"))
            if path.is_file()
        }

    @cached_property
    def exact_digests(self) -> Digests:
        """Digests of the exact bytes, used to detect that a file changed later."""
        return {name: hashlib.sha256(source).hexdigest() for name, source in self.sources.items()}

    @cached_property
    def digests(self) -> Digests:
        """The digests that are compared with those of a known release."""
        return {name: evaluators.source_digest(source) for name, source in self.sources.items()}

    @cached_property
    def release(self) -> Release:
        text = "".join(self._scripts.values())
        families = [rules for rules, words in _FAMILY_WORDS.items() if words in text]
        stated = [self.settings.rules] if "rules" in self.settings.model_fields_set else []
        return evaluators.nearest(self.digests, [*stated, *families, self.settings.rules])

    @property
    def is_version_1(self) -> bool:
        return load_rules(self.release.rules).record.dialect == "1.0"

    @property
    def has_known_scripts(self) -> bool:
        """Whether the checkout's scripts match the release's. Only then do the release's notes on its scripts apply."""
        names = (f"leaderboard/{name}" for name in self._scripts)
        return not self.release.differing({name: self.digests[name] for name in names})

    @property
    def seeding(self) -> Seeding:
        """Use the release's seeding only if the scripts match it. A similar fork may have a different launch script."""
        return self.settings.seeding or (self.release.seeding if self.has_known_scripts else "plain")

    @cached_property
    def script(self) -> str:
        """The name of the file, in the package `leaderboard`, that runs the evaluation."""
        scripts, folder = list(self._scripts), self.homes["leaderboard"] / "leaderboard"
        if self.settings.entry:
            name = f"{Path(self.settings.entry).name.removesuffix('.py')}.py"
            if name not in scripts:
                raise InputError(
                    f"runner.entry: {folder} has no evaluator {name}.{did_you_mean(name, scripts)} "
                    f"Use one of {', '.join(scripts)}."
                )
            return name
        if len(scripts) == 1:
            return scripts[0]
        if self.release.entry in scripts and self.has_known_scripts:
            return str(self.release.entry)
        raise InputError(
            f"runner.entry: {folder} has several evaluators, which may run different tests: {', '.join(scripts)}. "
            'Set entry = "…" to the one that the project\'s launch script runs.'
        )

    @property
    def root(self) -> Path:
        """Where the project's launch scripts are run."""
        home, location = self.homes["leaderboard"], self.release.location
        return home.parents[location.count("/")] if location and home.match(location) else home.parent

    def weather_home(self) -> Path | None:
        """The folder from which the script's relative path finds Bench2Drive's weather presets, if it reads them."""
        if not (named := _WEATHER_PRESETS.search(self._scripts[self.script])):
            return None
        for folder in (*self.homes["leaderboard"].parents[:SEARCH_DEPTH], *_named_by("WORK_DIR", self.settings)):
            if (folder / named[0]).is_file():
                return folder
        raise InputError(
            f"{self.root / named[0]} is missing, and the evaluator reads it for each route. Copy it there from "
            "Bench2Drive, or set WORK_DIR in runner.env to a checkout that has it."
        )

    @property
    def environment(self) -> dict[str, str]:
        """The variables for each process that imports from the checkout. No process may write `__pycache__` there."""
        return {
            "PYTHONDONTWRITEBYTECODE": "1",
            "CHALLENGE_TRACK_CODENAME": self.settings.track,
            "LEADERBOARD_ROOT": str(self.homes["leaderboard"]),
            "SCENARIO_RUNNER_ROOT": str(self.homes["srunner"]),
            "CARLA_ROOT": str(self.homes["agents"].parents[1]),
        }

    @cached_property
    def _scripts(self) -> dict[str, str]:
        return _scripts_in(self.homes["leaderboard"])


def _read(path: Path) -> bytes:
    return read_limited(path, "evaluator's source file", MAX_SOURCE_BYTES)


def _scripts_in(home: Path) -> dict[str, str]:
    """The text of each file directly in the package `leaderboard` that takes routes and drives them."""
    files = (path for path in sorted(home.glob("leaderboard/[!.]*.py")) if path.is_file())
    texts = {path.name: _read(path).decode(errors="replace") for path in files}
    return {name: text for name, text in texts.items() if "--routes" in text and "run_scenario" in text}


def _leaderboard_in(root: Path) -> Path:
    for home in (root / "leaderboard", root, *([root.parent] if root.name == "leaderboard" else [])):
        if _scripts_in(home):
            return home
    if below := sorted(map(str, _leaderboards_below(root, SEARCH_DEPTH))):
        raise InputError(
            f"runner.root: {root} has evaluators in its subfolders. Set root to the one that your benchmark uses: "
            f"{', '.join(below)}."
        )
    for script in (root / folder / evaluators.PLAIN_SCRIPT for folder in ("leaderboard/leaderboard", "leaderboard")):
        if script.is_file():
            raise InputError(
                f"runner.root: loopd cannot give a route to {script}, which has no flag --routes or runs no scenario. "
                'Run it with kind = "command" instead.'
            )
    raise InputError(
        f"runner.root: there is no leaderboard/{evaluators.PLAIN_SCRIPT} in or under {root}. "
        "Set root to a Bench2Drive or Leaderboard checkout."
    )


def _leaderboards_below(root: Path, depth: int) -> Iterator[Path]:
    for folder, children, _ in os.walk(root):
        if "leaderboard" in children and _scripts_in(Path(folder)):
            yield Path(folder)
        within = len(Path(folder).relative_to(root).parts) < depth
        children[:] = [name for name in children if within and not name.startswith(".")]


def _named_by(variable: str, runner: RunnerSettings) -> list[Path]:
    """Return the folder that the variable names, if it is set. `runner.env` overrides the shell's value."""
    value = runner.env.get(variable, os.environ.get(variable))
    return [Path(value).absolute()] if value else []


def _holder(inside: str, key: str, what: str, *folders: Path) -> Path:
    """The first of the folders that holds `inside`."""
    for folder in folders:
        if (folder / inside).exists():
            return folder
    found = f"there is no {inside} in {' or '.join(map(str, folders))}" if folders else "it is not set"
    raise InputError(f"runner.{key}: {found}. Set {key} to {what}.")
