"""Route files, in the formats of Leaderboard 1.0 and of 2.x (which Bench2Drive shares)."""

import hashlib
import io
import json
import math
import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, ParseError, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from pydantic import BaseModel, Field

from loopd.errors import InputError, read_limited

MAX_BYTES = 64 * 2**20
MAX_ROUTES = 20_000
MAX_ELEMENTS = 1_000_000
MAX_DEPTH = 32

Dialect = Literal["1.0", "2.x"]

_WEATHER_FIELDS_1 = frozenset(
    {
        "cloudiness", "precipitation", "precipitation_deposits", "wind_intensity", "sun_azimuth_angle",
        "sun_altitude_angle", "wetness", "fog_distance", "fog_density", "fog_falloff",
    }
)  # fmt: skip
WEATHER_FIELDS = _WEATHER_FIELDS_1 | {
    "scattering_intensity", "mie_scattering_scale", "rayleigh_scattering_scale", "dust_storm",
}  # fmt: skip
_NO_WEATHER_1 = {"sun_altitude_angle": 70.0, "cloudiness": 30.0}
_BASE_WEATHER_2 = {"sun_altitude_angle": 70.0, "cloudiness": 50.0}
_LOW_SUN = 20  # degrees above the horizon
_NOTICEABLE = 50  # of 100, for clouds, puddles and fog
_HEAVY_RAIN = 80  # of 100


class NotRoutesError(InputError):
    """The file is XML of another kind."""


class Weather(BaseModel, frozen=True):
    """The weather at a percentage of the route. A field left out has the value of `carla.WeatherParameters()`."""

    percentage: float
    fields: dict[str, float]
    ignored: list[str] = []  # attributes in the file that this route file format does not use


class Scenario(BaseModel, frozen=True):
    name: str
    type: str
    trigger: tuple[float, float] | None = Field(None, exclude=True)
    """Where the scenario begins. It is left out of the dump, because a route's fingerprint is a digest of the dump."""
    blueprints: tuple[str, ...] = Field((), exclude=True)
    """The blueprints that the scenario's parameters name."""


class Route(BaseModel, frozen=True):
    id: str
    """The route's name in its set: `id_in_file`, unless a route of another file has that id too."""
    town: str
    dialect: Dialect
    keypoints: list[tuple[float, float, float]]
    weathers: list[Weather]  # at least one, by rising percentage
    scenarios: list[Scenario]
    file: Path
    id_in_file: str
    index: int = 0
    """The route's position in its file, from 0."""
    digest: str
    """A digest of the route's XML. It does not depend on the file, the spacing, the comments or the order of
    attributes."""
    flaw: str | None = None
    """Why the route cannot be read. Such a route has only the fields that `narrow` needs to leave it out."""

    @property
    def length(self) -> float:
        """Metres along the straight lines between the keypoints."""
        return sum(math.dist(start, end) for start, end in pairwise(self.keypoints))

    @property
    def path(self) -> str:
        """A digest that routes share if only their scenarios and weather differ."""
        points = " ".join(f"{x:z.1f},{y:z.1f}" for x, y, _ in self.keypoints)
        return hashlib.sha256(f"{self.town.removesuffix('_Opt')} {points}".encode()).hexdigest()[:12]


def read_routes(path: Path, *, with_flawed: bool = False) -> list[Route]:
    """The routes of a file, in its order."""
    routes = [_route(element, path, index) for index, element in enumerate(_route_elements(path).values())]
    if not with_flawed and (flaw := next((route.flaw for route in routes if route.flaw), None)):
        raise InputError(flaw)
    return routes


def routes_xml(routes: Sequence[Route], *, scenarios: bool = True) -> bytes:
    """A route file that holds just these routes, including the parts that loopd itself does not read."""
    files = {file: _route_elements(file) for file in {route.file for route in routes}}
    root = Element("routes")
    for route in routes:
        element = files[route.file].get(route.id_in_file)
        if element is None or _digest(element) != route.digest:
            raise InputError(f"{route.file}: route {route.id_in_file!r} changed during the run. Restore it.")
        root.append(
            element if route.dialect == "1.0" or (scenarios and route.scenarios) else _with_no_scenario(element)
        )
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml


