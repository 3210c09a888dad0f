"""Where a site is written by default, and the addresses of its views. `static/app.js` reads them."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from loopd.results.report import Report
from loopd.results.sources.result_set import ResultSet

INDEX = "index.html"


class Site(NamedTuple):
    """What a report page knows about the site. Only the site's own report links to it, as other links could break."""

    command: str = ""
    """The command that writes the site. A report that is saved elsewhere shows it."""
    page: str = ""
    """The URL of the site's first page. Only the site's own report has it."""
    alerts: Sequence[str] = ()


def default_folder(sets: Sequence[ResultSet]) -> Path | None:
    """The site's default folder, inside the first run's folder. None if no set is from a run."""
    folders = list(dict.fromkeys(results.run_folder for results in sets if results.run_folder))
    if not folders:
        return None
    others = "-and-".join(folder.name for folder in folders[1:])
    return folders[0] / (f"site-with-{others}"[:120] if others else "site")


def default_site(sets: Sequence[ResultSet]) -> Site | None:
    """The command gives the runs by name, so that a shared report does not reveal a folder's path."""
    names = dict.fromkeys(results.run_folder.name for results in sets if results.run_folder)
    return Site(shlex.join(["loopd", "show", *names])) if names else None


def task_address(agent: object, route: object, seed: object, attempt: object = None) -> str:
    """The address of an attempt: by default the task's counted attempt, or else its latest.

    `agent` is the name in the report, or RUN:AGENT.
    """
    return (
        f"#/attempt?{urlencode({'agent': agent, 'route': route, 'seed': seed} | ({'id': attempt} if attempt else {}))}"
    )


def point_address(report: Report, name: str) -> str:
    """The link of a curve's point: a comparison with the agent's clean drives, or else the list of its failures."""
    clean = report.conditions[name].clean
    return (
        f"#/?{urlencode({'agent': name})}"
        if clean in (None, name)
        else f"#/compare?{urlencode({'a': clean, 'b': name})}"
    )


def run_keys(sets: Sequence[ResultSet]) -> dict[Path | None, str]:
    """A name for each run that is safe in a path and in an address, and that no other run has."""
    keys: dict[Path | None, str] = {}
    for folder in dict.fromkeys(results.run_folder for results in sets if results.run_folder):
        key = re.sub(r"[^\w.-]|^\.", "_", folder.name)
        while key in keys.values():
            key += "_"
        keys[folder] = key
    return keys


def own_name(results: ResultSet) -> str:
    """The agent's name in its run. `results.name` also names the run, if another run has an agent of this name."""
    return results.condition.full_name if results.condition else results.agent


def agent_key(results: ResultSet, sets: Sequence[ResultSet]) -> str:
    """RUN:AGENT, which names the same agent in any site that has its run."""
    return f"{run_keys(sets)[results.run_folder]}:{own_name(results)}"


def where_to_watch(a: ResultSet, b: ResultSet) -> str:
    """How to see two agents' flipped routes side by side. Both must be from runs."""
    sets = [a, b]
    folder = default_folder(sets)
    assert folder
    command = shlex.join(["loopd", "show", *dict.fromkeys(os.path.relpath(f"{one.run_folder}.log") for one in sets)])
    address = f"#/compare?{urlencode({'a': agent_key(a, sets), 'b': agent_key(b, sets)})}"
    return f"To watch them side by side, run `{command}`, and open {(folder / INDEX).absolute().as_uri()}{address}"
