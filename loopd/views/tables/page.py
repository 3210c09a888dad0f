"""The report as one HTML page that needs no other file and no network."""

import os
import re
from base64 import b64encode
from dataclasses import replace

from jinja2 import Environment, PackageLoader, StrictUndefined

from loopd import __version__
from loopd.results.report import Report
from loopd.results.traits import Trait
from loopd.text import count, some
from loopd.views.names import short_names
from loopd.views.site.addresses import Site, point_address, task_address
from loopd.views.tables import Row, Table, one_line
from loopd.views.tables.curve import curve_svg
from loopd.views.tables.plots import plots
from loopd.views.tables.report import grouped_table, report_tables

NAME_LENGTH = 26
"""The characters of an agent's name that fit in a table's cell, or on a card of the site."""
_SCREEN = 150
"""The characters that fit on a laptop's screen, beside an agent's name."""


def as_html(report: Report, by: Trait | None = None, site: Site | None = None) -> str:
    """People share this page, so it leaves out the attempts' folders, and writes the home folder as ~."""
    tables = ({"by": grouped_table(report, by)} if by else {}) | report_tables(report)
    routes = [{header: row[header] for header in row if header != "Folder"} for row in tables["routes"].rows]
    tables["routes"] = replace(tables["routes"], rows=routes)
    short, site = short_names([one_line(name) for name in report.agents], NAME_LENGTH), site or Site()
    remarks = {one_line(text): names for names, texts in tables["scores"].shared_remarks.items() for text in texts}
    with_results = {name for name, agent in report.agents.items() if agent.counted}

    def link(row: Row) -> str | None:
        task = row.get("Agent"), row.get("Route"), row.get("Seed")
        return site.page + task_address(*task, row.get("Attempt")) if site.page and None not in task else None

    def point_link(name: str) -> str:
        return site.page + point_address(report, name)

    templates = Environment(
        loader=PackageLoader("loopd.views", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("tables/page.html").render(
        title=_title(report, short),
        is_under_a_condition=report.is_under_a_condition,
        version=__version__,
        site=site,
        link=link,
        shortened={name: shown for name, shown in short.items() if shown != name},
        agents=len(short),
        remarks={text: [short[one_line(name)] for name in names] for text, names in remarks.items()},
        general=[text for text, names in remarks.items() if with_results <= set(names)],
        unscored=[
            (short[one_line(name)], agent, report.pauses.get(name))
            for name, agent in report.agents.items()
            if agent.under_way and not agent.stopped
        ],
        tables={name: _to_fit(table) for name, table in tables.items()},
        curves=[curve_svg(report, curve, point_link if site.page else None) for curve in report.curves],
        plots={
            description: b64encode(_without_home(svg.decode()).encode()).decode()
            for description, svg in plots(report).items()
        },
    )
    return _without_home(page)


def _title(report: Report, short: dict[str, str]) -> str:
    if len(report.conditions) < max(len(report.agents), 2):
        return some(short if len(short) == 1 else short.values(), 3)
    effects = report.conditions.values()
    agents = some(dict.fromkeys(one_line(effect.agent) for effect in effects), 3)
    return f"{agents} under {count(len({effect.condition for effect in effects}), 'condition')}"


def _without_home(text: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return re.sub(rf"(?<![\w/+<]){re.escape(home)}(?=/)", "~", text) if home else text


def _to_fit(table: Table) -> Table:
    """Transpose a table that is too wide for the screen, so that each agent is a column."""
    if table.transposed == "on a terminal" and table.rows:
        _, *columns = zip(*table.cells(), strict=True)
        if sum(max(map(len, (*header.split(), *cells))) + 2 for header, *cells in columns) > _SCREEN:
            return table.transpose()
    return table.as_printed()
