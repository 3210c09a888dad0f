"""The published evaluators that loopd knows. Each TOML file in this folder has the facts and file digests of one."""

import hashlib
import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from loopd.formats.seeding import Seeding
from loopd.text import some

PLAIN_SCRIPT = "leaderboard_evaluator.py"

Digests = dict[str, str]
"""Digests by file name, such as `srunner/tools/x.py`."""

_FOLDER = Path(__file__).parent


def source_digest(source: bytes) -> str:
    """A digest that is the same for LF and CRLF line ends."""
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()


class Release(BaseModel, frozen=True, extra="forbid"):
    name: str
    source: str
    """The repository and the commit that the digests were taken from."""
    rules: str
    official: bool = False
    entry: str | None = None
    """The script with which the project runs its benchmark, if it has several and says which."""
    departs: dict[str, str] = {}
    """For a script, how it differs from the benchmark's rules."""
    needs: dict[str, dict[str, str]] = {}
    """For a script, the environment variables that it needs to run a benchmark, each with advice."""
    seeding: Seeding = "plain"
    """How the project's launch script seeds each route."""
    is_for_ue5: bool = False
    """The evaluator runs only on UE5. It chooses among UE5's blueprints itself, and a stand-in would change its
    choice."""
    location: str | None = None
    """Where the Leaderboard's folder lies in the project, if not directly under the project's working directory."""
    base: str | None = None
    """The release whose digests hold for the files that are in neither `files` nor `lacks`."""
    lacks: list[str] = []
    files: Digests

    def differing(self, files: Digests) -> list[str]:
        """The names of the files that differ from this release, ignoring CARLA's package `agents`."""
        return [name for name, value in files.items() if not _is_carlas(name) and self.files.get(name) != value]

    def matches(self, files: Digests, package: str) -> int:
        return sum(self.files.get(name) == value for name, value in files.items() if name.startswith(f"{package}/"))


class Identity(BaseModel, frozen=True):
    name: str
    stamp: str | None = None
    """None for an official evaluator."""


@cache
def load_release(name: str) -> Release:
    release = Release(**tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8")))
    inherited = load_release(release.base).files if release.base else {}
    files = {file: value for file, value in inherited.items() if file not in release.lacks} | release.files
    return release.model_copy(update={"files": files})


def releases() -> list[Release]:
    return [load_release(name) for name in sorted(path.stem for path in _FOLDER.glob("*.toml"))]


@cache
def carla_agents() -> dict[str, list[str]]:
    """For each file of CARLA's package `agents`, its digests in the releases of CARLA."""
    return tomllib.loads((_FOLDER / "carla" / "agents.toml").read_text(encoding="utf-8"))


def nearest(files: Digests, likely_rules: list[str]) -> Release:
    """The release with the fewest differing files. Ties go to the earlier of `likely_rules`, then to an official one.

    The package `leaderboard` counts most, because it holds the rules and is often paired with another ScenarioRunner.
    """

    def likeness(release: Release) -> tuple[int, ...]:
        rank = likely_rules.index(release.rules) if release.rules in likely_rules else len(likely_rules)
        return release.matches(files, "leaderboard"), release.matches(files, "srunner"), -rank, release.official

    return max(releases(), key=likeness)


def identify(imported: Digests, near: Release, script: str) -> Identity:
    """Identify the evaluator from the files that were imported. `near` is the release nearest to the whole checkout."""
    official = (each for each in releases() if each.official and each.rules == near.rules)
    release = next((each for each in official if not each.differing(imported)), near)
    carlas = [name for name in imported if _is_carlas(name) and imported[name] not in carla_agents().get(name, ())]
    name = release.name if script == PLAIN_SCRIPT else f"{release.name} ({script})"
    if changed := release.differing(imported):
        fork = f"fork {'of' if release.official else 'near to'} {name}"  # Digests cannot tell which fork came first.
        return Identity(name=f"a {fork}", stamp=f"A {fork}: it differs in {_listed(changed + carlas)}")
    stamps = [] if release.official else [f"{name} {release.departs.get(script, 'is not an official evaluator')}"]
    if carlas:
        stamps.append(f"CARLA's package agents differs from each release that loopd knows in {_listed(carlas)}")
    return Identity(name=name, stamp=". ".join(stamps) or None)


def _is_carlas(name: str) -> bool:
    return name.startswith("agents/")


def _listed(names: Collection[str]) -> str:
    """List `__init__.py` files last, because they seldom hold the change."""
    return some(sorted(names, key=lambda name: (name.endswith("__init__.py"), name)), 6)
