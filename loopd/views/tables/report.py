"""The report as tables. A table that does not apply has no rows."""

import re
from collections.abc import Callable
from dataclasses import replace

from loopd.contract.words import Outcome
from loopd.formats.success import SuccessRule
from loopd.results.intervals import Interval, grouped
from loopd.results.report import Report
from loopd.results.report.agent import AgentReport
from loopd.results.report.rows import AttemptRow
from loopd.results.sources.result_set import Key
from loopd.results.standing import Totals, is_raised
from loopd.results.traits import Trait
from loopd.text import some, some_tasks
from loopd.views.tables import ESTIMATE, Cell, Mean, Obvious, Row, Shown, Span, Spread, Table, Tally, Unfinished
from loopd.views.tables.conditions import conditions_table, effect_cells
from loopd.views.terminal.step_costs import in_sentences

_MOST_SIDE_BY_SIDE = 6  # agents that fit side by side
_MOST_SPELT_OUT = 3  # findings of one kind that get a row each
_MOST_MISSING = 20  # tasks with one reason that get a row each
_MORE_IS_BETTER = re.compile(r"(?i)(driving score|success rate|harmonic mean|penalty| %)$")
_IN_PRINT = (
    "Agent", "Race", *ESTIMATE, "Driving score", "Reruns", "Score floor", "Score interval, routes", "Success %",
    "Completion %",
)  # fmt: skip
_SUCCESS = {
    SuccessRule.BENCH2DRIVE: "by Bench2Drive's rule",
    SuccessRule.FAIL2DRIVE: "by Fail2Drive's rule",
    SuccessRule.NO_PENALTY: "completion with no penalty",
}


def report_tables(report: Report) -> dict[str, Table]:
    """Return every table, keyed by the name that `--table` takes."""
    success = " or ".join(dict.fromkeys(_SUCCESS[agent.success_rule] for agent in report.agents.values()))
    planned = f"Figures are over all planned tasks, unless labelled otherwise. Success is {success}. Intervals are 95%."
    if any(_says_floor(agent) for agent in report.agents.values()):
        planned += " The floor is the score if each rerun task had kept the worst result of its attempts."
    planned += _score_caption(report)
    rates = (
        "Rates are computed as the evaluator does: per km driven, or as the total km for leaving the lanes. "
        "Under Leaderboard 1.0, the routes' rates are summed."
    )
    if any(agent.rules.startswith("bench2drive") for agent in report.agents.values()):
        rates += " Bench2Drive records a speed for each part of a route, without a penalty."
    stalls = [_problem(None, None, "stalls", sentence) for sentence in report.recurring_stalls]
    problems = [*_missing(report), *_faulty_attempts(report), *stalls, *_findings(report)]
    notes: list[Row] = [{"Agent": name, "Note": note} for name, agent in report.agents.items() for note in agent.notes]
    groups = (
        "Over the routes with a result, as in Bench2Drive's tools. "
        "The 'planned' figures count a route without a result as a failure."
    )
    has_results = any(agent.counted for agent in report.agents.values())
    infractions = _per_agent(report, "Infractions: times (rate)", _infractions, rates)
    scores = _per_agent(report, "Scores", _scores, planned)
    changed = " The figures of an agent under a condition are not the benchmark's own." * report.is_under_a_condition
    benchmark = (_deviation_caption(report) + changed).strip()
    return {
        "scores": replace(scores, rows=_with_effects(report, scores.rows)),
        "conditions": conditions(report),
        "seeds": _seeds(report),
        "rest": _rest(report),
        "infractions": infractions if has_results else replace(infractions, rows=[]),
        "benchmark": _per_agent(report, "The benchmark's own figures", _benchmark, benchmark),
        "abilities": _per_agent(report, "Abilities", _abilities, groups + changed),
        "trust": _per_agent(report, "Trust", _trust),
        "time": _wall_time(report),
        "problems": Table("Problems", problems),
        "routes": _routes(report),
        "notes": Table("Notes", notes),
    }


def conditions(report: Report) -> Table:
    agents = {name: report.agents[name] for name in report.conditions}
    scores = {name: {"Score": _spread(agent, "driving_score", agent.driving_score)} for name, agent in agents.items()}
    table = conditions_table(report.conditions, scores, {name: agent.planned for name, agent in agents.items()})
    remarks = {name: agent.remarks for name, agent in agents.items()}
    return replace(table, caption=(table.caption + _deviation_caption(report)).strip(), remarks=remarks)


