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
    """How many counted results are of a task that had been driven before. Null for results files that cannot tell."""
    driving_score_floor: float | None
    """The driving score if each rerun had kept the worst that its earlier attempts earned."""
    crashes: int
    """How many counted results ended through the agent's own fault."""
    estimate: ScoreEstimate | None
    stopped: str | None
    under_way: bool
    """Whether some task may still get a result. The figures are then only the least that the agent can get."""
    tested_under: str | None
    """The definition of its condition. The figures are then not the benchmark's own."""

    @property
    def totals(self) -> Totals:
        return Totals(self.planned, self.counted, self.driving_score, self.success_rate, self.completion)

    @property
    def caveats(self) -> list[str]:
        said = [count(self.reruns, "rerun")] if self.reruns else []
        score, floor = self.driving_score, self.driving_score_floor
        if not self.under_way and score is not None and floor is not None and is_raised(score, floor):
            said.append(f"score floor {floor:.2f}")
        return said + ([f"{count(self.crashes, 'route')} ended by a crash of the agent"] if self.crashes else [])

    def __str__(self) -> str:
        if self.stopped:
            said = f"{self.stopped}; {self.estimate}" if self.estimate else self.stopped
        elif self.under_way:
            said = f"{self.estimate}; no score yet" if self.estimate else "no score yet"
        elif not self.counted:
            said = "no score"
        else:
            said = f"driving score {self.driving_score:.2f}, success rate {self.success_rate:.1f}%"
        under = [f"under a condition ({self.tested_under}), so not the benchmark's own score"]
        return ", ".join([said, *self.caveats, *(under if self.tested_under else [])])


@dataclass(frozen=True, slots=True)
class Scored(_Standing):
    """Nothing is left to drive. A task that was skipped or set aside counts 0."""

    driving_score: float
    success_rate: float
    completion: float


@dataclass(frozen=True, slots=True)
class Partial(_Standing):
    """The agent is under way, so views show its estimated score and no final score."""

    driving_score: float
    success_rate: float
    completion: float


@dataclass(frozen=True, slots=True)
class StoppedByRace(_Standing):
    """The agent has no figures: a mean over the routes that a race happened to drive could be mistaken for a score."""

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
    under_way: bool = False,
    of_a_run: bool = True,
    tested_under: str | None = None,
) -> Standing:
    """Compute the standing from the results that count. A result without a record counts 0."""
    knows_reruns = of_a_run or (bool(results) and all(result.rerun is not None for result in results))
    reruns = sum(bool(result.rerun) for result in results) if knows_reruns else None
    crashes = sum(result.crashed for result in results)
    if stopped:
        totals = planned, len(results), None, None, None
        return StoppedByRace(*totals, reruns, None, crashes, estimate, stopped, under_way, tested_under)
    records, tasks = [result.record for result in results if result.record], planned or 1
    return (Partial if under_way else Scored)(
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
        under_way=under_way,
        tested_under=tested_under,
    )


def is_raised(score: float, floor: float) -> bool:
    """Whether the score is above the floor when both are printed with two decimals."""
    return score - floor >= 0.005


def over_counted(totals: Totals) -> Totals:
    """The same figures over only the tasks that have a result. These are not the official figures, so label them."""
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
