"""95% intervals. They use scipy.special, which imports in a fraction of the time of scipy.stats."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

_TAIL = 0.025

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Interval(NamedTuple):
    low: float
    high: float


def mean_interval(values: Sequence[float], least: float, most: float) -> Interval | None:
    """Student's t interval for the mean, cut to the values that are possible. None for fewer than two values."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return None
    mean = statistics.fmean(values)
    margin = float(stdtrit(len(values) - 1, 1 - _TAIL)) * statistics.stdev(values) / math.sqrt(len(values))
    return Interval(max(mean - margin, least), min(mean + margin, most))


def rate_interval(percent: float, trials: int) -> Interval | None:
    """The Clopper-Pearson interval, in percent, which stays wide when every trial went the same way."""
    from scipy.special import betaincinv

    if trials < 2:
        return None
    wins = percent / 100 * trials
    low = betaincinv(wins, trials - wins + 1, _TAIL) if percent > 0 else 0
    high = betaincinv(wins + 1, trials - wins, 1 - _TAIL) if percent < 100 else 1
    return Interval(100 * float(low), 100 * float(high))


def grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
