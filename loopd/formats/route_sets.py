"""Route sets as benchmarks ship them: one file, a folder of files, a glob, or a list of these."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from loopd.errors import InputError, did_you_mean
from loopd.formats.routes import MAX_ROUTES, NotRoutesError, Route, read_routes
from loopd.text import count, some

MAX_ENTRIES = 200_000

Places = Path | Sequence[Path]


@dataclass(frozen=True)
class RouteSet:
    routes: list[Route]
    notes: list[str]
    """What was left out, and why."""


def read_route_set(places: Places, *, with_flawed: bool = False) -> RouteSet:
    """The routes in the order of their files. Each has a unique id."""
    places = [places] if isinstance(places, Path) else places
    found: dict[tuple[str, str], Route] = {}
    repeated, others = [], []
    for file in dict.fromkeys(file for place in places for file in _files(place)):
        try:
            routes = read_routes(file, with_flawed=with_flawed)
        except NotRoutesError:
            if file in places:
                raise
            others.append(file)
            continue
        repeated += [route.id for route in routes if found.setdefault((route.id, route.digest), route) is not route]
        if len(found) > MAX_ROUTES:
            raise InputError(f"{some(places)}: the routes are over the limit of {MAX_ROUTES}. Name fewer files.")
    if not found:
        raise InputError(f"{some(places)}: no route file here. Name a file of <routes>, or a folder of such files.")
    notes = []
    if others:
        notes.append(f"Ignored {count(len(others), 'XML file')} with no route: {some(others)}.")
    if repeated:
        notes.append(f"A route that is in several files is used only once: {some(list(dict.fromkeys(repeated)))}.")
    return RouteSet(_named_apart(list(found.values())), notes)


def _files(place: Path) -> list[Path]:
    if os.path.isdir(place):
        found = _xml_files(_entries(place), place)
    elif os.path.lexists(place) or not re.search(r"[*?[]", str(place)):
        return [place]
    else:
        # The folders that exist are taken literally, since their names may hold brackets.
        root = next(folder for folder in place.parents if os.path.isdir(folder))
        matches = (root / name for name in glob.iglob(str(place.relative_to(root)), root_dir=root, recursive=True))
        found = _xml_files((entry for match in matches for entry in (match, *_entries(match))), place)
    if not found:
        raise InputError(f"{place}: no .xml file is here. Name a route file, a folder of them, or a glob like *.xml.")
    return sorted(found, key=_natural_order)


def _entries(folder: Path) -> Iterator[Path]:
    """Everything in or under a folder, except hidden entries, such as the copies that editors and macOS leave."""
    if os.path.isdir(folder):
        if not os.access(folder, os.R_OK | os.X_OK):
            raise InputError(f"{folder}: cannot read this folder of routes. Check its permissions.")
        for entry in folder.iterdir():
            if not entry.name.startswith("."):
                yield entry
                if not (entry.is_symlink() and folder.resolve().is_relative_to(os.path.realpath(entry))):
                    yield from _entries(entry)


def _xml_files(entries: Iterable[Path], place: Path) -> set[Path]:
    seen = list(islice(entries, MAX_ENTRIES + 1))
    if len(seen) > MAX_ENTRIES:
        raise InputError(f"{place} holds over {MAX_ENTRIES:,} files. Name the folder that holds just the routes.")
    return {entry for entry in seen if entry.suffix.lower() == ".xml" and not os.path.isdir(entry)}


def _natural_order(path: Path) -> tuple[list[str], Path]:
    """A sort key that puts 2.xml before 10.xml."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part) for part in path.parts], path


