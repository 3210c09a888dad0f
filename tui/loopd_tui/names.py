"""Short forms of agents' names. Checkpoints have long names that differ in a few characters, mostly at the end."""

from functools import lru_cache

WIDTH = 18
_HEAD = 6


@lru_cache(8)
def short_names(names: tuple[str, ...]) -> dict[str, str]:
    """For each name that is cut, the longest first. No two names come out the same."""
    longest_first = sorted(names, key=len, reverse=True)
    for width in range(WIDTH, max(map(len, names), default=0)):
        for head in (_HEAD, *range(width - 1)):
            cut = {name: f"{name[:head]}…{name[head + 1 - width :]}" for name in longest_first if len(name) > width}
            if len({cut.get(name, name) for name in names}) == len(names):
                return cut
    return {}