def _with_effects(report: Report, rows: list[Row]) -> list[Row]:
    """Add the cells of the conditions table to each row. Only CSV and `--columns` show the added cells."""

    def cells(name: str) -> Row:
        if not (effect := report.conditions.get(name)):
            return {}
        row = {
            "Base agent": effect.agent,
            "Condition": effect.condition,
            **effect_cells(effect, report.agents[name].planned),
        }
        return {
            header: cell if isinstance(cell, Obvious | Unfinished) else Obvious(cell) for header, cell in row.items()
        }

    return [row | cells(str(row["Agent"])) for row in rows]


def for_a_paper(scores: Table) -> Table:
    """The scores table with few enough columns for print. The remarks say which tasks have no result."""
    has_one_rule_set = len({row.get("Rules") for row in scores.rows}) == 1
    kept = {*_IN_PRINT, *([] if has_one_rule_set else ["Rules"])}
    rows = [{header: cell for header, cell in row.items() if header in kept} for row in scores.rows]
    return replace(scores, rows=rows)


def every_figure(report: Report) -> Table:
    """A row for each agent, from which `--columns` makes a paper's table."""
    rows: list[Row] = [
        {"Agent": name, **_scores(agent), **_benchmark(agent), **_ability_figures(agent)}
        for name, agent in report.agents.items()
    ]
    caption = _score_caption(report).strip()
    return Table("Scores", _with_effects(report, rows), caption, _remarks(report), scores=_more_is_better(report, rows))


def grouped_table(report: Report, trait: Trait) -> Table:
    rows: list[Row] = [
        {
            "Agent": name,
            trait.capitalize(): group,
            "Planned": figures.planned,
            "Counted": figures.counted,
            **_part(agent, figures),
        }
        for name, agent in report.agents.items()
        for group, figures in agent.by[trait].items()
    ]
    return Table(f"Scores by {trait}", rows, "Over the planned tasks.", _remarks(report))


def _part(agent: AgentReport, figures: Totals) -> Row:
    """The figures of one seed or group of routes. An unfinished run shows them only for the finished groups."""
    cells = {
        "Driving score": figures.driving_score,
        "Success %": figures.success_rate,
        "Completion %": figures.completion,
    }
    is_open = agent.under_way and figures.counted < figures.planned
    return {header: Unfinished(cell) if is_open else cell for header, cell in cells.items()}


def _rest(report: Report) -> Table:
    rows: list[Row] = [
        {
            "Agent": name,
            "Routes": which,
            "Planned": figures.planned,
            "Counted": figures.counted,
            **_part(agent, figures),
        }
        for name, agent in report.agents.items()
        if agent.rest
        for which, figures in (("those of --routes", agent), ("the others", agent.rest))
    ]
    return Table("Selected routes and other routes", rows, "Over the planned tasks.", _remarks(report))


def _spread(agent: AgentReport, name: str, value: float | None) -> Cell:
    if value is None:
        return Unfinished(None)
    return _result(agent, Spread(value, agent.deviations[name]) if name in agent.deviations else value)


def _result(agent: AgentReport, cell: Shown, *, is_obvious: bool = False) -> Cell:
    if cell is None:
        return None
    return Unfinished(cell) if agent.under_way else Obvious(cell) if is_obvious else cell


def _more_is_better(report: Report, rows: list[Row]) -> set[str]:
    """The headers of the columns in which higher is better. Empty if the agents did not take the same test."""
    definitions = {report.conditions[name].definition if name in report.conditions else "" for name in report.agents}
    if len(definitions) > 1 or report.has_different_routes:
        return set()
    headers = {header for row in rows for header in row}
    return {header for header in headers if _MORE_IS_BETTER.search(header)}


def _score_caption(report: Report) -> str:
    estimate = " An estimate is a forecast, not a result." * any(agent.estimate for agent in report.agents.values())
    routes = " The agents drove different routes, so their figures cannot be compared." * report.has_different_routes
    return _deviation_caption(report) + estimate + routes


def _deviation_caption(report: Report) -> str:
    seeds = sorted({len(agent.seeds) for agent in report.agents.values() if agent.deviations and not agent.under_way})
    return f" ± is the standard deviation over {' or '.join(map(str, seeds))} seeds." if seeds else ""


def _remarks(report: Report) -> dict[str, list[str]]:
    return {name: agent.remarks for name, agent in report.agents.items()}


def _per_agent(report: Report, title: str, cells: Callable[[AgentReport], Row], caption: str = "") -> Table:
    """Papers put agents in rows. Scores and abilities have few enough columns for that; the others are transposed."""
    rows: list[Row] = [{"Agent": name, **row} for name, agent in report.agents.items() if (row := cells(agent))]
    table = Table(title, rows, caption, _remarks(report), scores=_more_is_better(report, rows))
    if len(rows) > _MOST_SIDE_BY_SIDE:
        rows = list(map(_without_zeros, rows)) if cells in (_infractions, _trust) else rows
        return replace(table, rows=rows, splits=True)
    return replace(table, transposed="on a terminal" if cells in (_scores, _benchmark, _abilities) else "always")


