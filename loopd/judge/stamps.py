"""What makes a score something other than the benchmark's."""

from loopd.journal.events import Note
from loopd.journal.facts import PRACTICE_STAMP
from loopd.journal.state import Attempt, RunState
from loopd.schedule import counted_attempts

NO_SCENARIOS = "scenarios not run"

Stamps = dict[int, tuple[str, ...]]


def counted_stamps(state: RunState) -> list[str]:
    stamps = stamps_by_attempt(state)
    return list(dict.fromkeys(stamp for attempt in counted_attempts(state) for stamp in stamps[attempt.id]))


def stamps_by_attempt(state: RunState) -> Stamps:
    on_practice = state.header.config.get("simulator", {}).get("kind") == "practice"
    shared = dict.fromkeys([PRACTICE_STAMP if on_practice else None, *map(_stamp, state.notes)])
    return {
        attempt.id: tuple(dict.fromkeys(filter(None, [*shared, *map(_stamp, attempt.notes), _acceptance(attempt)])))
        for attempt in state.attempts.values()
    }


def _acceptance(attempt: Attempt) -> str | None:
    if attempt.accepted is None:
        return None
    return f"void attempt accepted by the user (driver {attempt.driver.verdict}): {attempt.accepted.reason}"


def _stamp(note: Note) -> str | None:
    """The two commonest stamps get one wording, as their notes' text differs from route to route."""
    if note.topic == "simulator" and note.data.get("practice"):
        return PRACTICE_STAMP
    if note.topic == "scenarios" and note.data.get("missing"):
        return NO_SCENARIOS
    return note.text if note.level == "stamp" else None
