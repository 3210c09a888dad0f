"""How an agent's baseline follows from the log."""

from collections.abc import Collection
from dataclasses import replace

from loopd.contract.inputs import SIMULATOR, InputsLoaded, KnownInputs
from loopd.journal.facts import SimulatorMet


def with_fact(loaded: InputsLoaded, fact: InputsLoaded | SimulatorMet) -> InputsLoaded:
    """What an attempt has loaded, once this is known. The simulator's version counts as an input."""
    if isinstance(fact, SimulatorMet):
        inputs = loaded.inputs | ({SIMULATOR: fact.version} if fact.version else {})
        return InputsLoaded(inputs, loaded.large, loaded.own, loaded.appeared, loaded.unread)
    return replace(
        fact, inputs=fact.inputs | {name: loaded.inputs[name] for name in loaded.inputs.keys() & {SIMULATOR}}
    )


def extended(baseline: KnownInputs, loaded: InputsLoaded, began: float) -> KnownInputs:
    """With what a counted attempt loaded. Only `without` lets a digest be replaced."""
    if loaded.inputs.keys() <= baseline.inputs.keys() and not (loaded.large or loaded.own):
        return baseline
    own = {*baseline.own, *loaded.own}
    inputs = {name: digest for name, digest in (loaded.inputs | baseline.inputs).items() if name not in own}
    is_settled = baseline.first and all(name in baseline.inputs for name in baseline.first)
    first = baseline.first if is_settled else list(dict.fromkeys([*baseline.first, *loaded.inputs]))
    return replace(
        baseline,
        inputs=inputs,
        large=baseline.large | loaded.large,
        own=sorted(own),
        first=[name for name in first if name in inputs and name.startswith("/")],
        since=baseline.since if is_settled else began,
    )


def without(baseline: KnownInputs, names: Collection[str]) -> KnownInputs:
    """After the user accepted that these changed. The next counted attempt gives their new digests."""
    inputs = {name: digest for name, digest in baseline.inputs.items() if name not in names}
    return replace(baseline, inputs=inputs, revision=baseline.revision + 1)
