"""Voiding what a warm agent drove, once it has failed its reuse check on any slot or before any resume."""

from collections.abc import Iterator

from loopd.journal.events import AttemptVoided
from loopd.journal.state import RunState


def warm_results_to_void(state: RunState) -> Iterator[AttemptVoided]:
    for reuse in state.reuse.values():
        if check := reuse.failed_after:
            reason = f"a warm agent drove it, and that agent failed its reuse check in attempt {check.id}"
            yield from (
                AttemptVoided(attempt=one.id, by="daemon", reason=reason) for one in reuse.warm if one.may_count
            )
