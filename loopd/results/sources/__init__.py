"""Loads the inputs of the analysis commands, both runs and plain leaderboard results, as result sets."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from loopd.errors import InputError, did_you_mean
from loopd.formats.route_sets import Places, RouteSet, read_route_set
from loopd.journal.facts import Depth
from loopd.journal.reader import LogReader, NotALog, find_log, log_path, read_run, run_folder
from loopd.journal.values import PlannedRoute
from loopd.results.failures.current import bring_up_to_date
from loopd.results.sources.files import sets_of_files
from loopd.results.sources.result_set import ResultSet
from loopd.results.sources.runs import sets_of_state
from loopd.results.sources.search import search, with_route_names

_NOT_RESULTS = {
    ".toml": "is a config. Name a run of it, which `loopd runs` lists",
    ".zip": "is a zip. Unpack it, and name the files in it. Only `loopd audit` reads a bundle without unpacking",
}


def load_sets(
    sources: Sequence[str],
    logs: Path,
    routes: Places | None = None,
    *,
    each: bool = False,
    as_seeds: bool = False,
    ask: bool = True,
    depth: Depth = Depth.FIGURES,
) -> list[ResultSet]:
    """A set for each agent of each run, and one for all the results files together, or one for `each` path.

    Each set gets the shortest name that no other has. With `ask`, files with an ambiguous meaning are refused.
    """
    found = {source: _log_of(source, logs) for source in sources}
    paths = [Path(source) for source, log in found.items() if log is None]
    if routes and not paths:
        raise InputError("--routes is for results files: a run knows its own routes. Leave it out.")
    stated = read_route_set(routes) if routes else RouteSet([], [])
    plan = {route.id: PlannedRoute.of(route) for route in stated.routes}
    named = [(str(log), one) for log in dict.fromkeys(found.values()) if log for one in _current_sets(log, depth)]
    for group in [[path] for path in paths] if each else [paths] if paths else []:
        sets = sets_of_files(_name(group), with_route_names(search(group), stated.routes), plan, as_seeds=as_seeds)
        if ask and (questions := [results.question for results in sets if results.question]):
            raise InputError(questions[0])
        named += [(str(group[0]), replace(results, notes=results.notes + stated.notes)) for results in sets]
    return with_distinct_names(named)


def with_distinct_names(named: Sequence[tuple[str, ResultSet]]) -> list[ResultSet]:
    """Give each set the shortest name that no other has. `named` pairs each set with its source."""
    choices = [(one.name, one.full_name, f"{source}:{one.name}") for source, one in named]
    times = Counter(name for names in choices for name in set(names))
    return [
        replace(one, name=min(names, key=times.__getitem__)) for (_, one), names in zip(named, choices, strict=True)
    ]


def load_each(
    sources: Sequence[str], logs: Path, routes: Places | None = None, *, as_seeds: bool = False
) -> list[ResultSet]:
    """The one set that each source names."""
    sides = load_sides(sources, logs, routes, as_seeds=as_seeds)
    return [_pick(sets, source) for sets, source in zip(sides, sources, strict=True)]


def load_sides(
    sources: Sequence[str], logs: Path, routes: Places | None = None, *, as_seeds: bool = False
) -> list[dict[str, ResultSet]]:
    """Return each source's sets, by name.

    `RUN:AGENT` picks one agent. The other sources then give their agent of that name, or their only agent.
    """

    @cache
    def sets_at(place: str) -> dict[str, ResultSet]:
        sets = load_sets([place], logs, None if _log_of(place, logs) else routes, as_seeds=as_seeds, depth=Depth.WHOLE)
        return {one.name: one for one in sets}

    named = [source.split(":", 1) if ":" in source and not os.path.exists(source) else [source] for source in sources]
    if all(len(parts) == 1 for parts in named):
        return list(map(sets_at, sources))
    run, chosen = next(parts for parts in named if len(parts) > 1)
    named = [[*one, chosen] if one[1:] == [] and one != [run] and chosen in sets_at(*one) else one for one in named]
    return [{one.name: one} for one in (_pick(sets_at(place), place, *agent) for place, *agent in named)]


def _current_sets(log: Path, depth: Depth) -> list[ResultSet]:
    state, reader = read_run(log, depth)
    bring_up_to_date(state, run_folder(log))
    return sets_of_state(state, log, reader.warning())


def _pick(sets: dict[str, ResultSet], place: str, agent: str | None = None) -> ResultSet:
    if agent is None and len(sets) > 1:
        raise InputError(f"{place} has the agents {', '.join(sets)}. Name one, as {place}:{next(iter(sets))}.")
    if agent is not None and agent not in sets:
        raise InputError(f"{place} has no agent {agent!r}.{did_you_mean(agent, sets)} It has {', '.join(sets)}.")
    return sets[agent] if agent is not None else next(iter(sets.values()))


def _log_of(source: str, logs: Path) -> Path | None:
    """The log that `source` names, or None if it is a results file or a folder of them."""
    if os.path.isdir(source):
        places = [Path()] if os.sep in source else [logs, Path()]
        return next(filter(_is_run_log, (log_path(source.rstrip(os.sep), place) for place in places)), None)
    if os.path.exists(source):
        if advice := _NOT_RESULTS.get(Path(source).suffix.lower()):
            raise InputError(f"{source} {advice}.")
        return Path(source) if source.endswith((".log", ".jsonl")) else None
    try:
        return find_log(source, logs)
    except InputError as error:
        if source.endswith(".json") or (os.sep in source and not source.endswith(".log")):
            raise InputError(f"{source}: no such results file, folder or run. Check the path.") from error
        raise


def _is_run_log(path: Path) -> bool:
    """A .log file beside a folder of results may be an evaluator's output, so check its header."""
    try:
        return os.path.isfile(path) and bool(LogReader(path))
    except NotALog:
        return False


def _name(paths: list[Path]) -> str:
    common = Path(os.path.commonpath([os.path.abspath(path) for path in paths]))
    return common.name.removesuffix(".json")
