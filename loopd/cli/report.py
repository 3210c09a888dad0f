import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._results import AsSeeds, Format, RouteFile, renderer, say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, say
from loopd.errors import InputError, unknown

if TYPE_CHECKING:
    from loopd.results.report import Report
    from loopd.results.sources.result_set import ResultSet
    from loopd.views.tables import Table

_FEW_ROUTES = 30
_WIDE = ("Infractions", "Weather", "Folder")
_TABLES = (
    "Print only this table: scores, conditions, seeds, rest, infractions, benchmark, abilities, trust, time, problems, "
    "routes or notes."
)
_COLUMNS = "Print only these columns, such as driving_score,success. Without --table or --by, any figure can be one."
_MAPS = "A folder with the towns' .xodr files, for Bench2Drive's Traffic_Signs. It needs --routes."


class By(StrEnum):
    SCENARIO = "scenario"
    TOWN = "town"
    WEATHER = "weather"


def report(
    sources: Annotated[list[str], typer.Argument(metavar="RUN", help="Runs, results files, or folders of them.")],
    as_json: AsJson = False,
    form: Annotated[Format, typer.Option("--format", help="The output format.")] = Format.TEXT,
    table: Annotated[str | None, typer.Option(metavar="NAME", help=_TABLES)] = None,
    by: Annotated[By | None, typer.Option(help="Print only the scores of each scenario type, town or weather.")] = None,
    agents: Annotated[
        list[str] | None,
        typer.Option("--agent", metavar="NAME", help="Show only this agent. NAME=LABEL also renames it. Repeatable."),
    ] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help=_COLUMNS)] = None,
    routes: RouteFile = None,
    as_seeds: AsSeeds = False,
    maps: Annotated[Path | None, typer.Option(metavar="FOLDER", help=_MAPS)] = None,
    each: Annotated[bool, typer.Option("--each", help="Read each path as a separate agent.")] = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Print the scores, as text or as a table for a paper.

    It reads loopd's runs, and the results files of any evaluator. Exits 1 unless every task has a counted result.

    \b
    Examples:
      loopd report run1
      loopd report run1 run2 --format latex
      loopd report run1 --by scenario --format csv
    """
    from loopd.results.report import build_report
    from loopd.results.sources import load_sets

    form = Format.JSON if as_json else form
    if (table or columns) and form in (Format.JSON, Format.HTML):
        raise InputError(f"The {form} report always holds everything. Leave out {'--table' if table else '--columns'}.")
    if by and table:
        raise InputError("--by makes a table of its own. Leave out --table.")
    sets = load_sets(sources, logs, routes, each=each, as_seeds=as_seeds)
    if maps:
        from loopd.cli._maps import with_junctions

        sets = with_junctions(sets, maps, routes)
    built = build_report(_chosen(sets, agents), sets) if agents else build_report(sets)
    if form is Format.JSON:
        say_json(built)
    elif form is Format.HTML:
        from loopd.views.site.addresses import default_site
        from loopd.views.tables.page import as_html

        say(as_html(built, by.value if by else None, default_site(sets)))
    elif table or by or columns or form in (Format.LATEX, Format.CSV):
        _say_one_table(built, form, table, by, columns)
    else:
        _say_tables(built, form)
    raise typer.Exit(1 if built.partial else 0)


def _chosen(sets: "list[ResultSet]", agents: list[str]) -> "list[ResultSet]":
    """The name of an agent with conditions, such as `net`, selects it under all its conditions."""
    from loopd.results.intervals import grouped

    by_name = grouped((one.agent, one) for one in sets if one.condition) | {one.name: [one] for one in sets}
    by_name |= {one.full_name: [one] for one in sets}
    chosen: dict[str, ResultSet] = {}
    for given in agents:
        name = max((name for name in by_name if f"{given}=".startswith(f"{name}=")), key=len, default=None)
        if name is None:
            raise unknown("agent", given.partition("=")[0], by_name)
        label = given[len(name) + 1 :].strip() or name
        for results in by_name[name]:
            is_own_name = name in (results.name, results.full_name)
            shown = label if is_own_name else results.name.replace(name, label, 1)
            renamed = results if is_own_name else replace(results, agent=label)
            if chosen.setdefault(shown, renamed).name != results.name:
                raise InputError(f"--agent calls two agents {shown!r}. Give each its own label.")
    return [replace(results, name=label) for label, results in chosen.items()]


def _say_one_table(built: "Report", form: Format, name: str | None, by: By | None, columns: str | None) -> None:
    from loopd.views.tables import typed_column, with_columns
    from loopd.views.tables.report import conditions, every_figure, for_a_paper, grouped_table, report_tables

    if by:
        table = grouped_table(built, by.value)
    else:
        table = every_figure(built) if columns and not name else _named(report_tables(built), name or "scores")
    if form is Format.LATEX and not (name or by or columns):
        say("\n\n".join(renderer(form)(each) for each in (for_a_paper(table), conditions(built)) if each.rows))
    elif not table.rows:
        say(f"The table {name or by} has no rows for these results.", file=sys.stderr)
    elif columns:
        names = [column for column in columns.split(",") if column.strip()]
        for column in map(typed_column, names):
            if why := _why_absent(column, built):
                raise InputError(f"--columns {column}: {why}")
        say(renderer(form)(with_columns(table, names)))
    else:
        say(renderer(form)(table))


def _why_absent(column: str, built: "Report") -> str | None:
    """Why no agent has this figure of Bench2Drive."""
    agents = list(built.agents.values())
    if column in ("mean_ability", "traffic_signs") and all(agent.needs_maps for agent in agents):
        return agents[0].needs_maps
    if column == "mean_ability" and not any(agent.mean_ability for agent in agents):
        return "it needs results in all five of Bench2Drive's abilities. Drive more routes, or leave it out."
    if column == "smoothness" and not any(agent.smoothness for agent in agents):
        return "no result has a metric_info.json that can be used. docs/guides/publish-results.md shows how to get one."
    return None


def _say_tables(built: "Report", form: Format) -> None:
    from loopd.views.tables.report import report_tables

    render, tables = renderer(form), report_tables(built)
    if form is Format.TEXT:
        rows = [{header: row[header] for header in row if header not in _WIDE} for row in tables["routes"].rows]
        tables["routes"] = replace(tables["routes"], rows=rows, caption="--table routes has more columns.")
    too_long = len(built.routes) > _FEW_ROUTES and tables.pop("routes")
    scores, *others = (table for table in tables.values() if table.rows)
    say("\n\n".join(map(render, [scores, *(replace(table, remarks={}) for table in others)])))
    if too_long and form is Format.TEXT:
        say("\n--table routes lists every task.")


def _named(tables: "dict[str, Table]", name: str) -> "Table":
    if name not in tables:
        raise unknown("table", name, tables)
    return tables[name]
