"""How an agent's baseline follows from the log."""

from collections.abc import Collection
from dataclasses import replace

from pydantic import TypeAdapter

from loopd.contract.inputs import LOADED, SIMULATOR, KnownInputs, Loaded
from loopd.journal.events import Note

_LOADED = TypeAdapter(Loaded)


def with_note(loaded: Loaded, note: Note) -> Loaded:
    """What an attempt has loaded, once this note of it is known."""
    version = {name: digest for name, digest in loaded.inputs.items() if name == SIMULATOR}
    if note.topic == LOADED:
        loaded = _LOADED.validate_python(note.data)
    elif note.topic == "simulator" and note.data.get("version"):
        version = {SIMULATOR: str(note.data["version"])}
    else:
        return loaded
    return replace(loaded, inputs=loaded.inputs | version)


def extended(baseline: KnownInputs, loaded: Loaded, began: float) -> KnownInputs:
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