def _without_zeros(row: Row) -> Row:
    """With many agents, a column that is 0 for all of them is left out."""
    return {
        header: Obvious(cell) if isinstance(cell, int | Tally) and cell in (0, (0, 0)) else cell
        for header, cell in row.items()
    }


def _says_floor(agent: AgentReport) -> bool:
    score, floor = agent.driving_score, agent.driving_score_floor
    return not agent.under_way and score is not None and floor is not None and is_raised(score, floor)


def _scores(agent: AgentReport) -> Row:
    intervals, is_whole = agent.intervals, agent.counted == agent.planned
    counted_only = agent.over_counted.driving_score, agent.over_counted.success_rate
    score, success = (None if agent.under_way else _result(agent, each, is_obvious=is_whole) for each in counted_only)
    row: Row = {
        "Planned": agent.planned,
        "Counted": agent.counted,
        **_estimate(agent),
        "Driving score": _spread(agent, "driving_score", agent.driving_score),
        "Reruns": Obvious(0) if agent.reruns == 0 else agent.reruns,
        "Score floor": _result(agent, agent.driving_score_floor, is_obvious=not _says_floor(agent)),
        "Score without skipped": agent.driving_score_without_skipped,
        "Score interval, routes": _result(agent, intervals.driving_score_over_routes),
        "Score interval, seeds": _result(agent, intervals.driving_score_over_seeds),
        "Success %": _spread(agent, "success_rate", agent.success_rate),
        "Success interval, routes": _result(agent, intervals.success_rate_over_routes),
        "Success interval, seeds": _result(agent, intervals.success_rate_over_seeds),
        "Completion %": _spread(agent, "completion", agent.completion),
        "Score, counted only": score,
        "Success %, counted only": success,
        "Rules": agent.rules,
        "Under way": Obvious(agent.under_way),
    }
    return {header: cell for header, cell in row.items() if cell is not None}


def _estimate(agent: AgentReport) -> Row:
    row: Row = {"Race": agent.stopped}
    if estimate := agent.estimate:
        row |= zip(ESTIMATE, (estimate.driving_score, Interval(estimate.low, estimate.high)), strict=True)
        row["Estimate, tasks"] = estimate.routes
    return row


def _seeds(report: Report) -> Table:
    rows: list[Row] = [
        {
            "Agent": name,
            "Seed": seed,
            "Counted": figures.counted,
            **_part(agent, figures),
        }
        for name, agent in report.agents.items()
        for seed, figures in agent.seeds.items()
        if len(agent.seeds) > 1
    ]
    return Table("Seeds", rows, remarks=_remarks(report))


def _infractions(agent: AgentReport) -> Row:
    tallies = {kind: Tally(each.count, each.rate) for kind, each in agent.infractions.items()}
    return {kind: tally if agent.counted else Unfinished(tally) for kind, tally in tallies.items()}


def _benchmark(agent: AgentReport) -> Row:
    figures = agent.benchmark_figures.items()
    return {name.replace("_", " ").capitalize(): _spread(agent, name, value) for name, value in figures}


def _ability_figures(agent: AgentReport) -> Row:
    """The ability figures, without the number of results that each is based on."""
    row: Row = {
        header: _result(agent, cell.value) if isinstance(cell, Mean) else cell
        for header, cell in _abilities(agent).items()
    }
    for group, ability in agent.abilities.items():
        row[f"{group} %"] = _spread(agent, group, ability.success_rate)
    return row


def _mean_ability(agent: AgentReport) -> Row:
    if not (mean := agent.mean_ability):
        return {}
    row: Row = {"Mean ability %": _spread(agent, "mean_ability", mean.success_rate)}
    return row | (
        {"Mean ability %, planned": _result(agent, mean.over_planned)} if mean.over_planned < mean.success_rate else {}
    )


def _abilities(agent: AgentReport) -> Row:
    means = {"Efficiency %": agent.efficiency, "Smoothness %": agent.smoothness}
    return {
        **{f"{group} %": Mean(each.success_rate, each.results) for group, each in agent.abilities.items()},
        **{
            f"{group} %, planned": Mean(each.over_planned, each.planned)
            for group, each in agent.abilities.items()
            if each.planned > each.results
        },
        **_mean_ability(agent),
        **{header: Mean(mean.value, mean.results) for header, mean in means.items() if mean},
    }


