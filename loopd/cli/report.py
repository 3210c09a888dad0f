import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._results import Format, RouteFile, renderer, say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, say
from loopd.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from loopd.results.report import Report
    from loopd.views.tables import Table

_FEW_ROUTES = 30
_TABLES = "Just one table: scores, seeds, infractions, abilities, trust, time, problems, routes or notes."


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

    render, tables = renderer(form), report_tables(built)
    if name or form in (Format.LATEX, Format.CSV):
        table = _named(tables, name or "scores")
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


def _named(tables: "dict[str, Table]", name: str) -> "Table":
    if name not in tables:
        raise InputError(f"There is no table {name!r}.{did_you_mean(name, tables)} Choose from {', '.join(tables)}.")
    return tables[name]
