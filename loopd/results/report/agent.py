"""Everything that the report says of one agent."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from statistics import fmean, stdev
from typing import Annotated, TypeVar, get_args

from pydantic import Field

from loopd.errors import InputError
from loopd.formats.success import SuccessRule
from loopd.journal.profile import StepCosts
from loopd.results.audit import check
from loopd.results.audit.finding import Finding
from loopd.results.intervals import Interval, grouped, mean_interval, one_for_each_drive, rate_interval, t_interval
from loopd.results.profiles import logged_costs
from loopd.results.report.abilities import Ability, MeanAbility, abilities, map_note, mean_ability
from loopd.results.report.bench2drive import MeanOverRoutes, efficiency, smoothness
from loopd.results.report.benchmark import benchmark_figures
from loopd.results.report.infractions import Infraction, infractions, rate_remarks
from loopd.results.report.trust import Trust, trust
from loopd.results.sources.result_set import ResultSet
from loopd.results.standing import FIGURES, Totals, over_counted
from loopd.results.traits import Trait, routes_by
from loopd.sampling.estimate import ScoreEstimate

T = TypeVar("T")


@dataclass(frozen=True)
class Intervals:
    """Over routes: how far the figure might move on other, similar routes. Over seeds: how far on another seed."""

    driving_score_over_routes: Interval | None
    success_rate_over_routes: Interval | None
    driving_score_over_seeds: Interval | None
    success_rate_over_seeds: Interval | None


@dataclass(frozen=True)
class AgentReport(Totals):
    agent: str
    condition: str | None
    """`agent` and `condition` are the two parts of the name. `condition` is null if there is none."""
    reruns: int | None
    """How many counted results are of a task that had been driven before. Null for results files that cannot tell."""
    driving_score_floor: float | None
    """The driving score if each rerun had kept the worst that its earlier attempts earned."""
    driving_score_without_skipped: float | None
    """The driving score without the routes that count although a scenario was not built. Null if there are none."""
    estimate: ScoreEstimate | None
    stopped: str | None
    """What a race has decided, if it stopped the agent. Its figures are then null."""
    under_way: bool
    """Whether some task may still get a result. The agent then has no score, and its figures are lower bounds."""
    partial: bool
    """A task has no result, or a file that could not be read may have planned more."""
    rest: Totals | None
    """If `--routes` names only some of the routes in the files, the figures of the other routes."""
    over_counted: Totals
    intervals: Intervals
    seeds: dict[int, Totals]
    deviations: dict[str, float]
    """The sample standard deviation over the seeds, by the name of the figure or ability. Empty for one seed."""
    by: dict[Trait, dict[str, Totals]]
    """The figures of each scenario type, town and weather."""
    rules: str
    route_set: str | None
    """The published set that the routes are, or are part of."""
    denominator_known: bool
    """False if `planned` is only what the files suggest, so that a missing file would not be seen."""
    success_rule: SuccessRule
    infractions: dict[str, Infraction]
    benchmark_figures: dict[str, float]
    """The figures of Fail2Drive, Longest6 or Town13 on their routes. Otherwise the means of HiDrive's factors."""
    abilities: dict[str, Ability]
    mean_ability: MeanAbility | None
    needs_maps: str | None
    """Why there is no mean ability, and how to get it."""
    efficiency: MeanOverRoutes | None
    smoothness: MeanOverRoutes | None
    stamps: dict[str, int]
    other_stamps: Annotated[dict[str, int], Field(exclude=True)]
    """For the plots: the stamps without that of the agent's condition."""
    trust: Trust
    profile: StepCosts | None
    """Where the time of the agent's steps went, over all its attempts."""
    remarks: list[str]
    """Caveats to show wherever these figures are shown."""
    findings: list[Finding]
    """The audit's findings, apart from missing results."""
    notes: list[str]


