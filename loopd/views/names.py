"""Shortening agents' names to fit a small space."""

import re
from collections.abc import Collection

_NUMBER = r"\d+(?:\.\d+)*(?:[eE][-+]?\d+)?"
_WORD = re.compile(rf"(?:{_NUMBER}|[^\W_])+")


def short_names(names: Collection[str], most: int) -> dict[str, str]:
    """Cut the middle out of long names, because checkpoint names differ at the end. Different names stay different.

    A number such as 1e-4 is kept whole or left out, as a part of it would read as another number.
    """

    def without_middle(name: str) -> str:
        head, tail = most // 3, len(name) + most // 3 + 1 - most
        for start, end in (number.span() for number in re.finditer(_NUMBER, name)):
            head, tail = start if start < head < end else head, end if start < tail < end else tail
        return f"{name[:head]}…{name[tail:]}"

    def without_shared_words(name: str) -> str:
        shared = set.intersection(*(set(_WORD.findall(other)) for other in names if len(other) > most))
        return re.sub(r"[\W_]*…[\W_]*", "…", _WORD.sub(lambda word: "…" if word[0] in shared else word[0], name))

    for shorten in (without_middle, without_shared_words):
        found = {name: shorten(name) if len(name) > most else name for name in names}
        if len(set(found.values())) == len(found):
            return found
    return {name: name for name in names}
