"""The names of a bundle's files, and what its manifest states."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from loopd.config.fingerprint import Part, PartKey
from loopd.journal.state import RunState

MANIFEST = "bundle.json"
SUMS = "SHA256SUMS"
README = "README.txt"
REPORT = "report.html"
LOG = Path("run.log")
RESULTS = Path("results")
CODE = Path("code")

CANNOT_PROVE = (
    "A bundle cannot prove that the run took place: its maker could forge all of it, and nothing in it is signed. "
    "It cannot show other runs that were made and not sent, or what the model was trained on. "
    "A clean audit means that the log, the traces and the results agree with one another, and no more."
)


@dataclass(frozen=True)
class ListedAttempt:
    ticks: int | None
    """How many its trace holds. None if it has no trace."""
    score: float | None


class Manifest(BaseModel, frozen=True):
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


def model_digests(state: RunState) -> dict[str, dict[str, str]]:
    """For each agent, its code and all that its counted attempts loaded."""
    stored, digests = state.header.fingerprint, {}
    for agent in state.header.agents:
        baseline, key = state.baselines[agent], PartKey(Part.AGENT_FILE, agent)
        code = baseline.code or ({str(key): stored[key]} if key in stored else {})
        digests[agent] = code | baseline.made | baseline.inputs
    return digests


def evaluator_digests(state: RunState) -> dict[str, str]:
    """The checkout's packages, or the command runner's scripts. The native runner is loopd itself."""
    kinds = (Part.EVALUATOR_PACKAGE, Part.EVALUATOR_SCRIPT, Part.COMMAND_SCRIPT, Part.SCENARIOS_FILE, Part.RULES)
    parts = {str(key): value for key, value in state.header.fingerprint.items() if key.part in kinds}
    return {"loopd": state.header.loopd, **parts}
