"""The commands that give a run's figures, or those of anyone's results files."""

import sys
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, Run, say, say_json
from loopd.errors import InputError, did_you_mean
from loopd.text import count

if TYPE_CHECKING:
    from loopd.results.audit import Audit
    from loopd.results.report import Report
    from loopd.views.tables import Table

RouteFile = Annotated[
    Path | None, typer.Option("--routes", metavar="XML", help="The route file that the results files should cover.")
]
_FEW_ROUTES = 30
_TABLES = "Just one table: scores, seeds, infractions, abilities, trust, time, problems, routes or notes."


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"
    HTML = "html"
    JSON = "json"


def _renderer(form: Format) -> "Callable[[Table], str]":
    from loopd.views.tables import as_csv, as_latex, as_markdown, as_text

    return {Format.TEXT: as_text, Format.MARKDOWN: as_markdown, Format.LATEX: as_latex, Format.CSV: as_csv}[form]


def report(
    sources: Annotated[list[str], typer.Argument(metavar="RUN", help="Runs, results files, or folders of them.")],
    as_json: AsJson = False,
    form: Annotated[Format, typer.Option("--format", help="What to print.")] = Format.TEXT,
    table: Annotated[str | None, typer.Option(metavar="NAME", help=_TABLES)] = None,
    routes: RouteFile = None,
    each: Annotated[bool, typer.Option("--each", help="Take each path as an agent, not as a shard of one.")] = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Show scores, and how far they can be trusted. Exits 1 unless every task has a counted result."""
    from loopd.results.report import build_report
    from loopd.results.sources import load_sets

    form = Format.JSON if as_json else form
    if table and form in (Format.JSON, Format.HTML):
        raise InputError(f"The {form} report always holds everything. Leave out --table.")
    built = build_report(load_sets(sources, logs, routes, each=each))
    if form is Format.JSON:
        say_json(built)
    elif form is Format.HTML:
        from loopd.views.report.page import as_html

        say(as_html(built))
    else:
        _say_tables(built, form, table)
    raise typer.Exit(1 if built.partial else 0)


def _say_tables(built: "Report", form: Format, name: str | None) -> None:
    from loopd.views.report.tables import report_tables

    render, tables = _renderer(form), report_tables(built)
    if name or form in (Format.LATEX, Format.CSV):
        if name and name not in tables:
            hint = did_you_mean(name, tables)
            raise InputError(f"There is no table {name!r}.{hint} Choose from {', '.join(tables)}.")
        table = tables[name or "scores"]
        if table.rows:
            say(render(table))
        else:
            say(f"The table {name} has no rows for these results.", file=sys.stderr)
        return
    too_long = len(built.routes) > _FEW_ROUTES and tables.pop("routes")
    scores, *others = (table for table in tables.values() if table.rows)
    say("\n\n".join(map(render, [scores, *(replace(table, remarks={}) for table in others)])))
    if too_long and form is Format.TEXT:
        say("\n--table routes lists every task.")


def audit(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Results files, folders of them, or runs.")],
    routes: RouteFile = None,
    wall_game: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The agent's range of wall ÷ game time. Default: from the median."),
    ] = None,
    as_json: AsJson = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Check anyone's leaderboard results. Exits 1 on any finding."""
    from loopd.results.audit import audit as audit_sets
    from loopd.results.sources import load_sets

    if wall_game and not 0 <= wall_game[0] <= wall_game[1]:
        raise InputError("--wall-game takes the low end and then the high end, such as --wall-game 5 30.")
    audited = audit_sets(load_sets(paths, logs, routes), wall_game)
    if as_json:
        say_json(audited)
    else:
        _show_audit(audited)
    raise typer.Exit(1 if audited.findings else 0)


def _show_audit(audited: "Audit") -> None:
    say(f"{count(audited.records, 'record')}, {audited.counted} counted, of {count(audited.planned, 'planned task')}")
    say(f"Driving score {audited.driving_score:.2f}, success rate {audited.success_rate:.2f}%, over the planned tasks")
    for label, lines in (("Rules that fit", audited.rules), ("Stamp", audited.stamps), ("Note", audited.notes)):
        for line in lines:
            say(f"{label}: {line}")
    say()
    for finding in audited.findings:
        say(f"{finding.kind}{f', route {finding.route}' if finding.route else ''}: {finding.detail}")
    say(count(len(audited.findings), "finding") if audited.findings else "No finding")


class Form(StrEnum):
    TEXT = Format.TEXT
    MARKDOWN = Format.MARKDOWN
    LATEX = Format.LATEX
    JSON = Format.JSON


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A run, RUN:AGENT, a results file, or a folder of them.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The same, for the other side.")],
    as_json: AsJson = False,
    form: Annotated[Form, typer.Option("--format", help="What to print.")] = Form.TEXT,
    routes: RouteFile = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Compare two sets of results route by route, and list what was not aligned. Exits 1 if a task has no partner."""
    from loopd.results.compare import compare as compare_sets
    from loopd.results.sources import load_one
    from loopd.views.comparison import comparison_tables

    comparison = compare_sets(load_one(a, logs, routes), load_one(b, logs, routes))
    if as_json or form is Form.JSON:
        say_json(comparison)
    else:
        say("\n\n".join(_renderer(Format(form))(table) for table in comparison_tables(comparison) if table.rows))
    raise typer.Exit(0 if comparison.whole else 1)


def export(
    run: Run,
    to: Annotated[Path, typer.Option(metavar="DIR", help="Where to make a folder for each agent and seed.")],
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Write a run's results in the official layout. Exits 1 unless every task has a counted result."""
    from loopd.journal.reader import find_log
    from loopd.results.export import export as export_sets
    from loopd.results.sources.runs import sets_of_run

    sets = sets_of_run(find_log(run, logs))
    for file in export_sets(sets, to):
        say(f"{file.path}: {file.records} of {count(file.planned, 'route')}, {file.metrics} with metric_info.json")
    for results in sets:
        for remark in (*results.remarks, *results.notes):
            say(f"{results.name}: {remark}")
    raise typer.Exit(1 if any(results.totals.partial for results in sets) else 0)
