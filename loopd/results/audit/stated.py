"""Whether a file's own totals and means are what its records give."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loopd.formats.results import HEADLINE, ResultsFile
from loopd.formats.success import SuccessRule
from loopd.results.audit.finding import Finding
from loopd.results.sources.denominator import BENCH2DRIVE_ROUTES
from loopd.results.sources.files import results_of_file
from loopd.results.sources.result_set import ResultSet

_TOLERANCE = 0.0051  # a figure may have been rounded to two decimals


@dataclass(frozen=True, slots=True)
class _Mean:
    label: str
    stated: float
    total: float
    """The sum over the records."""

    def is_over(self, tasks: int) -> bool:
        return tasks > 0 and abs(self.total / tasks - self.stated) <= _TOLERANCE


def stated_findings(results: ResultSet) -> Iterator[Finding]:
    for path, file in results.files.items():
        yield from _counts(path, file)
        planned = _planned_for(path, file, results)
        for mean in _means(file):
            if planned and not mean.is_over(planned):
                yield _wrong_mean(path, mean, planned, file)


def _counts(path: Path, file: ResultsFile) -> Iterator[Finding]:
    held = len(file.records)
    for label, stated in (("eval num", file.stated_count), ("progress", next(iter(file.progress), None))):
        if stated not in (None, held):
            yield Finding("stated_total", None, f"{path}: {label} says {stated}, but the file holds {held} records.")
    if file.planned is not None and held > file.planned:
        yield Finding(
            "stated_total", None, f"{path}: progress plans {file.planned}, but the file holds {held} records."
        )


def _planned_for(path: Path, file: ResultsFile, results: ResultSet) -> int:
    """The number that this file's means must divide by: a shard's own total, or the whole set for a merged file."""
    if not file.merged:
        return max(file.planned or 0, len(file.records))
    seeds = {result.key.seed for result in results_of_file(path, file)}.intersection(results.seeds)
    return (results.planned + (results.rest.planned if results.rest else 0)) * max(len(seeds), 1) // len(results.seeds)


def _means(file: ResultsFile) -> Iterator[_Mean]:
    sums = {name: sum(getattr(record.scores, name) for record in file.records) for name in HEADLINE}
    if file.stated_driving_score is not None:
        yield _Mean("driving score", file.stated_driving_score, sums["score_composed"])
    if file.stated_success_rate is not None:
        successes = sum(map(SuccessRule.BENCH2DRIVE.met_by, file.records))  # only its tool states a success rate
        yield _Mean("success rate", 100 * file.stated_success_rate, 100 * successes)
    if file.stated_means:
        yield from (_Mean(f"mean {name}", getattr(file.stated_means, name), sums[name]) for name in HEADLINE)
    for name, value in zip(HEADLINE, file.values, strict=False):
        yield _Mean(f"{name} in values", value, sums[name])


def _wrong_mean(path: Path, mean: _Mean, planned: int, file: ResultsFile) -> Finding:
    right = f"{mean.total / planned:.2f} over the {planned} planned"
    # Some divisor fits nearly any mean, so try only those that known tools use.
    divisors = (len(file.records), file.planned or 0, BENCH2DRIVE_ROUTES)
    divisor = next((tasks for tasks in divisors if mean.is_over(tasks)), None)
    if divisor:
        detail = f"{path}: the stated {mean.label}, {mean.stated:.2f}, divides by {divisor}. It should be {right}."
        return Finding("denominator", None, detail)
    return Finding(
        "stated_total", None, f"{path}: the stated {mean.label} is {mean.stated:.2f}; the records give {right}."
    )
