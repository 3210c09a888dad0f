"""An agent's figures. Every view gets them from `standing_of`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from loopd.formats.success import SuccessRule
from loopd.sampling.estimate import ScoreEstimate
from loopd.text import count

if TYPE_CHECKING:
    from loopd.results.sources.result_set import Result

FIGURES = ("driving_score", "success_rate", "completion")


@dataclass(frozen=True, slots=True)
class Totals:
    """The figures run from 0 to 100 and are over the planned tasks: one without a result counts 0.

    They are null for an agent that a race stopped.
    """

    planned: int
    counted: int
    driving_score: float | None
    success_rate: float | None
    completion: float | None


@dataclass(frozen=True, slots=True)
class _Standing(Totals):
    reruns: int | None
    """The counted results that followed an attempt which had driven. Null for results files that cannot tell."""
    driving_score_floor: float | None
    """The driving score if each rerun had kept the worst that its earlier attempts earned."""
    crashes: int
    """The counted results that the agent's own fault ended."""
    estimate: ScoreEstimate | None
    stopped: str | None

    @property
    def totals(self) -> Totals:
        return Totals(self.planned, self.counted, self.driving_score, self.success_rate, self.completion)

    @property
    def caveats(self) -> str:
        least = "" if self.driving_score_floor is None else f", score floor {self.driving_score_floor:.2f}"
        crashes = f", {count(self.crashes, 'route')} ended by a crash of the agent" if self.crashes else ""
        return f"{count(self.reruns or 0, 'rerun')}{least}{crashes}"

    def __str__(self) -> str:
        if self.stopped:
            return self.stopped
        return f"driving score {self.driving_score:.2f}, success rate {self.success_rate:.1f}%, {self.caveats}"


@dataclass(frozen=True, slots=True)
class Scored(_Standing):
    """Every task has a result."""

    driving_score: float
    success_rate: float
    completion: float


@dataclass(frozen=True, slots=True)
class Partial(_Standing):
    """Some task has no result, so the figures are the least that the agent can get."""

    driving_score: float
    success_rate: float
    completion: float


@dataclass(frozen=True, slots=True)
class StoppedByRace(_Standing):
    """It has no figures: a mean over the routes that a race happened to drive would pass for a score."""

    stopped: str
    """What the race has decided."""


Standing = Scored | Partial | StoppedByRace


def standing_of(
    results: "Collection[Result]",
    planned: int,
    rule: SuccessRule,
    estimate: ScoreEstimate | None = None,
    stopped: str | None = None,
    *,
    of_a_run: bool = True,
) -> Standing:
    """From the results that count. One without a record counts 0."""
    knows_reruns = of_a_run or (bool(results) and all(result.rerun is not None for result in results))
    reruns = sum(bool(result.rerun) for result in results) if knows_reruns else None
    crashes = sum(result.crashed for result in results)
    if stopped:
        return StoppedByRace(planned, len(results), None, None, None, reruns, None, crashes, estimate, stopped)
    records, tasks = [result.record for result in results if result.record], planned or 1
    return (Partial if len(results) < planned else Scored)(
        planned=planned,
        counted=len(results),
        driving_score=sum(record.scores.score_composed for record in records) / tasks,
        success_rate=100 * sum(map(rule.met_by, records)) / tasks,
        completion=sum(record.scores.score_route for record in records) / tasks,
        reruns=reruns,
        driving_score_floor=sum(result.floor or 0 for result in results) / tasks if knows_reruns else None,
        crashes=crashes,
        estimate=estimate,
        stopped=None,
    )


def over_counted(totals: Totals) -> Totals:
    """The same figures over only the tasks that have a result. Not the official ones, so label them."""
    scale = totals.planned / totals.counted if totals.counted else 0
    figures = (totals.driving_score, totals.success_rate, totals.completion)
    return Totals(totals.counted, totals.counted, *(figure and figure * scale for figure in figures))


def combined(parts: Sequence[Standing]) -> Totals:
    """The figures over all the parts' tasks."""
    planned, counted = sum(part.planned for part in parts), sum(part.counted for part in parts)
    if any(isinstance(part, StoppedByRace) for part in parts):
        return Totals(planned, counted, None, None, None)
    sums = [sum(getattr(part, name) * part.planned for part in parts) for name in FIGURES]
    return Totals(planned, counted, *(total / (planned or 1) for total in sums))
