"""Whether an attempt was driven by the same model as the agent's counted ones."""

import re
from pathlib import PurePath

from loopd.contract.inputs import SIMULATOR, InputsLoaded, KnownInputs


def changes(baseline: KnownInputs, loaded: InputsLoaded, route: str = "", town: str = "") -> dict[str, str]:
    """A phrase for each input of the baseline that has changed, or in whose place another file was loaded."""
    found = {
        name: f"{name} was {known}, and is now {digest}" if name == SIMULATOR else f"{name} changed"
        for name, digest in loaded.inputs.items()
        if (known := baseline.inputs.get(name, digest)) != digest
    }
    unread = [name for name in baseline.first if name not in loaded.inputs] if loaded.unread is None else loaded.unread
    for new, written in loaded.appeared.items():
        # A file that was there all along, or is named after this route, is only needed for the first time.
        if written <= baseline.since or new in baseline.inputs or _is_named_after(new, route, town):
            continue
        alike = [old for old in unread if old in baseline.inputs and _are_alike(old, new)]
        if loaded.inputs[new] not in (baseline.inputs[old] for old in alike):
            found |= {old: f"{new} was loaded in place of {old}" for old in alike[:1]}
    return found


def _is_named_after(path: str, route: str, town: str) -> bool:
    """A route's id may be a small number, which an epoch's can equal. So a short one must follow the word."""
    of_route = re.escape(route) if len(route) > 3 else rf"route\W?_?{re.escape(route)}"
    return bool(town and town.lower() in path.lower()) or bool(re.search(rf"{of_route}(?!\d)", path, re.IGNORECASE))


def _are_alike(old: str, new: str) -> bool:
    this, that = PurePath(old), PurePath(new)
    same_place = this.parent == that.parent or re.sub(r"\d+", "", this.name) == re.sub(r"\d+", "", that.name)
    return this.suffix == that.suffix and same_place
