"""A stamp says why a score is not the benchmark's own."""

import re
from typing import NamedTuple

from loopd.contract.words import StampKind

# The wording of exports that hold no kinds. It stays as it is when the wording of new stamps changes.
_STORED_TEXTS = {
    StampKind.PRACTICE: r"practice simulator: not a CARLA score$",
    StampKind.SCENARIOS: r"scenarios not run$",
    StampKind.ACCEPTED: r"void attempt accepted by the user",
    StampKind.FORK: r"SimLingo's Bench2Drive ",
    StampKind.GNSS: r"GNSS readings are corrected",
    StampKind.WARM: r"The agent was warm",
    StampKind.UNCHECKED: r"The reuse check could not be made",
    StampKind.OVERRIDE: r".*; the rules say ",
    StampKind.BLUEPRINT: r"\S* stood in for ",
}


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
        return cls(next((kind for kind in StampKind if kind == word), StampKind.OTHER), text)

    @classmethod
    def from_stored_text(cls, text: str) -> "Stamp":
        return cls(next((kind for kind, said in _STORED_TEXTS.items() if re.match(said, text)), StampKind.OTHER), text)
