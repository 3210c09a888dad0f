"""An agent's headline figures. Light enough to call on every event."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer

from loopd.contract.words import Outcome
from loopd.formats.benchmarks import route_set_of
from loopd.formats.results import Record
from loopd.formats.success import SuccessRule, success_rule
from loopd.journal.state import RunState
from loopd.results.reruns import earlier_drives, floor
from loopd.text import count

FIGURES = ("driving_score", "success_rate", "completion")

Figure = Annotated[float, PlainSerializer(lambda value: None if math.isnan(value) else value, return_type=float | None)]
"""NaN, and in JSON null, for an agent that a race stopped. Nothing that is worked out from it can pass for a score."""


@dataclass(frozen=True, slots=True)
class Totals:
    """The figures run from 0 to 100 and are over the planned tasks: one without a result counts 0."""

    planned: int
    counted: int
    driving_score: Figure
    success_rate: Figure
    completion: Figure

    @property
    def partial(self) -> bool:
        return self.counted < self.planned

    def withheld(self) -> "Totals":
        return Totals(self.planned, self.counted, math.nan, math.nan, math.nan)

    def over_counted(self) -> "Totals":
        """The same figures over only the tasks that have a result. Not the official ones, so label them."""
        scale = self.planned / self.counted if self.counted else 0
        figures = (self.driving_score, self.success_rate, self.completion)
        return Totals(self.counted, self.counted, *(figure * scale for figure in figures))


def combined(parts: Sequence[Totals]) -> Totals:
    """The figures over all the parts' tasks."""
    planned = sum(part.planned for part in parts)
    sums = [sum(getattr(part, name) * part.planned for part in parts) for name in FIGURES]
    return Totals(planned, sum(part.counted for part in parts), *(total / (planned or 1) for total in sums))


def totals(results: Iterable[Record | None], planned: int, rule: SuccessRule) -> Totals:
    """`results` has an item for each counted task; None if it counts without a record, and so as 0."""
    counted = list(results)
    records = [record for record in counted if record]
    divisor = planned or 1
    return Totals(
        planned=planned,
        counted=len(counted),
        driving_score=sum(record.scores.score_composed for record in records) / divisor,
        success_rate=100 * sum(map(rule.met_by, records)) / divisor,
        completion=sum(record.scores.score_route for record in records) / divisor,
    )


def success_rule_of(state: RunState) -> SuccessRule:
    return success_rule(route_set_of(state.routes.values()), state.header.rules == "bench2drive")


def agent_totals(state: RunState, agent: str) -> Totals:
    attempts = [state.counted(task) for task in state.tasks if task.agent == agent]
    figures = totals((attempt.record for attempt in attempts if attempt), len(attempts), success_rule_of(state))
    return figures.withheld() if agent in state.agents_stopped else figures


@dataclass(frozen=True, slots=True)
class Caveats:
    reruns: int
    """The counted results that followed an attempt which had driven."""
    driving_score_floor: Figure
    crashes: int
    """The counted results that the agent's own fault ended."""

    def __str__(self) -> str:
        least = "" if math.isnan(self.driving_score_floor) else f", score floor {self.driving_score_floor:.2f}"
        crashes = f", {count(self.crashes, 'route')} ended by a crash of the agent" if self.crashes else ""
        return f"{count(self.reruns, 'rerun')}{least}{crashes}"


def caveats(state: RunState, agent: str) -> Caveats:
    planned = [state.counted(task) for task in state.tasks if task.agent == agent]
    counted = [attempt for attempt in planned if attempt]
    least = sum(floor(state, attempt) for attempt in counted) / (len(planned) or 1)
    return Caveats(
        reruns=sum(bool(earlier_drives(state, attempt)) for attempt in counted),
        driving_score_floor=math.nan if agent in state.agents_stopped else least,
        crashes=sum(attempt.outcome is Outcome.AGENT_FAULT for attempt in counted),
    )
