"""Proposes routes for each type of scenario: a site that fits, the road after it, and the scenario's parameters."""

from __future__ import annotations

import math
from collections import Counter
from random import Random
from typing import Any, Iterator, NamedTuple

import carla

from loopd.contract.generation import Placement, RoutesJob
from loopd.worker.model.plan import RoadOption
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.lanes import distance
from loopd.worker.native.planner import Planner, keypoint_length
from loopd.worker.routes.sites import STEP, Site, Survey, following, lane_of

AFTER = 20  # the fewest metres of a route after its site
CLEAR = 4  # points at a route's end that are outside any junction
DRAWS = 20  # A site is used up when this many draws give no new route.
CELL = 30  # metres; the squares in which routes are counted, to spread them
DETOUR = 1.1  # how much longer the evaluator's plan may be than the route


class Draft(NamedTuple):
    type: str
    site: Site
    keypoints: list[tuple[float, float, float]]
    parameters: dict[str, Any]


class Drafter:
    def __init__(self, town: carla.Map, job: RoutesJob) -> None:
        self.survey = Survey(town)
        self._job, self._town, self._planner = job, town, Planner(town)
        self._crowding: Counter[tuple[int, int]] = Counter()
        self._failed: set[tuple[str, int]] = set()

    def drafts(self, kind: str) -> Iterator[Draft]:
        """Yield drafts that each differ in their site or their lanes. Every site is used once before any is reused."""
        placement, random = self._job.placements[kind], Random(f"{self._job.seed} {kind}")
        options = self._options(placement)
        seen: set[object] = set()
        while options:
            random.shuffle(options)
            waiting, options = options, []
            while waiting:
                # A large town has too many sites to compare them all.
                best = min(range(min(len(waiting), 50)), key=lambda n: self._crowding[_cell(waiting[n][0])])
                site, parameters = waiting.pop(best)
                if (kind, id(site)) not in self._failed:
                    paths = (self._path(site, random, seen) for _ in range(DRAWS))
                    keypoints = next(filter(None, paths), None)
                    if keypoints:
                        options.append((site, parameters))
                        yield Draft(kind, site, keypoints, _drawn(parameters, random))

    def accept(self, draft: Draft) -> None:
        self._crowding[_cell(draft.site)] += 1

    def reject(self, draft: Draft) -> None:
        self._failed.add((draft.type, id(draft.site)))

    def why_none(self, kind: str) -> str:
        """Explain why a scenario type gave no draft."""
        placement = self._job.placements[kind]
        sites = self.survey.sites(placement)
        place = "junction with a long enough approach"
        if placement.road:
            place = f"road of {placement.behind + placement.road} m between junctions"
        if not sites:
            return f"the town has no {place}"
        if self._options(placement):
            return "no route of {} to {} m leads through its sites".format(*self._job.metres)
        words = [self._job.features[need] for need in _variants(placement)[0][0]]
        return f"no {place} has all of these: {'; '.join(words)}"

    def _options(self, placement: Placement) -> list[tuple[Site, dict[str, Any]]]:
        return [
            (site, parameters)
            for needs, parameters in _variants(placement)
            for site in self.survey.sites(placement)
            if site.features.issuperset(needs)
        ]

    def _path(self, site: Site, random: Random, seen: set[object]) -> list[tuple[float, float, float]] | None:
        """The keypoints of a random route that continues from the site. None if it is not new, or cannot be used."""
        shortest, longest = self._job.metres
        points = list(site.points)
        least = max(shortest, len(points) * STEP + (AFTER if points[-2].is_junction else 0))
        wanted = random.uniform(least, max(least, longest))
        metres = keypoint_length([place_of(point) for point in points])
        while metres < wanted or any(point.is_junction for point in points[-CLEAR:]):
            ahead = following(points[-1])
            if not ahead or metres > longest:
                return None
            points.append(random.choice(ahead))
            metres += distance(place_of(points[-2]), place_of(points[-1]))
        keypoints = [place_of(point) for point in points if not point.is_junction or self._is_unmistakable(point)]
        key = id(site), tuple(dict.fromkeys(map(lane_of, points)))
        has_loop = any(distance(keypoints[0], point) < CELL / 3 for point in keypoints[CELL // STEP :])
        if key in seen or has_loop or metres > longest or keypoint_length(keypoints) < shortest:
            return None
        if tuple(keypoints) in seen or not self._is_planned_as_drawn(keypoints, metres):
            return None
        seen.update((key, tuple(keypoints)))
        return keypoints

    def _is_unmistakable(self, point: carla.Waypoint) -> bool:
        """Lanes overlap inside a junction, so a keypoint there could be taken for a point of the wrong one."""
        x, y, z = place_of(point)
        near = (carla.Location(x + east, y + south, z) for east in (-0.2, 0.2) for south in (-0.2, 0.2))
        return all(lane_of(self._town.get_waypoint(location)) == lane_of(point) for location in near)

    def _is_planned_as_drawn(self, keypoints: list[tuple[float, float, float]], metres: float) -> bool:
        try:
            plan = self._planner.trace(keypoints)
        except RouteEnded:
            return False
        if any(step.option in (RoadOption.CHANGELANELEFT, RoadOption.CHANGELANERIGHT) for step in plan):
            return False
        return keypoint_length([place_of(step.waypoint) for step in plan]) < metres * DETOUR


def _variants(placement: Placement) -> list[tuple[list[str], dict[str, Any]]]:
    """The needs and the parameters for each value of `direction`."""
    directions = placement.parameters.get("direction")
    if not isinstance(directions, list):
        return [(placement.needs, placement.parameters)]
    return [
        ([need.format(direction=each) for need in placement.needs], {**placement.parameters, "direction": each})
        for each in directions
    ]


def _drawn(value: Any, random: Random) -> Any:
    if isinstance(value, dict):
        return {name: _drawn(each, random) for name, each in value.items()}
    if not isinstance(value, list):
        return value
    if isinstance(value[0], str):
        return random.choice(value)
    return random.randint(*value) if isinstance(value[0], int) else round(random.uniform(*value), 2)


def place_of(point: carla.Waypoint) -> tuple[float, float, float]:
    location = point.transform.location
    return round(location.x, 1) + 0.0, round(location.y, 1) + 0.0, round(location.z, 1) + 0.0  # never -0.0


def _cell(site: Site) -> tuple[int, int]:
    x, y, _ = place_of(site.points[site.trigger])
    return math.floor(x / CELL), math.floor(y / CELL)
