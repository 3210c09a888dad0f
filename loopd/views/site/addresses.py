"""Where a site is written by default, and the addresses of its views. `static/app.js` reads them."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

from loopd.results.sources.result_set import ResultSet

INDEX = "index.html"


class Site(NamedTuple):
    page: str
    """The URL of its first page."""
    command: str = ""
    """What writes it, if it may not exist yet."""


def default_folder(sets: Sequence[ResultSet]) -> Path | None:
    """Inside the first run's folder. None if no set is from a run."""
    folders = list(dict.fromkeys(results.run_folder for results in sets if results.run_folder))
    if not folders:
        return None
    others = "-and-".join(folder.name for folder in folders[1:])
    return folders[0] / (f"site-with-{others}"[:120] if others else "site")


def default_site(sets: Sequence[ResultSet]) -> Site | None:
    """As seen from the working directory, so that a report that is passed on names no home folder."""
    folder = default_folder(sets)
    if folder is None:
        return None
    logs = dict.fromkeys(os.path.relpath(f"{results.run_folder}.log") for results in sets if results.run_folder)
    return Site(quote(os.path.relpath(folder / INDEX)), shlex.join(["loopd", "show", *logs]))


def task_address(agent: str, route: str, seed: int) -> str:
    """The attempt that counts for this task, or else its latest. An agent is named as in the report, or RUN:AGENT."""
    return f"#/attempt?{urlencode({'agent': agent, 'route': route, 'seed': seed})}"


def run_keys(sets: Sequence[ResultSet]) -> dict[Path | None, str]:
    """A name for each run that is safe in a path and in an address, and that no other run has."""
    keys: dict[Path | None, str] = {}
    for folder in dict.fromkeys(results.run_folder for results in sets if results.run_folder):
        key = re.sub(r"[^\w.-]|^\.", "_", folder.name)
        while key in keys.values():
            key += "_"
        keys[folder] = key
    return keys


def agent_key(results: ResultSet, sets: Sequence[ResultSet]) -> str:
    """RUN:AGENT, which names the same agent in any site that has its run."""
    own_name = results.attempts[0].task.agent if results.attempts else results.name
    return f"{run_keys(sets)[results.run_folder]}:{own_name}"


def where_to_watch(a: ResultSet, b: ResultSet) -> str:
    """How to see two agents' flipped routes side by side. Both must be from runs."""
    sets = [a, b]
    site, folder = default_site(sets), default_folder(sets)
    assert site and folder
    address = f"#/compare?{urlencode({'a': agent_key(a, sets), 'b': agent_key(b, sets)})}"
    return f"To watch them side by side, run `{site.command}`, and open {(folder / INDEX).absolute().as_uri()}{address}"
