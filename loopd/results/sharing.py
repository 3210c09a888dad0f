"""What slots gain from sharing a GPU, as a run with `slots = "auto"` measured it. A host with no GPU counts as one."""

from bisect import bisect
from collections.abc import Sequence

import numpy as np

from loopd.journal.events import SlotsDecided
from loopd.journal.state import Attempt

NEARLY_THE_BEST = 0.9


class Sharing:
    def __init__(self, decisions: Sequence[SlotsDecided] = ()) -> None:
        self._decisions = decisions
        self.gpus = 1
        """How many GPUs the measured host had in use."""
        self.gains = {1.0: 1.0}
        """By slots on each GPU, their ticks per second over those of one."""
        for found in filter(None, (decision.comparison for decision in decisions)):
            self.gpus = max(found.gpus, 1)
            if found.more > self.gpus:
                self.gains[found.more / self.gpus] = self.gain(found.fewer / self.gpus) * found.gain

    @property
    def is_measured(self) -> bool:
        return len(self.gains) > 1

    @property
    def best(self) -> float:
        """The fewest slots on each GPU that come near the highest gain."""
        return min(each for each, gain in self.gains.items() if gain >= NEARLY_THE_BEST * max(self.gains.values()))

    def gain(self, on_each_gpu: float) -> float:
        """Slots beyond the most that were tried gain nothing."""
        levels = sorted(self.gains)
        return float(np.interp(on_each_gpu, levels, [self.gains[level] for level in levels]))

    def slowdown(self, on_each_gpu: float) -> float:
        """How much longer a route takes than on a GPU of its own. 1 if that was not measured."""
        return max(on_each_gpu / self.gain(on_each_gpu), 1) if self.is_measured else 1

    def slowdown_of(self, attempt: Attempt) -> float:
        """By the number of slots halfway through it."""
        halfway = (attempt.started.utc + (attempt.ended or attempt.started).utc) / 2
        taken = bisect(self._decisions, halfway, key=lambda decision: decision.utc)
        return self.slowdown(self._decisions[taken - 1].slots / self.gpus) if taken else 1
