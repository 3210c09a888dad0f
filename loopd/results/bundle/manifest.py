"""The names of a bundle's files, and what its manifest states."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from loopd.config.fingerprint import Part, PartKey
from loopd.journal.state import RunState

MANIFEST = "bundle.json"
SUMS = "SHA256SUMS"
README = "README.txt"
REPORT = "report.html"
LOGS = Path("logs")
RESULTS = Path("results")
COMPARISONS = Path("comparisons")
CODE = Path("code")

CANNOT_PROVE = (
    "A bundle cannot prove that the run took place: its maker could forge all of it, and nothing in it is signed. "
    "It cannot show other runs that were made and not sent, or what the model was trained on. "
    "A clean audit means that the log, the traces and the results agree with one another, and no more."
)


@dataclass(frozen=True)
class Place:
    """Where one run lies in a bundle. Its attempts are in the folder beside its log."""

    log: Path
    results: Path

    @classmethod
    def of(cls, name: str) -> "Place":
        """The place of one of several runs. Their logs are in logs/, where loopd's commands look for a run by name."""
        return cls(LOGS / f"{name}.log", RESULTS / name)

    @property
    def name(self) -> str:
        return self.log.stem


ALONE = Place(Path("run.log"), RESULTS)


@dataclass(frozen=True)
class ListedAttempt:
    ticks: int | None
    """How many ticks its trace holds. None if it has no trace."""
    score: float | None


class Manifest(BaseModel, frozen=True):
    """The manifest of one run."""

    format: Literal[1] = 1
    loopd: str
    anonymous: bool
    events: int
    """How many lines the log has."""
    torn_lines: int
    """How many lines of the run's own log could not be read, and were left out."""
    attempts: dict[int, ListedAttempt]
    models: dict[str, dict[str, str]]
    evaluator: dict[str, str]


class Manifests(BaseModel, frozen=True):
    """What a bundle of several runs states."""

    format: Literal[2] = 2
    runs: Annotated[dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], Manifest], Field(min_length=2)]


def distinct_names(wanted: Iterable[str]) -> list[str]:
    """Names for runs that are safe as file names, and differ even where a file system ignores case."""
    names: dict[str, str] = {}
    for stem in (re.sub(r"^\W|[^\w.-]|\.(?=log$)", "_", name, flags=re.ASCII) for name in wanted):
        choices = (stem, *(f"{stem}-{number}" for number in range(2, len(names) + 2)))
        name = next(name for name in choices if name.lower() not in names)
        names[name.lower()] = name
    return list(names.values())


def model_digests(state: RunState) -> dict[str, dict[str, str]]:
    """For each agent, the digests of its code and of all that its counted attempts loaded."""
    stored, digests = state.header.fingerprint, {}
    for agent in state.header.agents:
        baseline, key = state.baselines[agent], PartKey(Part.AGENT_FILE, agent)
        code = baseline.code or ({str(key): stored[key]} if key in stored else {})
        digests[agent] = code | baseline.made | baseline.inputs
    return digests


def evaluator_digests(state: RunState) -> dict[str, str]:
    """The digests of the checkout's packages or the command runner's scripts. The native runner is loopd itself."""
    kinds = (Part.EVALUATOR_PACKAGE, Part.EVALUATOR_SCRIPT, Part.COMMAND_SCRIPT, Part.SCENARIOS_FILE, Part.RULES)
    parts = {str(key): value for key, value in state.header.fingerprint.items() if key.part in kinds}
    return {"loopd": state.header.loopd, **parts}
