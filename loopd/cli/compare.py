import shlex
from enum import StrEnum
from typing import Annotated

import typer

from loopd.cli._results import AsSeeds, Format, RouteFile, renderer, say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, say


class Form(StrEnum):
    TEXT = Format.TEXT
    MARKDOWN = Format.MARKDOWN
    LATEX = Format.LATEX
    JSON = Format.JSON


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A run, RUN:AGENT, a results file, or a folder of them.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The other side, in any of the same forms.")],
    as_json: AsJson = False,
    form: Annotated[Form, typer.Option("--format", help="The output format.")] = Form.TEXT,
    routes: RouteFile = None,
    as_seeds: AsSeeds = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Compare two runs or agents, route by route.

    It also lists the settings that differed. If the sides have several agents, those of the same name are compared.
    Exits 1 if a task has a result on only one side.

    \b
    Examples:
      loopd compare run1 run2
      loopd compare run1:ours run1:uniad
    """
    from loopd.results.compare import Comparison
    from loopd.results.compare.study import compare_sides
    from loopd.results.sources import load_sides
    from loopd.views.site.addresses import where_to_watch
    from loopd.views.tables.comparison import comparison_tables

    sides = load_sides([a, b], logs, routes, as_seeds=as_seeds)
    comparison, sets = compare_sides(*sides), [results for side in sides for results in side.values()]
    if as_json or form is Form.JSON:
        say_json(comparison)
    else:
        say("\n\n".join(map(renderer(Format(form)), comparison_tables(comparison))))
        if isinstance(comparison, Comparison):
            if comparison.flipped and form is not Form.LATEX and all(results.run for results in sets):
                say(f"\n{where_to_watch(*sets)}")
        elif form is Form.TEXT:
            one = shlex.join(f"{side}:{next(iter(comparison.agents))}" for side in (a, b))
            say(f"\nFor one agent's scenario types and flipped routes, run `loopd compare {one}`.")
    raise typer.Exit(0 if comparison.whole else 1)
