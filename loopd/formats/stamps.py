"""A stamp says why a score is not the benchmark's own."""

from typing import NamedTuple

from loopd.contract.words import StampKind

_KINDS = {kind.value: kind for kind in StampKind}


class Stamp(NamedTuple):
    kind: StampKind
    text: str
    """For people only. Code decides by the kind."""

    @property
    def summary(self) -> str:
        """For where many results' stamps are tallied. Each rerun's own text tells of its own task."""
        return "rerun of a task that had been driven" if self.kind is StampKind.RERUN else self.text

    @classmethod
    def of(cls, word: str, text: str) -> "Stamp":
        return cls(_KINDS.get(word, StampKind.OTHER), text)
