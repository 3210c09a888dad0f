"""The report as tables. One that does not apply has no rows."""

from collections.abc import Callable
from dataclasses import replace

from loopd.contract.words import Outcome
from loopd.formats.success import SuccessRule
from loopd.results.intervals import Interval, grouped
from loopd.results.report import Report
from loopd.results.report.agent import AgentReport
from loopd.results.report.rows import AttemptRow
from loopd.results.traits import Trait
from loopd.text import some, some_tasks
from loopd.views.tables import Mean, Row, Span, Spread, Table, Tally
from loopd.views.terminal.step_costs import in_sentences

_MOST_SIDE_BY_SIDE = 6  # agents that fit side by side
_MOST_SPELT_OUT = 3  # findings of one kind
_SUCCESS = {
    SuccessRule.BENCH2DRIVE: "by Bench2Drive's rule",
    SuccessRule.FAIL2DRIVE: "by Fail2Drive's rule",
    SuccessRule.NO_PENALTY: "completion with no penalty",
}


def report_tables(report: Report) -> dict[str, Table]:
    """By the name that `--table` takes."""
    success = " or ".join(dict.fromkeys(_SUCCESS[agent.success_rule] for agent in report.agents.values()))
    planned = f"Over the planned tasks unless labelled. Success is {success}. Intervals are 95%."
    if any(agent.reruns for agent in report.agents.values()):
        planned += " The floor is the score if each rerun had kept the worst that its earlier attempts earned."
    planned += _deviation_caption(report)
    rates = "Rates are the evaluator's: per km driven (for lanes, km in all), or under 1.0 summed over routes."
    if any(agent.rules.startswith("bench2drive") for agent in report.agents.values()):
        rates += " Bench2Drive records a speed for each part of a route, at no cost."
    stalls = [_problem(None, None, "stalls", sentence) for sentence in report.recurring_stalls]
    problems = [*_missing(report), *_faulty_attempts(report), *stalls, *_findings(report)]
    notes: list[Row] = [{"Agent": name, "Note": note} for name, agent in report.agents.items() for note in agent.notes]
    groups = "Over the routes with a result, as in Bench2Drive's tools. Under 'planned', one with none is a failure."
    return {
        "scores": _per_agent(report, "Scores", _scores, planned),
        "seeds": _seeds(report),
        "infractions": _per_agent(report, "Infractions: times (rate)", _infractions, rates),
        "benchmark": _per_agent(report, "The benchmark's own figures", _benchmark, _deviation_caption(report).strip()),
        "abilities": _per_agent(report, "Abilities", _abilities, groups),
        "trust": _per_agent(report, "Trust", _trust),
        "time": _wall_time(report),
        "problems": Table("Problems", problems),
        "routes": _routes(report),
        "notes": Table("Notes", notes),
    }


def every_figure(report: Report) -> Table:
    """A row for each agent, from which `--columns` makes a paper's table."""
    rows: list[Row] = [
        {"Agent": name, **_scores(agent), **_benchmark(agent), **_ability_figures(agent)}
        for name, agent in report.agents.items()
    ]
    return Table("Scores", rows, _deviation_caption(report).strip(), _remarks(report))


def grouped_table(report: Report, trait: Trait) -> Table:
    rows: list[Row] = [
        {
            "Agent": name,
            trait.capitalize(): group,
            "Planned": figures.planned,
            "Counted": figures.counted,
            "Driving score": figures.driving_score,
            "Success %": figures.success_rate,
            "Completion %": figures.completion,
        }
        for name, agent in report.agents.items()
        for group, figures in agent.by[trait].items()
    ]
    return Table(f"Scores by {trait}", rows, "Over the planned tasks.", _remarks(report))


def _spread(agent: AgentReport, name: str, value: float | None) -> float | Spread | None:
    return Spread(value, agent.deviations[name]) if value is not None and name in agent.deviations else value


def _deviation_caption(report: Report) -> str:
    seeds = sorted({len(agent.seeds) for agent in report.agents.values() if agent.deviations})
    return f" ± is the standard deviation over {' or '.join(map(str, seeds))} seeds." if seeds else ""


def _remarks(report: Report) -> dict[str, list[str]]:
    return {name: agent.remarks for name, agent in report.agents.items()}


def _per_agent(report: Report, title: str, cells: Callable[[AgentReport], Row], caption: str = "") -> Table:
    """Papers put agents in rows. Scores and abilities have few enough columns for that; the others are transposed."""
    rows: list[Row] = [{"Agent": name, **row} for name, agent in report.agents.items() if (row := cells(agent))]
    table = Table(title, rows, caption, _remarks(report))
    if len(rows) > _MOST_SIDE_BY_SIDE:
        return table
    return replace(table, transposed="on a terminal" if cells in (_scores, _benchmark, _abilities) else "always")


