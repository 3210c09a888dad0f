"""How an attempt, or the way to one, can end."""

from dataclasses import dataclass
from typing import Literal

from loopd.formats.results import Record
from loopd.journal.events import AttemptEnded
from loopd.journal.facts import Outcome
from loopd.text import with_detail

# The one interruption that another try is unlikely to escape.
OUTLASTED = "outlasted_job"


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


def describe(ended: AttemptEnded) -> str:
    return with_detail(ended.cause, ended.detail)
