import math
from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._results import RouteFile, say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, say
from loopd.errors import InputError
from loopd.text import count

if TYPE_CHECKING:
    from loopd.results.audit import Audit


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
        _show(audited)
    raise typer.Exit(1 if audited.findings else 0)


def _show(audited: "Audit") -> None:
    say(f"{count(audited.records, 'record')}, {audited.counted} counted, of {count(audited.planned, 'planned task')}")
    if not math.isnan(score := audited.driving_score):
        say(f"Driving score {score:.2f}, success rate {audited.success_rate:.2f}%, over the planned tasks")
    for label, lines in (("Rules that fit", audited.rules), ("Stamp", audited.stamps), ("Note", audited.notes)):
        for line in lines:
            say(f"{label}: {line}")
    say()
    for finding in audited.findings:
        say(f"{finding.kind}{f', route {finding.route}' if finding.route else ''}: {finding.detail}")
    verdict = count(len(audited.findings), "finding") if audited.findings else "No finding"
    say(verdict if audited.denominator_known else f"{verdict}, but the denominator is unknown: give --routes")