def _with_no_scenario(route: Element) -> Element:
    """A copy of the route with an empty <scenarios> element, which the evaluators require."""
    bare = Element(route.tag, route.attrib)
    bare.extend([*(child for child in route if child.tag != "scenarios"), Element("scenarios")])
    return bare


def _digest(route: Element) -> str:
    def content(element: Element) -> list[object]:
        return [element.tag, sorted(element.items()), (element.text or "").strip(), *map(content, element)]

    return "sha256:" + hashlib.sha256(json.dumps(content(route)).encode()).hexdigest()[:16]


def parse_xml(path: Path) -> Element:
    data = read_limited(path, "route file", MAX_BYTES)
    if not data.strip():
        raise InputError(f"{path}: the route file is empty. Add <routes> to it, or name another.")
    depth = elements = 0
    try:
        for event, element in iterparse(io.BytesIO(data), events=("start", "end")):  # noqa: B007
            depth += 1 if event == "start" else -1
            elements += event == "start"
            if depth > MAX_DEPTH or elements > MAX_ELEMENTS:
                limits = f"{MAX_ELEMENTS} elements, nested {MAX_DEPTH} deep"
                raise InputError(f"{path}: the route file is over the limit of {limits}. Is it the right file?")
    except DefusedXmlException as error:
        raise InputError(f"{path}: a route file may not declare XML entities. Remove its DOCTYPE.") from error
    except (ParseError, LookupError, ValueError) as error:  # the last two: an encoding that the parser lacks
        raise InputError(f"{path}: not valid XML: {error}. Correct the file, and save it as UTF-8.") from error
    root: Element = element
    return root


def _route_elements(path: Path) -> dict[str, Element]:
    root = parse_xml(path)
    if root.tag == "weathers":
        raise NotRoutesError(f"{path}: this is a list of weather presets, not a route file. Name a file of <routes>.")
    found = list(root.iter("route"))
    if not found:
        error = InputError if root.tag == "routes" else NotRoutesError
        raise error(f"{path}: <{root.tag}> holds no <route>. Name a route file, or add a route to this one.")
    if len(found) > MAX_ROUTES:
        raise InputError(f"{path}: {len(found)} routes are over the limit of {MAX_ROUTES}. Split the file.")
    elements: dict[str, Element] = {}
    for number, element in enumerate(found, 1):
        place = f"{path}: route number {number}"
        route_id = _text(element, "id", place)
        if route_id in elements:
            raise InputError(f"{place} repeats the id {route_id!r}. Give each route an id of its own.")
        element.attrib.update(id=route_id, town=element.get("town", "").strip())
        elements[route_id] = element
    return elements


def _route(element: Element, path: Path, index: int) -> Route:
    """Read one route. Like the evaluators, this finds keypoints, weathers and scenarios at any depth."""
    name, town = element.attrib["id"], element.attrib["town"]
    place = f"{path}: route {name!r}"
    dialect: Dialect = "1.0" if element.find("waypoints") is None else "2.x"
    scenarios = element.findall("scenarios//scenario")
    route = partial(
        Route, id=name, town=town, dialect=dialect, file=path, index=index, id_in_file=name, digest=_digest(element)
    )
    try:
        _text(element, "town", place)
        return route(
            keypoints=_keypoints(element, dialect, place),
            weathers=_weathers_1(element, place) if dialect == "1.0" else _weathers_2(element, place),
            scenarios=[_scenario(one, f"{place}, scenario {number}") for number, one in enumerate(scenarios, 1)],
        )
    except InputError as error:
        types = [Scenario(name="", type=one.get("type", "").strip()) for one in scenarios]
        return route(keypoints=[], weathers=[], scenarios=types, flaw=str(error))