def agent_report(results: ResultSet) -> AgentReport:
    checked, figures = check(results), results.standing
    seeds = {seed: results.of_seed(seed).standing.totals for seed in results.seeds}
    notes = [*results.notes, *checked.fork_notes]
    # Records with few infractions fit several rule sets. The routes then show which benchmark they belong to.
    on_its_routes = results.known_set is not None and results.known_set.benchmark == "bench2drive"
    is_bench2drive = "bench2drive" in (checked.fit.names if on_its_routes else [checked.fit.rules.name])
    is_bench2drive &= not results.stopped  # An agent stopped by the race gets no figures for a paper.
    groups = abilities(results) if is_bench2drive else {}
    needs_maps = map_note(results) if is_bench2drive else None
    notes += filter(None, [needs_maps])
    metrics = filter(None, map(results.metrics_file, results.counted.values()))
    return AgentReport(
        **asdict(figures.totals),
        agent=results.agent or results.name,
        condition=results.condition.name if results.condition else None,
        reruns=figures.reruns,
        driving_score_floor=figures.driving_score_floor,
        driving_score_without_skipped=results.score_without_skipped,
        estimate=results.estimate,
        stopped=results.stopped,
        under_way=results.under_way,
        partial=figures.counted < figures.planned or bool(results.unreadable),
        rest=results.rest.standing.totals if results.rest else None,
        over_counted=over_counted(figures),
        intervals=_intervals(results),
        seeds=seeds,
        deviations=_deviations(results, is_bench2drive),
        by={trait: _by(results, trait) for trait in get_args(Trait)},
        rules=str(checked.fit),
        route_set=results.known_set.title if results.known_set else None,
        denominator_known=results.denominator_known,
        success_rule=results.success_rule,
        infractions=infractions(results.records, checked.fit.rules),
        benchmark_figures={} if results.stopped else benchmark_figures(results),
        abilities=groups,
        mean_ability=mean_ability(groups),
        needs_maps=needs_maps,
        efficiency=_measure(efficiency, results.records, notes) if is_bench2drive else None,
        smoothness=None if results.stopped else _measure(smoothness, metrics, notes),
        stamps=results.stamps,
        other_stamps=results.other_stamps,
        trust=trust(results),
        profile=logged_costs(results.attempts),
        remarks=results.remarks + checked.remarks + rate_remarks(results, checked.fit.rules),
        findings=checked.flaws,
        notes=notes,
    )


def _by(results: ResultSet, trait: Trait) -> dict[str, Totals]:
    return {group: results.of_routes(routes).standing.totals for group, routes in routes_by(results, trait).items()}


def _deviations(results: ResultSet, with_abilities: bool) -> dict[str, float]:
    if len(results.seeds) < 2 or results.stopped:
        return {}
    seeds = [_named_figures(results.of_seed(seed), with_abilities) for seed in results.seeds]
    return {name: stdev(each[name] for each in seeds) for name in seeds[0] if all(name in each for each in seeds)}


def _named_figures(results: ResultSet, with_abilities: bool) -> dict[str, float]:
    groups = abilities(results) if with_abilities else {}
    figures = {name: getattr(results.figures, name) for name in FIGURES} | benchmark_figures(results)
    if mean := mean_ability(groups):
        figures["mean_ability"] = mean.success_rate
    return figures | {group: ability.success_rate for group, ability in groups.items()}


def _intervals(results: ResultSet) -> Intervals:
    """A route is one sample, however many seeds drove it. A missing result is a 0, as in the figure itself."""
    if results.stopped:
        return Intervals(None, None, None, None)
    seeds = [results.of_seed(seed).figures for seed in results.seeds]
    by_route = grouped((key.route, result.score) for key, result in results.counted.items())
    means = dict.fromkeys(results.routes, 0.0) | {route: sum(each) / len(seeds) for route, each in by_route.items()}
    scores = one_for_each_drive(means, results.same_drives)
    scores += [0] * (seeds[0].planned - len(means))
    return Intervals(
        driving_score_over_routes=mean_interval(scores, 0, 100),
        success_rate_over_routes=rate_interval(results.figures.success_rate, len(scores)),
        driving_score_over_seeds=t_interval([seed.driving_score for seed in seeds], 0, 100),
        success_rate_over_seeds=t_interval([seed.success_rate for seed in seeds], 0, 100),
    )


def _measure(metric: Callable[[T], float | None], inputs: Iterable[T], notes: list[str]) -> MeanOverRoutes | None:
    """The mean over the routes. A route with damaged input is left out, with a note."""
    values = []
    for each in inputs:
        try:
            values.append(metric(each))
        except InputError as error:
            notes.append(f"Left out of {metric.__name__}: {error}")
    known = [value for value in values if value is not None]
    return MeanOverRoutes(fmean(known), len(known)) if known else None