def _scores(agent: AgentReport) -> Row:
    intervals = agent.intervals
    row: Row = {
        "Planned": agent.planned,
        "Counted": agent.counted,
        "Driving score": _spread(agent, "driving_score", agent.driving_score),
        "Reruns": agent.reruns,
        "Score floor": agent.driving_score_floor,
        "Score without skipped": agent.driving_score_without_skipped,
        **_estimate(agent),
        "Score interval, routes": intervals.driving_score_over_routes,
        "Score interval, seeds": intervals.driving_score_over_seeds,
        "Success %": _spread(agent, "success_rate", agent.success_rate),
        "Success interval, routes": intervals.success_rate_over_routes,
        "Success interval, seeds": intervals.success_rate_over_seeds,
        "Completion %": _spread(agent, "completion", agent.completion),
        "Score, counted only": None if agent.under_way else agent.over_counted.driving_score,
        "Success %, counted only": None if agent.under_way else agent.over_counted.success_rate,
        "Rules": agent.rules,
    }
    return {header: cell for header, cell in row.items() if cell is not None}


def _estimate(agent: AgentReport) -> Row:
    row: Row = {"Race": agent.stopped}
    if estimate := agent.estimate:
        row["Estimate"], row["Estimate interval"] = estimate.driving_score, Interval(estimate.low, estimate.high)
        row["Estimate, routes"] = estimate.routes
    return row


def _seeds(report: Report) -> Table:
    rows: list[Row] = [
        {
            "Agent": name,
            "Seed": seed,
            "Counted": figures.counted,
            "Driving score": figures.driving_score,
            "Success %": figures.success_rate,
        }
        for name, agent in report.agents.items()
        for seed, figures in agent.seeds.items()
        if len(agent.seeds) > 1
    ]
    return Table("Seeds", rows, remarks=_remarks(report))


def _infractions(agent: AgentReport) -> Row:
    return {kind: Tally(each.count, each.rate) for kind, each in agent.infractions.items()}


def _benchmark(agent: AgentReport) -> Row:
    figures = agent.benchmark_figures.items()
    return {name.replace("_", " ").capitalize(): _spread(agent, name, value) for name, value in figures}


def _ability_figures(agent: AgentReport) -> Row:
    """Without the number of results behind each."""
    row: Row = {header: cell.value if isinstance(cell, Mean) else cell for header, cell in _abilities(agent).items()}
    for group, ability in agent.abilities.items():
        row[f"{group} %"] = _spread(agent, group, ability.success_rate)
    return row


def _mean_ability(agent: AgentReport) -> Row:
    if not (mean := agent.mean_ability):
        return {}
    row: Row = {"Mean ability %": _spread(agent, "mean_ability", mean.success_rate)}
    return row | ({"Mean ability %, planned": mean.over_planned} if mean.over_planned < mean.success_rate else {})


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
        profiles = ["`loopd profile` says where each agent's step goes."]
    return _per_agent(report, "Wall time", _time, " ".join(profiles))


def _time(agent: AgentReport) -> Row:
    row: Row = {part.capitalize(): Span(seconds) for part, seconds in agent.trust.wall_seconds.items() if seconds}
    return row | ({"Of all this, the agent's steps": Span(agent.profile.seconds)} if agent.profile else {})


def _problem(agent: str | None, route: str | None, what: str, detail: str | None) -> Row:
    return {"Agent": agent, "Route": route, "What": what, "Detail": detail}


def _missing(report: Report) -> list[Row]:
    return [
        _problem(name, None, "missing", f"Routes {some_tasks(agent.trust.missing, len(agent.seeds), 20)}")
        for name, agent in report.agents.items()
        if agent.trust.missing and not agent.stopped
    ] + [
        _problem(name, None, "skipped", f"Routes {some_tasks(keys, len(agent.seeds), len(keys))}: {reason}")
        for name, agent in report.agents.items()
        for reason, keys in agent.trust.skipped.items()
    ]


def _faulty_attempts(report: Report) -> list[Row]:
    return [
        _problem(row.agent, row.route, f"{row.outcome}{', accepted' * row.accepted}", _why(row))
        for row in report.attempts
        if row.outcome is not Outcome.SCORED and (row.drove or row.outcome is not Outcome.INTERRUPTED)
    ]


def _why(row: AttemptRow) -> str:
    return f"attempt {row.id}: {row.cause}" + (f". Accepted: {row.accept_reason}" if row.accepted else "")


def _findings(report: Report) -> list[Row]:
    rows = []
    for name, agent in report.agents.items():
        for kind, alike in grouped((finding.kind, finding) for finding in agent.findings).items():
            if len(alike) <= _MOST_SPELT_OUT:
                rows += [_problem(name, finding.route, kind, finding.detail) for finding in alike]
            else:
                routes = some(filter(None, (finding.route for finding in alike)), 20)
                detail = f"{len(alike)} findings, which loopd audit spells out{f': routes {routes}' if routes else ''}"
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
            "Score": row.score,
            "Completion %": row.completion,
            "Penalty": row.penalty,
            "Infractions": "; ".join(f"{times} {kind}" for kind, times in row.infractions.items()) or None,
            "Success": row.success,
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
