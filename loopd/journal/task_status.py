"""The status of a task. `RunState.status` returns one of these, and the queue and every view use it."""

from dataclasses import dataclass

from loopd.journal.events import AgentStopped


@dataclass(frozen=True, slots=True)
class Waiting:
    """A slot may take the task."""


@dataclass(frozen=True, slots=True)
class Running:
    attempt: int


@dataclass(frozen=True, slots=True)
class Counted:
    attempt: int


@dataclass(frozen=True, slots=True)
class SetAside:
    """The recovery policy stopped retrying the task. The next `loopd start` tries it again."""

    reason: str

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True, slots=True)
class SkippedByUser:
    """The user skipped the task. It stays skipped after a resume."""

    reason: str

    def __str__(self) -> str:
        return f"skipped by the user: {self.reason}"


@dataclass(frozen=True, slots=True)
class SparedByRace:
    decision: AgentStopped


TaskStatus = Waiting | Running | Counted | SetAside | SkippedByUser | SparedByRace
