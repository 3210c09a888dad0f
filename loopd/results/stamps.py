"""The stamps of a run's attempts. Each says how a result differs from the benchmark's rules."""

from collections.abc import Iterator

from loopd.contract.words import StampKind
from loopd.formats.stamps import Stamp
from loopd.journal.facts import PRACTICE
from loopd.journal.state import Attempt, RunState
from loopd.results.skipped_scenarios import is_void_for_a_skip, skipped
from loopd.schedule import counted_attempts
from loopd.text import some

Stamps = dict[int, tuple[Stamp, ...]]

UNDER_A_CONDITION = "under a condition: not the benchmark's own score"


def counted_stamps(state: RunState) -> list[str]:
    """The stamps of the counted results. All conditions share one line, as a sweep has many."""
    stamps = stamps_by_attempt(state)
    alike = dict.fromkeys(stamps[attempt.id] for attempt in counted_attempts(state))
    said = dict.fromkeys(stamp.summary for each in alike for stamp in each if stamp.kind is not StampKind.CONDITION)
    names = dict.fromkeys(label.name for label in state.conditions.values() if label.settings)
    return [*said, *([f"{UNDER_A_CONDITION} ({some(names, 3)})"] if names else [])]


def stamps_by_attempt(state: RunState) -> Stamps:
    on_practice = state.header.config.get("simulator", {}).get("kind") == "practice"
    shared = [PRACTICE] * on_practice + [fact for fact in state.facts if isinstance(fact, Stamp)]
    # Warm results are unchecked if their agent's reuse check is still due, and it has never passed one.
    unchecked = {
        one.id for reuse in state.reuse.values() if reuse.owed_after and not reuse.has_passed for one in reuse.warm
    }

    def stamps(attempt: Attempt) -> Iterator[Stamp]:
        yield from (*shared, *_own_stamps(attempt))
        if attempt.id in unchecked:
            yield Stamp(StampKind.UNCHECKED, "The agent was warm, and its reuse check has not been made")
        if attempt.accepted:
            text = f"void attempt accepted by the user (driver {attempt.driver.verdict}): {attempt.accepted.reason}"
            yield Stamp(StampKind.ACCEPTED, text)
        yield from _accepted_changes(state, attempt)

    return {attempt.id: tuple(dict.fromkeys(stamps(attempt))) for attempt in state.attempts.values()}


def _own_stamps(attempt: Attempt) -> list[Stamp]:
    """A route that counts although a scenario was not built gets the stamp `skipped` in place of `scenarios`.

    The benchmark counts such a route too, unlike a route whose scenarios loopd did not run.
    """
    if not (attempt.counted_after_all and is_void_for_a_skip(attempt)):
        return attempt.stated(Stamp)
    others = (stamp for stamp in attempt.stated(Stamp) if stamp.kind is not StampKind.SCENARIOS)
    return [*others, Stamp(StampKind.SKIPPED, f"counted without its scenario {', '.join(skipped(attempt))}")]


def _accepted_changes(state: RunState, attempt: Attempt) -> list[Stamp]:
    return [
        Stamp(StampKind.ACCEPTED, f"a change of {some(event.changed, 3)} was accepted by the user: {event.reason}")
        for event in state.accepted_changes
        if event.agent == attempt.task.agent and (not attempt.ended or attempt.ended.utc > event.utc)
    ]
