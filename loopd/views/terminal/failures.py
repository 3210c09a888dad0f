"""Failures in words, for the commands and the console."""

from collections import Counter

from loopd.formats.success import SuccessRule
from loopd.journal.state import RunState
from loopd.results.failures import kind_name, points_by_task
from loopd.results.failures.incidents import Incident
from loopd.results.sources.result_set import ResultSet
from loopd.results.sources.runs import success_rule_of
from loopd.results.standing import Scored

_SUCCESS = {
    SuccessRule.NO_PENALTY: "with no penalty at all",
    SuccessRule.BENCH2DRIVE: "with no infraction except low speed",
    SuccessRule.FAIL2DRIVE: "with no infraction except low speed and leaving the lanes",
}


def circumstances(incident: Incident) -> str:
    """The incident's game time, speed and scenario."""
    at = incident.at
    when = f"{'about ' if at.estimated else ''}{at.game:.2f} s, {at.speed:.1f} m/s" if at else "time unknown"
    return f"{when}, in {incident.scenario}" if incident.scenario else when


def where_points_went(results: ResultSet) -> str | None:
    """The points that each kind of failure took off the driving score. None if there are none, or no score."""
    lost: Counter[str] = Counter()
    for points in points_by_task(results).values() if isinstance(results.standing, Scored) else ():
        lost.update(points)
    means = ((kind_name(kind).lower(), points / results.planned) for kind, points in lost.most_common())
    return ", ".join(f"{kind} {points:.1f}" for kind, points in means if points >= 0.05) or None


def what_figures_mean(state: RunState) -> str:
    return (
        "A route's score is the percentage that was driven, reduced by penalties. "
        f"A route is a success if it was finished {_SUCCESS[success_rule_of(state)]}."
    )
