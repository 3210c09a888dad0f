"""Failures in words, for the commands and the console."""

from collections import Counter

from loopd.formats.rules import load_rules
from loopd.formats.success import SuccessRule
from loopd.journal.state import RunState
from loopd.results.failures import ending_kind, kind_name, points_lost
from loopd.results.failures.incidents import Incident
from loopd.results.sources.runs import success_rule_of

_SUCCESS = {
    SuccessRule.NO_PENALTY: "with no penalty at all",
    SuccessRule.BENCH2DRIVE: "with no infraction but slowness",
    SuccessRule.FAIL2DRIVE: "with no infraction but slowness and leaving the lanes",
}


def circumstances(incident: Incident) -> str:
    """Its game time, speed and scenario."""
    at = incident.at
    when = f"{'about ' if at.estimated else ''}{at.game:.2f} s, {at.speed:.1f} m/s" if at else "time unknown"
    return f"{when}, in {incident.scenario}" if incident.scenario else when


def where_points_went(state: RunState, agent: str) -> str | None:
    """The points that each kind of failure took off the agent's driving score. None if there are none."""
    tasks, rules = [task for task in state.tasks if task.agent == agent], load_rules(state.header.rules)
    lost: Counter[str] = Counter()
    for task in tasks:
        attempt = state.counted(task)
        lost.update(points_lost(attempt.record, rules, ending_kind(attempt)) if attempt else {"no result": 100})
    means = ((kind_name(kind).lower(), points / len(tasks)) for kind, points in lost.most_common())
    return ", ".join(f"{kind} {points:.1f}" for kind, points in means if points >= 0.05) or None


def what_figures_mean(state: RunState) -> str:
    return (
        "A route scores the percentage that was driven, less penalties. "
        f"It is a success if it was finished {_SUCCESS[success_rule_of(state)]}."
    )
