"""Voids the results that an agent drove warm, once it fails its reuse check on any slot or before any resume."""

from collections.abc import Iterator

from loopd.journal.events import AttemptVoided
from loopd.journal.state import RunState


def warm_results_to_void(state: RunState) -> Iterator[AttemptVoided]:
    for reuse in state.reuse.values():
        if check := reuse.failed_after:
            reason = f"the agent drove it warm, and failed its reuse check in attempt {check.id}"
            yield from (
                AttemptVoided(attempt=one.id, by="daemon", reason=reason) for one in reuse.warm if one.may_count
            )
