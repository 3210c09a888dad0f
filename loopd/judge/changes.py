"""Whether an attempt was driven by the same model as the agent's counted ones."""

import re
from pathlib import PurePath

from loopd.contract.inputs import MEMBERS, WEIGHTS, InputsLoaded, KnownInputs, named_after
from loopd.journal.upgrade import comes_with_loopd

UNPINNED = "its code"
"""The attempt began before another attempt pinned the code, so it ran edited code. The next runs the pinned code."""


def changes(baseline: KnownInputs, loaded: InputsLoaded, route: str = "", town: str = "") -> dict[str, str]:
    """Return a description of each input of the model that differs from the agent's recorded files and settings."""
    inputs = {name: digest for name, digest in baseline.inputs.items() if not comes_with_loopd(name)}
    known = baseline.made | inputs | baseline.code
    found = {
        name: f"{name} was {known[name]}, and is now {digest}" if name[0] not in "/$" else f"{name} changed"
        for name, digest in loaded.inputs.items()
        if known.get(name, digest) != digest
    }
    for name, second in loaded.replaced.items():
        found[name] = f"{name} was {loaded.inputs.get(name)}, and became {second} during the drive"
    if edited := [path for path, digest in loaded.code.items() if known.get(path, digest) != digest]:
        found |= {UNPINNED if baseline.pinned else edited[0]: f"{edited[0]} was edited before the code was pinned"}
    if not baseline.since:
        return found
    digests = loaded.made | loaded.inputs
    unread = [path for path in baseline.first if path not in digests] if loaded.unread is None else loaded.unread
    found |= {path: f"{path} is gone" for path in loaded.gone}
    fresh = {path: baseline.since + 1 for path in loaded.made if path.endswith(MEMBERS)}
    for new, appeared in (fresh | loaded.appeared).items():
        if new in known or digests[new] in map(known.get, unread):  # A known file may only have moved.
            continue
        of_the_route, is_new = named_after(new, route, town), appeared > baseline.since
        of_this_route = (old for old in unread if re.search(of_the_route, PurePath(old).name))
        alike = [old for old in (of_this_route if of_the_route else baseline.first) if _are_alike(old, new)]
        joins = alike and new.endswith(MEMBERS)  # Otherwise a fresh file is a scratch file.
        if (replaced := [old for old in alike if old in unread]) and (new.endswith(WEIGHTS) or is_new):
            found[replaced[0]] = f"{new} was loaded in place of {replaced[0]}"
        elif is_new and not of_the_route and (joins or (new not in fresh and new.endswith((*WEIGHTS, ".py")))):
            found[new] = f"{new} is a new file that the model did not load before"
    return found


def _are_alike(old: str, new: str) -> bool:
    this, that = PurePath(old), PurePath(new)
    same_place = this.parent == that.parent or re.sub(r"\d+", "", this.name) == re.sub(r"\d+", "", that.name)
    return this.suffix == that.suffix and same_place
