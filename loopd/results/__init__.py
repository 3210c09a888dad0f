"""Figures from logs and results files. `load` is public, and so are the fields of what it returns."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopd.results.report import Report

Place = str | os.PathLike[str]


def load(
    source: Place,
    *more: Place,
    logs: Place = "logs",
    routes: Place | None = None,
    each: bool = False,
    seeds: bool = False,
) -> "Report":
    """What `loopd report` says of these runs, results files or folders. The keywords are that command's options.

    Bad input raises `loopd.errors.InputError`.
    """
    # Imported late: every command imports some module of this package, and most need no report.
    from loopd.results.report import build_report
    from loopd.results.sources import load_sets

    sources = [os.fspath(place) for place in (source, *more)]
    return build_report(
        load_sets(sources, Path(logs), None if routes is None else Path(routes), each=each, as_seeds=seeds)
    )
