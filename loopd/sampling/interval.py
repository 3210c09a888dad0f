"""An interval for the mean of all planned scores, which holds at every look at once.

docs/contributing/proofs.md has the proof.

It keeps each mean m that betting has not ruled out (Waudby-Smith and Ramdas, "Estimating means of bounded random
variables by betting"). Staking the share c on a score x multiplies the wealth by 1 - c + c·x/m. Their theorem is for
plain random draws, and loopd's come in rounds, so the wealth is read in two ways that hold for rounds.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ERROR = 0.05
"""The chance that the interval ever misses, half on each side."""

_STAKES = np.array([0.05, 0.16, 0.35, 0.5, 0.9])[:, None]
_WEIGHTS = np.array([0.03, 0.07, 0.4, 0.3, 0.2])
_AT_ROUND_ENDS = 0.8  # the share of the error for the tests at the ends of rounds, if the run has one seed
_FIRST_LOOK = 5  # fewer scores rule out almost nothing
_HALVINGS = 12


def interval(
    seen: Sequence[float | None], places: int, tasks: int, width: int | None, most: Sequence[float | None] = ()
) -> tuple[float, float]:
    """`seen` has a score from 0 to 100 for each of the first places of the order, or None if that place is empty.

    The whole order has `places` places, which hold `tasks` tasks. `width` is the size of a round, or None if several
    seeds are driven: a route's other seeds are then still unknown when a round ends. If some scores are not known,
    `seen` has the least that each can be, and `most` the most.
    """
    worst, best = (np.clip(np.array(scores, dtype=float) / 100, 0, 1) for scores in (seen, most or seen))
    low, high = _lower_bound(worst, places, tasks, width), 1 - _lower_bound(1 - best, places, tasks, width)
    return 100 * min(low, high), 100 * max(low, high)


def _lower_bound(scores: Floats, places: int, tasks: int, width: int | None) -> float:
    """The evidence falls as the mean rises, so bisection finds the highest mean that is ruled out."""
    empty = np.isnan(scores)
    low = float(np.nansum(scores)) / tasks
    high = low + 1 - np.count_nonzero(~empty) / tasks
    looks = 1 / np.arange(_FIRST_LOOK, max(width or places, _FIRST_LOOK) + 1)
    looks /= looks.sum()
    for _ in range(_HALVINGS if high - low > 1e-9 else 0):
        mean = (low + high) / 2
        filled = np.where(empty, mean, scores)  # This leaves the mean of all places equal to that of the tasks.
        evidence = _at_every_look(filled, mean, looks)
        if width:
            at_ends = _at_round_ends(filled, mean, places, width)
            evidence = max((1 - _AT_ROUND_ENDS) * evidence, _AT_ROUND_ENDS * at_ends)
        low, high = (mean, high) if evidence >= 2 / ERROR else (low, mean)
    return float(low)


def _wealth(ratios: Floats) -> Floats:
    logs = np.cumsum(np.log(1 - _STAKES + _STAKES * ratios), axis=1)
    wealth: Floats = _WEIGHTS @ np.exp(np.clip(logs, -100, 100))
    return wealth


def _at_every_look(scores: Floats, mean: float, looks: Floats) -> float:
    """At any fixed place the expected wealth is at most 1, and so is that of a weighted sum over the places."""
    wealth = _wealth(scores[: len(looks) + _FIRST_LOOK - 1] / mean)[_FIRST_LOOK - 1 :]
    return float(wealth @ looks[: len(wealth)])


def _at_round_ends(scores: Floats, mean: float, places: int, width: int) -> float:
    """Bet against the mean of what was left when each round began. From round to round, that is a supermartingale."""
    whole = scores[: len(scores) // width * width].reshape(-1, width)
    sums = whole.sum(axis=1)
    left = (places * mean - (np.cumsum(sums) - sums)) / (places - width * np.arange(len(whole)))
    return float(_wealth((whole / left[:, None]).ravel())[width - 1 :: width].max(initial=0))
