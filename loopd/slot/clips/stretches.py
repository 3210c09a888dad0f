"""Which ticks become clips, and which frames can be forgotten. This does no I/O."""

from collections.abc import Iterator
from itertools import groupby

from loopd.journal.attempt_files import FRAMES_PER_SECOND, Clip

BEFORE, AFTER = 5, 2
"""Game seconds that a clip shows around an event."""
LONGEST = 20
"""Game seconds. A longer stretch becomes several clips, so that few frames wait in memory."""


class Stretches:
    def __init__(self, *, everything: bool) -> None:
        self._everything = everything
        self.rate = FRAMES_PER_SECOND
        """Ticks in a second of game time."""
        self._latest = 0
        self._undecided: list[int] = []
        self._wanted: set[int] = set()

    def add(self, tick: int) -> None:
        self._latest = tick
        self._undecided.append(tick)

    def mark(self, tick: int) -> None:
        """Ask for a clip around this tick."""
        self._wanted.update(self._around(tick))

    def settle(self, standing_since: int | None = None, *, over: bool = False) -> tuple[list[Clip], list[int]]:
        """Return the clips that are complete, and the ticks that no clip can need any more. Each tick is returned once.

        A stall is recognised long after it began, so the ticks around `standing_since` are kept.
        """
        held = self._around(standing_since) if standing_since else ()
        longest = LONGEST * self.rate

        def is_open(tick: int) -> bool:
            return not over and (tick >= self._latest - BEFORE * self.rate or tick in held)

        clips: list[Clip] = []
        forgotten: list[int] = []
        undecided: list[int] = []
        for wanted, ticks in self._runs():
            if wanted:
                whole = len(ticks) // longest * longest if is_open(ticks[-1] + 1) else len(ticks)
                clips += [Clip(ticks[at], ticks[min(at + longest, whole) - 1]) for at in range(0, whole, longest)]
                undecided += ticks[whole:]
            else:
                undecided += filter(is_open, ticks)
                forgotten += (tick for tick in ticks if not is_open(tick))
        self._undecided = undecided
        return clips, forgotten

    def _around(self, tick: int) -> range:
        return range(tick - BEFORE * self.rate, tick + AFTER * self.rate + 1)

    def _runs(self) -> Iterator[tuple[bool, list[int]]]:
        """Yield groups of consecutive undecided ticks that are either all wanted or all unwanted."""

        def key(numbered: tuple[int, int]) -> tuple[bool, int]:
            index, tick = numbered
            return self._everything or tick in self._wanted, tick - index

        for (wanted, _), run in groupby(enumerate(self._undecided), key):
            yield wanted, [tick for _, tick in run]
