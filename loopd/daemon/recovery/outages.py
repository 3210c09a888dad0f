"""Tracks which slot waits for which dependency, how long it pauses, and when `recovery.patience` runs out."""

from dataclasses import dataclass

from loopd.daemon.recovery.failure_source import Dependency

FIRST_PAUSE = 1
LONGEST_PAUSE = 120
CONFIRMED_AFTER = 3
"""With fewer failures than this, loopd sends no notification, and the outage does not time out however long it is."""


def growing_pause(failures: int, first: float = FIRST_PAUSE, longest: float = LONGEST_PAUSE) -> float:
    return float(min(first * 2 ** min(failures - 1, 30), longest))


@dataclass
class Outage:
    began_utc: float
    deadline: float
    next_try: float = 0
    failures: int = 0
    is_hopeless: bool = False


class Outages:
    """Outages are tracked per slot, so that a slot with a bad GPU does not delay the others."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._open: dict[tuple[int, Dependency], Outage] = {}

    def fail(self, slot: int, dependency: Dependency, now: float, utc: float) -> Outage:
        outage = self._open.setdefault((slot, dependency), Outage(utc, now + self._patience))
        outage.failures += 1
        outage.is_hopeless = now >= outage.deadline and outage.failures >= CONFIRMED_AFTER
        outage.next_try = min(now + growing_pause(outage.failures), outage.deadline)
        return outage

    def end(self, slot: int, *dependencies: Dependency) -> None:
        for dependency in dependencies:
            self._open.pop((slot, dependency), None)

    def keep_only(self, dependencies: set[Dependency]) -> None:
        self._open = {
            (slot, dependency): outage
            for (slot, dependency), outage in self._open.items()
            if dependency in dependencies
        }

    def on(self, slot: int) -> list[Dependency]:
        return [dependency for number, dependency in self._open if number == slot]

    def anywhere(self) -> set[Dependency]:
        return {dependency for _, dependency in self._open}

    def pause_left(self, slot: int, dependency: Dependency, now: float) -> float:
        outage = self._open.get((slot, dependency))
        return max(outage.next_try - now, 0) if outage else 0

    def patience_left(self, slot: int, dependency: Dependency, now: float) -> float:
        return max(self._open[slot, dependency].deadline - now, 0)