def _named_apart(routes: list[Route]) -> list[Route]:
    """Rename routes that share an id after their files, adding as many parent folders as are needed to tell them
    apart."""
    in_file = Counter(route.file for route in routes)
    names = [route.id for route in routes]
    for depth in range(1, max(len(route.file.absolute().parts) for route in routes)):
        times = Counter(names)
        if len(times) == len(names):
            break
        for number, route in enumerate(routes):
            if times[names[number]] > 1:
                stem = route.file.absolute().with_suffix("").parts[1:][-depth:]
                names[number] = "_".join([*stem, route.id] if in_file[route.file] > 1 else stem)
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        files = [route.file for route, given in zip(routes, names, strict=True) if given == name]
        raise InputError(
            f"{some(files)}: these files have the same name, and routes with the same id. Rename one of the files."
        )
    return [route.model_copy(update={"id": name}) for route, name in zip(routes, names, strict=True)]


def narrow(
    routes: Sequence[Route],
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    towns: Sequence[str] = (),
    scenarios: Sequence[str] = (),
) -> list[Route]:
    """The routes that pass every filter, in the set's order. An error's message begins with the filter at fault."""
    ids = [route.id for route in routes]
    wanted, skipped = Counter(_spelled_out("routes.only", only, ids)), set(_spelled_out("routes.skip", skip, ids))
    for route_id, times in wanted.items():
        if times > 1:
            raise InputError(
                f"routes.only: route {route_id!r} is selected {times} times. Name it once. "
                "To repeat a route, use routes.seeds."
            )
    kept = (set(wanted or ids) - skipped).intersection(
        _having("routes.towns", "town", towns, routes, lambda route: [route.town]),
        _having(
            "routes.scenarios", "scenario type", scenarios, routes, lambda route: [s.type for s in route.scenarios]
        ),
    )
    if not kept:
        filters = {"only": only, "skip": skip, "towns": towns, "scenarios": scenarios}
        stated = ", ".join(key for key, values in filters.items() if values)
        raise InputError(
            f"routes: no route is left after filtering by {stated}. A route must pass all of them, so relax one."
        )
    return [route for route in routes if route.id in kept]


def spelled_out(option: str, entries: Sequence[str], routes: Sequence[Route]) -> list[str]:
    """The ids that a command's option names, each once."""
    return list(dict.fromkeys(_spelled_out(option, entries, [route.id for route in routes])))


def _spelled_out(key: str, entries: Sequence[str], ids: list[str]) -> Iterator[str]:
    """Expand entries like "3,7-9", as the evaluator's --routes-subset does. A range covers the routes from one id to
    another, in the set's order."""
    place = {route_id: number for number, route_id in enumerate(ids)}
    for entry in entries:
        for group in [entry] if entry in place else filter(None, map(str.strip, entry.split(","))):
            if group in place:
                yield group
                continue
            splits = [(group[: dash.start()], group[dash.end() :]) for dash in re.finditer(r"\s*[-–]\s*", group)]
            ends = min(splits or [(group, group)], key=lambda ends: sum(end not in place for end in ends))
            for end in ends:
                if end not in place:
                    raise _unknown(key, "route", end if set(ends) & place.keys() else group, ids)
            if place[ends[0]] > place[ends[1]]:
                raise InputError(f"{key}: {ends[1]} comes before {ends[0]} in the set. Write {ends[1]}-{ends[0]}.")
            yield from ids[place[ends[0]] : place[ends[1]] + 1]
        if not entry.strip(", "):
            raise _unknown(key, "route", entry, ids)


def _having(
    key: str, what: str, wanted: Sequence[str], routes: Sequence[Route], of: Callable[[Route], list[str]]
) -> set[str]:
    known = sorted({value for route in routes for value in of(route)})
    for value in wanted:
        if value not in known:
            raise _unknown(key, what, value, known)
    return {route.id for route in routes if not wanted or set(of(route)) & set(wanted)}


def _unknown(key: str, what: str, value: str, known: Collection[str]) -> InputError:
    listed = ", ".join(islice(known, 12)) + (", ..." if len(known) > 12 else "") or "none"
    return InputError(f"{key}: there is no {what} {value!r:.80}.{did_you_mean(value, known)} The set has {listed}.")
