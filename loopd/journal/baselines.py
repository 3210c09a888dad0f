"""Derives an agent's recorded files and settings (`baseline`) from the log, and checks them against the disk."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from loopd.contract.inputs import SIMULATOR, InputsLoaded, KnownInputs, file_digest, file_state, named_after
from loopd.journal.events import ChangesAccepted
from loopd.journal.facts import SimulatorMet


def with_fact(loaded: InputsLoaded, fact: InputsLoaded | SimulatorMet) -> InputsLoaded:
    """Update what an attempt has loaded with this fact. The simulator's version counts as an input."""
    if isinstance(fact, SimulatorMet):
        return InputsLoaded({SIMULATOR: fact.version}) if fact.version else loaded
    return replace(fact, inputs=fact.inputs | {name: loaded.inputs[name] for name in {SIMULATOR} & {*loaded.inputs}})


def extended(baseline: KnownInputs, loaded: InputsLoaded, began: float, route: str = "", town: str = "") -> KnownInputs:
    """Add what a counted attempt loaded to `baseline`. A recorded digest is replaced only after `accepted`."""
    adds = loaded.inputs.keys() - baseline.inputs.keys() or loaded.large or loaded.own or loaded.made or loaded.code
    if not adds or loaded.revision not in (None, baseline.revision):
        return baseline
    own, code = {*baseline.own, *loaded.own}, baseline.code | loaded.code | baseline.code
    fresh = {path for path in baseline.made if path in loaded.inputs}
    inputs = {name: digest for name, digest in (loaded.inputs | baseline.inputs).items() if name not in own | fresh}
    files = [path for path in inputs if path.startswith("/") and not named_after(path, route, town)]
    return replace(
        baseline,
        inputs=inputs,
        large=baseline.large | loaded.large,
        own=sorted(own),
        made={path: digest for path, digest in (baseline.made | loaded.made).items() if path not in own},
        code=code,
        pinned=baseline.pinned or loaded.pinned,
        first=[path for path in baseline.first if path in inputs] if baseline.since else files,
        ready=baseline.ready if baseline.since else loaded.ready,
        since=baseline.since or (began if files or code else 0),
    )


def with_code_of(baseline: KnownInputs, other: KnownInputs) -> KnownInputs:
    """Copy the pinned code of `other` into `baseline`.

    Nothing is copied if `baseline` has its own pinned code, or if `other` predates a change that the user accepted.
    """
    if baseline.pinned or not other.pinned or other.revision < baseline.revision:
        return baseline
    return replace(baseline, code=other.code, pinned=other.pinned)


def accepted(baseline: KnownInputs, event: ChangesAccepted) -> KnownInputs:
    """Forget the changed inputs, so that the next counted attempt records them again."""
    kept = {} if event.anew else {name: old for name, old in baseline.inputs.items() if name not in event.changed}
    return KnownInputs(kept, baseline.large, baseline.own, revision=baseline.revision + 1)


def digest_now(path: str, baseline: KnownInputs) -> str | None:
    """None if the file is gone."""
    with suppress(OSError):
        state = file_state(os.stat(path))
        return baseline.large.get(state) or _digest(path, state)
    return None


@lru_cache(maxsize=10_000)  # Views ask several times a second.
def _digest(path: str, state: str) -> str:
    return file_digest(os.open(path, os.O_RDONLY | os.O_NONBLOCK))


def edited_code(baseline: KnownInputs) -> list[str]:
    """The pinned files that now differ on this host. Empty if the agent's folder is not on this host."""
    if not any(map(os.path.isdir, map(os.path.dirname, baseline.code))):
        return []
    return [path for path, digest in baseline.code.items() if digest_now(path, baseline) != digest]
