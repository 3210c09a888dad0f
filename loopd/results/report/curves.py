"""Conditions that differ in one number only, as curves of the driving score against that number."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from pydantic import JsonValue

from loopd.config.conditions import NO_CHANGE, changes_in, definition_of
from loopd.results.intervals import Interval, grouped
from loopd.results.report.agent import AgentReport
from loopd.results.report.conditions import ConditionEffect

_LARGEST = 1e100


@dataclass(frozen=True)
class Point:
    value: float
    name: str
    """Its key in `agents` and in `conditions`."""
    driving_score: float | None
    """Null while the agent is under way, or if it was stopped by the race."""
    interval: Interval | None
    """The driving score's interval over routes."""


@dataclass(frozen=True)
class Curve:
    setting: str
    """The key whose value varies."""
    fixed: str
    """The definition of the settings that all the curve's points have in common."""
    lines: dict[str, list[Point]]
    """By agent, in the order of the values."""


def curves(effects: Mapping[str, ConditionEffect], agents: Mapping[str, AgentReport]) -> list[Curve]:
    """A curve needs two values for some agent. A condition without the curve's setting gives the neutral value."""
    changes = {name: changes_in(effect.settings) for name, effect in effects.items()}
    # If several conditions make the same changes, take the clean one, or else the first.
    in_order = sorted(effects, key=lambda name: effects[name].clean != name)
    by_meaning = grouped(((effects[name].agent, definition_of(changes[name])), name) for name in in_order)
    found: dict[tuple[str, str], dict[str, dict[float, str]]] = {}
    for name, effect in effects.items():
        for key, value in changes[name].items():
            if (number := _number(key, value)) is None:
                continue
            rest = {other: its for other, its in changes[name].items() if other != key}
            line = found.setdefault((key, definition_of(rest)), {}).setdefault(effect.agent, {})
            line.setdefault(number, name)
            if key in NO_CHANGE and (zero := by_meaning.get((effect.agent, definition_of(changes_in(rest))))):
                line[NO_CHANGE[key]] = zero[0]
    return [
        Curve(key, fixed, {agent: _points(line, agents) for agent, line in lines.items()})
        for (key, fixed), lines in found.items()
        if any(len(line) > 1 for line in lines.values())
    ]


def _number(key: str, value: JsonValue) -> float | None:
    """A variable's value is always text, but it may spell a number."""
    if isinstance(value, str) and key.startswith("env."):
        with suppress(ValueError):
            value = float(value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return float(value) if isinstance(value, int | float) and is_number and abs(value) < _LARGEST else None


def _points(line: Mapping[float, str], agents: Mapping[str, AgentReport]) -> list[Point]:
    return [
        Point(value, name, None, None)
        if agents[name].under_way
        else Point(value, name, agents[name].driving_score, agents[name].intervals.driving_score_over_routes)
        for value, name in sorted(line.items())
    ]
