"""The report as one HTML page that needs no other file and no network."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from loopd import __version__
from loopd.results.report import Report
from loopd.results.traits import Trait
from loopd.text import some
from loopd.views.site.addresses import Site, task_address
from loopd.views.tables.plots import plots
from loopd.views.tables.report import grouped_table, report_tables


def as_html(report: Report, by: Trait | None = None, site: Site | None = None) -> str:
    """With a `site`, the route of each task that was attempted links to its page there."""
    tables = ({"by": grouped_table(report, by)} if by else {}) | report_tables(report)
    templates = Environment(
        loader=PackageLoader("loopd.views", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("tables/page.html").render(
        title=some(report.agents, 3),
        version=__version__,
        site=site,
        links=[
            site.page + task_address(row.agent, row.route, row.seed) if site and row.attempts else None
            for row in report.routes
        ],
        tables={name: table.as_printed() for name, table in tables.items()},
        plots={description: b64encode(svg).decode() for description, svg in plots(report).items()},
    )
