"""Voiding what a warm agent drove, once it has failed its reuse check on any slot or before any resume."""

from loopd.journal.events import AttemptVoided
from loopd.journal.state import WARM, Attempt, RunState, is_failed_reuse


class Leaks:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._failed_after: dict[str, int] = {}

    def __contains__(self, agent: str) -> bool:
        return agent in self._failed_after

    def enter(self, *attempts: Attempt) -> list[AttemptVoided]:
        """Take in attempts that have ended, and return what must now be voided."""
        known = len(self._failed_after)
        for attempt in attempts:
            if any(map(is_failed_reuse, attempt.notes)):
                self._failed_after.setdefault(attempt.task.agent, attempt.id)
        suspects = self._state.attempts.values() if len(self._failed_after) > known else attempts
        return [self._void(attempt) for attempt in suspects if self._is_spoiled(attempt)]

    def _is_spoiled(self, attempt: Attempt) -> bool:
        warm = any(note.topic == WARM for note in attempt.notes)
        return warm and attempt.task.agent in self and attempt.may_count

    def _void(self, attempt: Attempt) -> AttemptVoided:
        check = self._failed_after[attempt.task.agent]
        reason = f"a warm agent drove it, and that agent failed its reuse check in attempt {check}"
        return AttemptVoided(attempt=attempt.id, by="daemon", reason=reason)
