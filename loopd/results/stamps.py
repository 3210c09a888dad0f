"""What makes a score something other than the benchmark's."""

from loopd.contract.words import StampKind
from loopd.formats.stamps import Stamp
from loopd.journal.events import Note
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import PRACTICE_STAMP
from loopd.results.skipped_scenarios import is_void_for_a_skip, skipped
from loopd.schedule import counted_attempts
from loopd.text import some

_PRACTICE = Stamp(StampKind.PRACTICE, PRACTICE_STAMP)

Stamps = dict[int, tuple[Stamp, ...]]


def counted_stamps(state: RunState) -> list[str]:
    stamps = stamps_by_attempt(state)
    return list(dict.fromkeys(stamp.summary for attempt in counted_attempts(state) for stamp in stamps[attempt.id]))


def stamps_by_attempt(state: RunState) -> Stamps:
    on_practice = state.header.config.get("simulator", {}).get("kind") == "practice"
    shared = dict.fromkeys([_PRACTICE if on_practice else None, *map(_stamp, state.notes)])
    return {
        attempt.id: tuple(
            dict.fromkeys(
                filter(None, [*shared, *_own_stamps(attempt), _acceptance(attempt), *_accepted_changes(state, attempt)])
            )
        )
        for attempt in state.attempts.values()
    }


def _own_stamps(attempt: Attempt) -> list[Stamp | None]:
    """A route that counts in spite of a skip is the benchmark's own, unlike one whose scenarios loopd did not run."""
    if not (attempt.counted_after_all and is_void_for_a_skip(attempt)):
        return list(map(_stamp, attempt.notes))
    others = (_stamp(note) for note in attempt.notes if note.topic != StampKind.SCENARIOS)
    return [*others, Stamp(StampKind.SKIPPED, f"counted without its scenario {', '.join(skipped(attempt))}")]


def _acceptance(attempt: Attempt) -> Stamp | None:
    if attempt.accepted is None:
        return None
    text = f"void attempt accepted by the user (driver {attempt.driver.verdict}): {attempt.accepted.reason}"
    return Stamp(StampKind.ACCEPTED, text)


def _accepted_changes(state: RunState, attempt: Attempt) -> list[Stamp]:
    return [
        Stamp(StampKind.ACCEPTED, f"a change of {some(event.changed, 3)} was accepted by the user: {event.reason}")
        for event in state.accepted_changes
        if event.agent == attempt.task.agent and (not attempt.ended or attempt.ended.utc > event.utc)
    ]


def _stamp(note: Note) -> Stamp | None:
    """The two commonest stamps get one wording, as their notes' text differs from route to route."""
    if note.topic == "simulator" and note.data.get("practice"):
        return _PRACTICE
    if note.topic == StampKind.SCENARIOS and note.data.get("missing"):
        return Stamp(StampKind.SCENARIOS, "scenarios not run")
    return Stamp.of(note.topic, note.text) if note.level == "stamp" else None