def _trust(agent: AgentReport) -> Row:
    trust = agent.trust
    drivers: Row = {f"Counted, driver {verdict}": times for verdict, times in trust.drivers.items()}
    attempts: Row = {
        **{f"Attempts, {outcome}": times for outcome, times in trust.outcomes.items()},
        "Retries": trust.retries,
        "Accepted by the user": trust.accepted,
        **{f"Stalls, {kind}": times for kind, times in trust.stalls.items()},
    }
    return drivers | {"Missing": agent.planned - agent.counted} | (attempts if any(attempts.values()) else {})


def _wall_time(report: Report) -> Table:
    profiles = [f"{name}: {in_sentences(agent.profile)}" for name, agent in report.agents.items() if agent.profile]
    if len(profiles) > _MOST_SIDE_BY_SIDE:
        profiles = ["`loopd profile` shows where each agent's step spends its time."]
    return _per_agent(report, "Wall time", _time, " ".join(profiles))


def _time(agent: AgentReport) -> Row:
    row: Row = {part.capitalize(): Span(seconds) for part, seconds in agent.trust.wall_seconds.items() if seconds}
    return row | ({"Of all this, the agent's steps": Span(agent.profile.seconds)} if agent.profile else {})


def _problem(agent: str | None, route: str | None, what: str, detail: str | None, row: AttemptRow | None = None) -> Row:
    where = {"Agent": agent, "Route": route, "Seed": row.seed if row else None, "Attempt": row.id if row else None}
    return {**where, "What": what, "Detail": detail}


def _missing(report: Report) -> list[Row]:
    """A row for each task without a result. If many tasks have the same reason, they share one row."""
    lacking = (row for row in report.routes if row.reason and not report.agents[row.agent].stopped)
    rows = []
    for (name, reason), keys in grouped(((row.agent, row.reason), Key(row.route, row.seed)) for row in lacking).items():
        agent = report.agents[name]
        is_skipped = any(keys[0] in skipped for skipped in agent.trust.skipped.values())
        if is_skipped or len(keys) <= _MOST_MISSING:
            what = "skipped" if is_skipped else "missing"
            rows += [_problem(name, route, what, reason) | {"Seed": seed} for route, seed in keys]
        else:
            routes = some_tasks(keys, len(agent.seeds), _MOST_MISSING)
            rows.append(_problem(name, None, "missing", f"Routes {routes}: {reason}"))
    return rows


def _faulty_attempts(report: Report) -> list[Row]:
    return [
        _problem(row.agent, row.route, f"{row.outcome}{', accepted' * row.accepted}", _why(row), row)
        for row in report.attempts
        if row.outcome is not Outcome.SCORED and (row.drove or row.outcome is not Outcome.INTERRUPTED)
    ]


def _why(row: AttemptRow) -> str:
    return str(row.cause) + (f". Accepted: {row.accept_reason}" if row.accepted else "")


def _findings(report: Report) -> list[Row]:
    rows = []
    for name, agent in report.agents.items():
        for kind, alike in grouped((finding.kind, finding) for finding in agent.findings).items():
            if len(alike) <= _MOST_SPELT_OUT:
                rows += [_problem(name, finding.route, kind, finding.detail) for finding in alike]
            else:
                routes = some(filter(None, (finding.route for finding in alike)), 20)
                detail = f"{len(alike)} findings, which loopd audit lists{f': routes {routes}' if routes else ''}"
                rows.append(_problem(name, None, kind, detail))
    return rows


def _routes(report: Report) -> Table:
    """A stamp that all of an agent's results carry is among the remarks, and not on each row."""
    shared = {
        name: {stamp for stamp, times in agent.stamps.items() if times == agent.counted}
        for name, agent in report.agents.items()
    }
    rows: list[Row] = [
        {
            "Agent": row.agent,
            "Route": row.route,
            "Seed": row.seed,
            "Town": row.town,
            "Scenario": row.scenario,
            "Status": row.status,
            "Reason": row.reason,
            "Score": row.score,
            "Completion %": row.completion,
            "Penalty": row.penalty,
            "Infractions": "; ".join(f"{times} {kind}" for kind, times in row.infractions.items()) or None,
            "Success": Unfinished(row.success) if row.score is None else row.success,
            "Wall ÷ game": row.wall_game,
            "Driver": row.driver,
            "Stall": row.stall,
            "Attempts": row.attempts,
            "Stamps": "; ".join(stamp for stamp in row.stamps if stamp not in shared[row.agent]) or None,
            "Weather": row.weather,
            "Folder": row.folder,
        }
        for row in report.routes
    ]
    return Table("Routes", rows, remarks=_remarks(report))
