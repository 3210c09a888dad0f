"""Agents' names where there is little room."""

import re
from collections.abc import Collection


def short_names(names: Collection[str], most: int) -> dict[str, str]:
    """Long names lose their middle, since checkpoints differ at the end. No two are made to look the same."""

    def without_middle(name: str) -> str:
        return f"{name[: most // 3]}…{name[most // 3 + 1 - most :]}"

    def without_shared_words(name: str) -> str:
        shared = set.intersection(*(set(re.findall(r"[^\W_]+", other)) for other in names if len(other) > most))
        return re.sub(
            r"[\W_]*…[\W_]*", "…", re.sub(r"[^\W_]+", lambda word: "…" if word[0] in shared else word[0], name)
        )

    for shorten in (without_middle, without_shared_words):
        found = {name: shorten(name) if len(name) > most else name for name in names}
        if len(set(found.values())) == len(found):
            return found
    return {name: name for name in names}
