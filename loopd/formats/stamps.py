"""A stamp says how a result differs from one that follows the benchmark's rules."""

from typing import NamedTuple

from loopd.contract.words import StampKind

_KINDS = {kind.value: kind for kind in StampKind}


class Stamp(NamedTuple):
    kind: StampKind
    text: str
    """For people only. Code decides by the kind."""

    @property
    def summary(self) -> str:
        """The text for counting the stamps of many results. All reruns share one, because each rerun's own text
        describes its task."""
        return "rerun of a task that had been driven" if self.kind is StampKind.RERUN else self.text

    @classmethod
    def of(cls, word: str, text: str) -> "Stamp":
        return cls(_KINDS.get(word, StampKind.OTHER), text)
