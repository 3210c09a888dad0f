"""Finds mistakes in a hand-written route file that would silently change the route that is driven."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from loopd.errors import Problem
from loopd.formats.routes import WEATHER_FIELDS, Route, parse_xml
from loopd.text import some

_ROUTE_PARTS = {"1.0": ("waypoint", "weather"), "2.x": ("waypoints", "weathers", "scenarios")}
_ITEMS = {"waypoints": "position", "weathers": "weather", "scenarios": "scenario"}
_WEATHER_LABELS = ("id", "name")
_DENSE = 5
"""Metres. If most keypoints are at most this far apart, they follow the road, and do not only mark its turns."""
_FAR = 15
"""The limit for a stray point: in metres for a trigger point, and in usual keypoint gaps for a keypoint."""


class _Slip(NamedTuple):
    kind: str
    """Mistakes of the same kind are reported as one problem."""
    text: str
    is_certain: bool = False


def problems(routes: Sequence[Route], begun: Collection[str] = ()) -> list[Problem]:
    """A route in `begun` is already part of a run and cannot be corrected, so its mistakes are only warnings."""
    found: dict[tuple[str, bool], list[tuple[str, str]]] = defaultdict(list)
    roots = {file: parse_xml(file) for file in dict.fromkeys(route.file for route in routes)}
    elements = {file: list(root.iter("route")) for file, root in roots.items()}
    for file, root in roots.items():
        for slip in _misspelt([child.tag for child in root], ["route"], "<{}>"):
            found[slip.kind, slip.is_certain and not begun].append((str(file), f"{file} {slip.text}"))
    for route in routes:
        element = elements[route.file][route.index]
        for slip in (*_unread(route, element), *_weather_slips(route), *_stray_points(route)):
            text = f"{route.file}: route {route.id_in_file!r} {slip.text}"
            found[slip.kind, slip.is_certain and route.id not in begun].append((route.id, text))
    return [Problem(_as_one(alike), warning=not is_error) for (_, is_error), alike in found.items()]


def _as_one(alike: list[tuple[str, str]]) -> str:
    _, *others = dict.fromkeys(name for name, _ in alike)
    return alike[0][1] + (f" Check also: {some(others)}." if others else "")


def _misspelt(names: Sequence[str], known: Sequence[str], form: str) -> Iterator[_Slip]:
    """Report only names that are close to a known one, because a fork may use other names of its own.

    A name like `waypoints_old` beside the correct name is probably intended, so it is only a warning.
    """
    for name in dict.fromkeys(names):
        if name not in known and (meant := get_close_matches(name.lower(), known, 1, 0.8)):
            text = f"has {form.format(name[:80])}, which is not read. Did you mean {form.format(meant[0])}?"
            is_parked = meant[0] in names and meant[0] in re.split(r"[-_.\d]", name)
            yield _Slip(name, text, is_certain=not is_parked)


def _unread(route: Route, element: Element) -> Iterator[_Slip]:
    items = _ITEMS if route.dialect == "2.x" else {}
    tags = [child.tag for child in element if child.tag not in items.values()]
    yield from _misspelt(tags, _ROUTE_PARTS[route.dialect], "<{}>")
    for part, item in items.items():
        if element.find(item) is not None:
            yield _Slip(
                item, f"has a <{item}> outside <{part}>, where it is not read. Move it into <{part}>.", is_certain=True
            )
        holders = element.findall(part)
        if len(holders) > 1:
            yield _Slip(part, f"has several <{part}>, and an evaluator reads only the first. Merge them into one.")
        for tag in dict.fromkeys(child.tag for holder in holders for child in holder if child.tag != item):
            unknown = _Slip(tag, f"has <{tag[:80]}> in <{part}>, where only <{item}> is read.")
            yield next(_misspelt([tag], [item], "<{}>"), unknown)


def _weather_slips(route: Route) -> Iterator[_Slip]:
    known = sorted(WEATHER_FIELDS)
    for name in dict.fromkeys(name for weather in route.weathers for name in weather.ignored):
        if name not in known and name not in _WEATHER_LABELS:
            text = f"has the weather attribute {name[:80]}, which CARLA lacks. CARLA has {', '.join(known)}."
            yield next(_misspelt([name], known, "the weather attribute {}"), _Slip(name, text))
    for weather in route.weathers:
        if not 0 <= weather.percentage <= 100:
            yield _Slip(
                "percentage", f"has a weather at {weather.percentage:g}% of its length. Use a value from 0 to 100."
            )


def _stray_points(route: Route) -> Iterator[_Slip]:
    points = route.keypoints
    gaps = [math.dist(*pair) for pair in pairwise(points)]
    usual = statistics.median_low(gaps)
    if not any(gaps):
        yield _Slip("length", "ends where it begins, with no keypoint between. Move its end.")
    if len(points) < 5:
        return
    far = _FAR * max(usual, 1)
    for index, gap in enumerate(gaps):
        if gap <= far:
            continue
        # Published routes have long gaps too, for example across a junction. But they continue from the far point,
        # while a route with a stray point comes back.
        returns = any(math.dist(points[index], later) < gap / 3 for later in points[index + 2 : index + 5])
        if returns or (usual <= _DENSE and index in (0, len(gaps) - 1)):
            stray, beside = (1, 2) if index == 0 and not returns else (index + 2, index + 1)
            yield _Slip(
                "stray",
                f"has keypoints about {usual:.0f} m apart, but keypoint {stray} of {len(points)} is {gap:.0f} m from "
                f"keypoint {beside}. The car would have to drive there. Correct the keypoint, unless this is intended.",
            )
            return
    for scenario in route.scenarios if usual <= _DENSE else ():
        away = min(math.dist(point[:2], scenario.trigger) for point in points) if scenario.trigger else 0
        if away > _FAR + max(gaps):
            text = f"passes {away:.0f} m from the trigger point of {scenario.name!r}, so that scenario cannot begin."
            yield _Slip("trigger", f"{text} Move the point onto the route.")