def _keypoints(route: Element, dialect: Dialect, place: str) -> list[tuple[float, float, float]]:
    points = route.findall(".//waypoint" if dialect == "1.0" else "waypoints//position")
    if len(points) >= 2:
        return [_keypoint(point, f"{place}, keypoint {number}") for number, point in enumerate(points, 1)]
    fix = "Give it a start and an end: each a <position> inside <waypoints>, or a <waypoint> in the 1.0 format."
    for element in route.iter():
        known = ["waypoints"] if len(element) else ["waypoint" if dialect == "1.0" else "position"]
        if element.tag not in known and get_close_matches(element.tag.lower(), known, 1, 0.8):
            fix = f"It has <{element.tag[:80]}>, which is not read. Did you mean <{known[0]}>?"
            break
    raise InputError(f"{place} has fewer than two keypoints. {fix}")


def _keypoint(element: Element, place: str) -> tuple[float, float, float]:
    return _number(element, "x", place), _number(element, "y", place), _number(element, "z", place)


def _scenario(element: Element, place: str) -> Scenario:
    point = element.find("trigger_point")
    trigger = None if point is None else (_number(point, "x", place), _number(point, "y", place))
    values = (value for parameter in element for value in parameter.attrib.values())
    named = tuple(value for value in values if re.fullmatch(r"(vehicle|walker|static\.prop)\.[\w.-]+", value))
    name, kind = _text(element, "name", place), _text(element, "type", place)
    return Scenario(name=name, type=kind, trigger=trigger, blueprints=named)


def _weathers_1(route: Element, place: str) -> list[Weather]:
    element = route.find("weather")
    if element is None:
        return [Weather(percentage=0, fields=_NO_WEATHER_1)]
    return [_weather(element, 0, _WEATHER_FIELDS_1, {}, f"{place}, weather")]


def _weathers_2(route: Element, place: str) -> list[Weather]:
    weathers = []
    for number, element in enumerate(route.findall("weathers//weather"), 1):
        here = f"{place}, weather {number}"
        percentage = _number(element, "route_percentage", here)
        weathers.append(_weather(element, percentage, WEATHER_FIELDS, _BASE_WEATHER_2, here))
    return sorted(weathers, key=lambda weather: weather.percentage) or [Weather(percentage=0, fields=_BASE_WEATHER_2)]


def _weather(element: Element, percentage: float, known: frozenset[str], base: dict[str, float], place: str) -> Weather:
    return Weather(
        percentage=percentage,
        fields=base | {name: _number(element, name, place) for name in element.attrib if name in known},
        ignored=[name for name in element.attrib if name not in known and name != "route_percentage"],
    )


def _text(element: Element, name: str, place: str) -> str:
    value = element.get(name, "").strip()
    if not value:
        raise InputError(f'{place} has no {name}. Add {name}="..." to its <{element.tag}>.')
    return value


def _number(element: Element, name: str, place: str) -> float:
    text = _text(element, name, place)
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{place}: {name}={text[:40]!r} is not a finite number. Write one like 12.5.")
    return value


def weather_name(route: Route) -> str:
    """The light and the sky at the route's start, such as "night, rain, fog"."""
    fields = route.weathers[0].fields
    sun, rain = fields.get("sun_altitude_angle", 0), fields.get("precipitation", 0)
    light = "night" if sun < 0 else "low sun" if sun < _LOW_SUN else "day"
    if rain > 0:
        sky = "heavy rain" if rain >= _HEAVY_RAIN else "rain"
    elif fields.get("precipitation_deposits", 0) >= _NOTICEABLE:
        sky = "wet"
    else:
        sky = "cloudy" if fields.get("cloudiness", 0) >= _NOTICEABLE else "clear"
    return f"{light}, {sky}" + (", fog" if fields.get("fog_density", 0) >= _NOTICEABLE else "")
