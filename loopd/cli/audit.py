import os
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loopd.cli._results import AsSeeds, RouteFile, say_json
from loopd.cli._shared import DEFAULT_LOGS, AsJson, Logs, say
from loopd.errors import InputError
from loopd.text import count

if TYPE_CHECKING:
    from loopd.results.audit import Audit, BundleFacts


def audit(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Results files, folders of them, runs, or a bundle.")
    ],
    routes: RouteFile = None,
    as_seeds: AsSeeds = False,
    wall_game: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The expected wall time per game second. Default: from the median."),
    ] = None,
    as_json: AsJson = False,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Check that results are complete and consistent.

    It reads the results files of any evaluator, a run, or a zip from `loopd bundle`. Exits 1 if it finds a problem.

    \b
    Examples:
      loopd audit run1.zip
      loopd audit results/ --routes bench2drive220.xml
    """
    from loopd.results.audit import audit as audit_sets
    from loopd.results.bundle.manifest import MANIFEST, SUMS
    from loopd.results.sources import load_sets

    if wall_game and not 0 <= wall_game[0] <= wall_game[1]:
        raise InputError("--wall-game takes the low end and then the high end, such as --wall-game 5 30.")
    for folder in (path for path in paths if all(Path(path, name).is_file() for name in (MANIFEST, SUMS))):
        raise InputError(
            f"{folder} is an unpacked bundle. Audit its zip, so that its digests and traces are checked too."
        )
    if not any(map(_is_zip, paths)):
        audited = audit_sets(load_sets(paths, logs, routes, as_seeds=as_seeds, ask=False), wall_game)
    elif len(paths) > 1 or routes:
        raise InputError("A bundle is audited by itself, and knows its own routes. Give one zip, and no --routes.")
    else:
        from loopd.results.bundle.check import audit_bundle

        audited = audit_bundle(Path(paths[0]), wall_game)
    if as_json:
        say_json(audited)
    else:
        _show(audited)
    raise typer.Exit(1 if audited.findings else 0)


def _is_zip(path: str) -> bool:
    if os.path.isfile(path):
        return path.lower().endswith(".zip") or zipfile.is_zipfile(path)
    return path.lower().endswith(".zip") and not os.path.exists(path)


def _show(audited: "Audit") -> None:
    say(f"{count(audited.records, 'record')}, {audited.counted} counted, of {count(audited.planned, 'planned task')}")
    for name, agent in audited.agents.items():
        if len(audited.agents) > 1 or agent.under_way or agent.stopped or agent.tested_under:
            say(f"{name}: {agent.counted} of {agent.planned} counted, {agent}")
        else:
            figures = f"Driving score {agent.driving_score:.2f}, success rate {agent.success_rate:.2f}%"
            say(", ".join([figures, "over the planned tasks", *agent.caveats]))
        if rest := audited.rest.get(name):
            say(f"The other routes: {rest.counted} of {rest.planned} counted, {rest}")
    if audited.bundle:
        _show_bundle(audited.bundle)
    for label, lines in (("Rules that fit", audited.rules), ("Stamp", audited.stamps), ("Note", audited.notes)):
        for line in lines:
            say(f"{label}: {line}")
    say(f"\n{audited.bundle.cannot_prove}\n" if audited.bundle else "")
    for finding in audited.findings:
        say(f"{finding.kind}{f', route {finding.route}' if finding.route else ''}: {finding.detail}")
    verdict = count(len(audited.findings), "finding") if audited.findings else "No finding"
    if audited.bundle and audited.counted < audited.planned:
        verdict += f". Only {audited.counted} of the {audited.planned} planned tasks have a result"
    say(verdict if audited.denominator_known else f"{verdict}, but the denominator is unknown: give --routes")


def _show_bundle(bundle: "BundleFacts") -> None:
    traces = f"{count(bundle.traces, 'trace')} ({count(bundle.ticks, 'tick')})"
    say(f"Checked the digests of {count(bundle.files, 'file')}, and judged {traces} again")
    if bundle.drivers:
        say(f"Drivers of the counted results: {', '.join(f'{times} {word}' for word, times in bundle.drivers.items())}")
    for one in bundle.reruns:
        say(f"Rerun: {one.agent}, route {one.route}, seed {one.seed} scored {one.score:.1f} as a {one.detail}")
