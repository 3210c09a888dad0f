import sys
from pathlib import Path
from typing import Annotated

import typer

from loopd.cli._shared import DEFAULT_LOGS, Logs, say


def show(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="RUN...", help="Runs' names or logs. Default: the latest run.")
    ] = None,
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="Write it here, and do not open it.")] = None,
    logs: Logs = DEFAULT_LOGS,
) -> None:
    """Open the failures in a browser, with video clips.

    It writes a static site that needs no server. Run it again to refresh the site.

    \b
    Examples:
      loopd show run1
      loopd show run1 run2 --to site
    """
    import os
    import webbrowser

    from rich.console import Console
    from rich.progress import track

    from loopd.journal.facts import Depth
    from loopd.journal.reader import find_log
    from loopd.results.failures import worst_result
    from loopd.results.sources import load_sets
    from loopd.views.site.addresses import agent_key, default_folder, task_address
    from loopd.views.site.writer import write_site

    found = [find_log(run, logs) for run in runs or ()] or [find_log(None, logs)]
    sets = load_sets(list(map(str, found)), logs, depth=Depth.WHOLE)
    folder = to or default_folder(sets)
    assert folder
    bar = {"console": Console(stderr=True), "transient": True, "disable": not sys.stderr.isatty()}
    page = write_site(sets, folder, lambda work: track(work, "Reading attempts", **bar))  # type: ignore[arg-type]
    address = page.absolute().as_uri()
    # Without a display, Python would start a browser in the terminal, and the site needs a graphical one.
    can_open = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if to is None and not (can_open and webbrowser.open(address)):
        say(f"No browser can be opened here. Copy the folder {page.parent} to a machine that has one.", file=sys.stderr)
    say(f"What went wrong, worst first: {address}")
    if worst := worst_result(sets):
        results, result = worst
        say(f"The worst is {results.name} on route {result.key.route}, which scored {result.score:.1f}:")
        say(address + task_address(agent_key(results, sets), *result.key))
