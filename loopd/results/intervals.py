"""95% intervals. They use scipy.special, which imports in a fraction of the time of scipy.stats."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

FEWEST_ROUTES = 10

_TAIL = 0.025
_NO_WIDTH = 0.005  # both ends would be printed as one number

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Interval(NamedTuple):
    low: float
    high: float


def mean_interval(values: Sequence[float], least: float, most: float) -> Interval | None:
    """The interval for a mean over routes, clipped to the possible values. None if there are too few routes.

    A few routes often all score 100, though the next may not. So the spread is taken to be at least what one more
    route would give, at the far end of the scale.
    """
    if len(values) < FEWEST_ROUTES:
        return None
    return t_interval(values, least, most, outlier=least if 2 * statistics.fmean(values) > least + most else most)


def one_for_each_drive(by_route: Mapping[str, float], paths: Mapping[str, str]) -> list[float]:
    """Merge routes that share a path into one sample. The values keep their mean and give a cluster-robust spread."""
    if not paths:
        return list(by_route.values())
    mean = statistics.fmean(by_route.values())
    drives = grouped(((route in paths, paths.get(route, route)), value - mean) for route, value in by_route.items())
    return [mean + sum(offsets) * len(drives) / len(by_route) for offsets in drives.values()]


def t_interval(
    values: Sequence[float], least: float, most: float, outlier: float | None = None, among: int = 1
) -> Interval | None:
    """Student's t interval for the mean. None if the values have no spread, as the true spread is then unknown.

    The spread is at least that of equal values with one `outlier` among them. If this is one `among` several
    intervals, it is widened so that they all hold together in 95% of cases (Bonferroni).
    """
    from scipy.special import stdtrit

    if len(values) < 2:
        return None
    mean = statistics.fmean(values)
    floor = 0 if outlier is None else abs(outlier - mean) / math.sqrt(len(values) + 1)
    quantile = float(stdtrit(len(values) - 1, 1 - _TAIL / among))
    margin = quantile * max(statistics.stdev(values), floor) / math.sqrt(len(values))
    return Interval(max(mean - margin, least), min(mean + margin, most)) if margin > _NO_WIDTH else None


def rate_interval(percent: float, trials: int) -> Interval | None:
    """The Clopper-Pearson interval, in percent, which stays wide when every trial went the same way."""
    from scipy.special import betaincinv

    if trials < FEWEST_ROUTES:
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
