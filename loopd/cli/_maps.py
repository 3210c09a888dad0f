"""`--maps`: measuring routes on their towns' maps. It is the only part of a report that needs the `carla` client."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from loopd.config.client_wheels import for_loopd
from loopd.errors import InputError, read_limited
from loopd.formats.route_sets import read_route_set
from loopd.formats.routes import Route
from loopd.results.intervals import grouped
from loopd.results.report.abilities import unmeasured_routes
from loopd.results.sources.result_set import ResultSet

_MAX_BYTES = 2**30


def with_junctions(sets: Sequence[ResultSet], maps: Path, routes: list[Path] | None) -> list[ResultSet]:
    """Adds the place of the first junction to each route that needs it, if the folder has its town's map."""
    if not maps.is_dir():
        raise InputError(f"--maps: {maps} is not a folder. Name one that holds the towns' .xodr files, at any depth.")
    if not routes:
        raise InputError("--maps is for results files, and needs their keypoints. Give the route file with --routes.")
    wanted = {route for results in sets if not results.run for route in unmeasured_routes(results)}
    by_town = grouped((route.town, route) for route in read_route_set(routes).routes if route.id in wanted)
    files = {path.stem.removesuffix("_Opt"): path for path in sorted(maps.rglob("*.xodr"), reverse=True)}
    junctions = {
        route: completion
        for town, its_routes in by_town.items()
        if (file := files.get(town.removesuffix("_Opt")))
        for route, completion in _measure(file, its_routes)
    }
    return [results if results.run else replace(results, junctions=results.junctions | junctions) for results in sets]


def _measure(file: Path, routes: list[Route]) -> Iterator[tuple[str, float]]:
    try:
        import carla
    except ImportError as error:
        raise InputError(f"--maps needs carla in loopd's own Python: {error}. {for_loopd()}") from error
    from loopd.worker.junction import completion_past_junction
    from loopd.worker.native.ending import RouteEnded
    from loopd.worker.native.planner import Planner

    try:
        town = carla.Map(file.stem, read_limited(file, "map", _MAX_BYTES).decode(errors="replace"))
    except RuntimeError as error:
        raise InputError(f"{file}: not an OpenDRIVE map: {error}. Use the file that CARLA ships.") from error
    planner = Planner(town)
    for route in routes:
        try:
            completion = completion_past_junction([step.waypoint for step in planner.trace(route.keypoints)])
        except RouteEnded:
            completion = None
        if completion is None:
            raise InputError(f"{file}: route {route.id} leads through no junction of this map. Is it {route.town}'s?")
        yield route.id, completion
