"""Recomputes the official figures from the records, and finds inconsistencies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopd.contract.words import StampKind
from loopd.results.audit.coverage import coverage_findings
from loopd.results.audit.finding import Finding
from loopd.results.audit.fit import Fit, fit_rules
from loopd.results.audit.records import Range, limit_notes, record_findings, tick_rate_notes
from loopd.results.audit.stated import stated_findings
from loopd.results.output import Output
from loopd.results.sources.result_set import ResultSet
from loopd.results.standing import Standing, combined
from loopd.text import count


@dataclass(frozen=True)
class Checked:
    """What the checks say of one result set."""

    fit: Fit
    findings: list[Finding]
    fork_notes: list[str]

    @property
    def flaws(self) -> list[Finding]:
        """The findings other than missing results, which the totals already show."""
        return [finding for finding in self.findings if finding.kind != "missing"]

    @property
    def remarks(self) -> list[str]:
        """Caveats to show wherever the set's figures are shown."""
        fork = ["a fork's rules"] if self.fork_notes or self.fit.changed else []
        return fork + ([f"{count(len(self.flaws), 'finding')} of loopd audit"] if self.flaws else [])


@dataclass(frozen=True)
class Rerun:
    """A counted result of a task that an earlier attempt had already driven."""

    agent: str
    route: str
    seed: int
    attempt: int
    score: float
    floor: float
    detail: str


@dataclass(frozen=True)
class BundleFacts:
    anonymous: bool
    files: int
    traces: int
    """How many traces the audit judged again."""
    ticks: int
    drivers: dict[str, int]
    """How many of the counted results have each verdict."""
    scores: dict[str, float | None]
    """Each agent's driving score."""
    floors: dict[str, float | None]
    """Each agent's driving score if no rerun had raised a score."""
    reruns: list[Rerun]
    cannot_prove: str


class Audit(Output):
    records: int
    counted: int
    planned: int
    denominator_known: bool
    """False if `planned` is only what the files suggest, so that a missing file would not be seen."""
    driving_score: float | None
    success_rate: float | None
    """This and `driving_score` are over the tasks of all agents."""
    agents: dict[str, Standing]
    rest: dict[str, Standing]
    """If `--routes` names only some of the routes in an agent's files, the figures of the other routes."""
    rules: list[str]
    stamps: list[str]
    findings: list[Finding]
    notes: list[str]
    bundle: BundleFacts | None = None
    """Null unless a bundle was audited."""


def check(results: ResultSet, wall_game: Range | None = None, *, own_rules: bool = False) -> Checked:
    """With `own_rules`, the records are treated as a fork's even if no stamp says so."""
    every = [*results.counted.values(), *results.surplus, *(results.rest.counted.values() if results.rest else ())]
    records = [result.record for result in every if result.record]
    is_fork = own_rules or any(stamp.kind is StampKind.FORK for result in every for stamp in result.stamps)
    fit = fit_rules(records, results.rules, is_fork)
    findings = [*coverage_findings(results), *stated_findings(results), *record_findings(every, fit, wall_game)]
    return Checked(fit, findings, [*limit_notes(records, fit), *tick_rate_notes(every)])


def audit(sets: Sequence[ResultSet], wall_game: Range | None = None) -> Audit:
    """Check each set separately, and add up the results."""
    return added_up(sets, [check(results, wall_game) for results in sets])


def added_up(sets: Sequence[ResultSet], checks: Sequence[Checked]) -> Audit:
    findings, notes, rules = [], [], []
    for results, checked in zip(sets, checks, strict=True):
        whose = f"{results.name}: " if len(sets) > 1 else ""
        findings += [replace(finding, detail=whose + finding.detail) for finding in checked.findings]
        notes += [*filter(None, [results.question]), *results.notes, *(whose + note for note in checked.fork_notes)]
        notes += [f"{results.name} was {results.stopped}, so it has no score"] if results.stopped else []
        rules += [str(checked.fit)] if results.counted else []
    figures = combined([results.standing for results in sets])
    return Audit(
        records=sum(
            len(results.records) + len(results.surplus) + len(results.rest.records if results.rest else ())
            for results in sets
        ),
        counted=figures.counted,
        planned=figures.planned,
        denominator_known=all(results.denominator_known for results in sets),
        driving_score=figures.driving_score,
        success_rate=figures.success_rate,
        agents={results.name: results.standing for results in sets},
        rest={results.name: results.rest.standing for results in sets if results.rest},
        rules=list(dict.fromkeys(rules)),
        stamps=list(dict.fromkeys(stamp for results in sets for stamp in results.stamps)),
        findings=findings,
        notes=list(dict.fromkeys(notes)),
    )
