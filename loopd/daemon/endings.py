"""How an attempt, or the way to one, can end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from loopd.errors import InputError
from loopd.formats.results import Record
from loopd.journal.facts import Outcome


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    cause: str
    detail: str = ""
    record: Record | None = None
    restart: Literal["simulator", "model"] | None = None
    """The process that must not reach the next attempt."""


class Fault(Exception):
    """Something other than the agent failed."""

    def __init__(self, cause: str, detail: str, restart: Literal["simulator", "model"] | None = None) -> None:
        super().__init__(detail)
        self.ending = Ending("infra_fault", cause, detail, restart=restart)


class Problem(NamedTuple):
    """A finding of preflight: a sentence or two, with the fix. Only a warning lets the run start."""

    text: str
    warning: bool = False


class Refusal(Exception):
    """The set-up cannot work, so trying again is pointless."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(problem.text for problem in problems if not problem.warning))
        self.problems = problems


class RefusedRun(InputError):
    """Preflight's refusal, as the user is told it."""

    def __init__(self, config: Path, problems: list[Problem]) -> None:
        super().__init__("\n".join(f"{config}: {problem.text}" for problem in problems if not problem.warning))
