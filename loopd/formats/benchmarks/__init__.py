"""The benchmarks' published route sets. Each TOML file in this folder describes one, but does not hold its routes."""

import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from loopd.formats.results import Record
from loopd.formats.routes import Dialect
from loopd.formats.seeding import Seeding

Benchmark = Literal["bench2drive", "fail2drive", "hidrive", "leaderboard", "longest6", "town13"]

_SAME_LENGTH = 0.06  # metres; the files round to 0.1
_MOST = 0.8  # the share of records that must state a plausible length; a few roads loop between their keypoints
_FEWEST_WITHOUT_TOWNS = 3  # many sets number their routes from 0, so one or two could fit by chance


class KnownRoute(NamedTuple):
    town: str
    length: float
    """Metres along the keypoints."""
    weather: str
    scenario: str | None = None
    """The scenario's type, if the route has exactly one scenario."""


@dataclass(frozen=True)
class KnownSet:
    title: str
    benchmark: Benchmark
    """The benchmark whose figures and success rule apply."""
    rules: list[str]
    """The rule sets under which the set is driven."""
    dialect: Dialect
    routes: dict[str, KnownRoute]
    detour: float = 1.15
    """How many times longer the road may be than the line through the keypoints."""
    seeding: Seeding | None = None
    """How its routes must be seeded, if the benchmark has a rule for that."""


class AnyRoute(Protocol):
    """A route of a file, or of a run's plan."""

    @property
    def id(self) -> str: ...
    @property
    def town(self) -> str: ...
    @property
    def length(self) -> float: ...
    @property
    def scenarios(self) -> Sequence[object]: ...


@cache
def route_sets() -> tuple[KnownSet, ...]:
    return tuple(map(_read, sorted(Path(__file__).parent.glob("*.toml"))))


def _read(path: Path) -> KnownSet:
    fields = tomllib.loads(path.read_text(encoding="utf-8"))
    routes = {route: KnownRoute(*facts) for route, facts in fields.pop("routes").items()}
    return KnownSet(**fields, routes=routes)


def route_set_of(routes: Collection[AnyRoute]) -> KnownSet | None:
    """The smallest known set that holds all these routes, each with the same id, town and length."""
    holding = [known for known in route_sets() if routes and all(_holds(known, route) for route in routes)]
    # Longest6's two versions share most of their keypoints. Only a route in the 2.x format can name scenarios.
    dialect = "2.x" if any(route.scenarios for route in routes) else "1.0"
    return min(holding, key=lambda known: (known.dialect != dialect, len(known.routes)), default=None)


def _holds(known: KnownSet, route: AnyRoute) -> bool:
    same = known.routes.get(route.id)
    return same is not None and same_town(same.town, route.town) and abs(same.length - route.length) <= _SAME_LENGTH


def route_sets_fitting(records: Sequence[Record]) -> list[KnownSet]:
    """The known sets that could contain all these records. If the records cover a whole set, larger sets are left
    out."""
    ids = {record.route for record in records}
    fitting = [known for known in route_sets() if ids and ids <= known.routes.keys() and _fits(known, records)]
    if whole := [known for known in fitting if len(known.routes) == len(ids)]:
        return whole
    return fitting if len(ids) >= _FEWEST_WITHOUT_TOWNS or all(record.town_name for record in records) else []


def _fits(known: KnownSet, records: Sequence[Record]) -> bool:
    pairs = [(record, known.routes[record.route]) for record in records]
    if any(record.town_name and not same_town(record.town_name, route.town) for record, route in pairs):
        return False
    if known.benchmark != "bench2drive" and any(record.dialect != known.dialect for record in records):
        return False  # Bench2Drive is exempt: its ids are unique, and users' executors write either layout
    # A 1.0 record states the length along the keypoints, and a 2.x record states the length along the road.
    ratios = [record.meta.route_length / route.length for record, route in pairs if record.meta.route_length]
    least, most = (0.99, 1.01) if known.dialect == "1.0" else (0.95, known.detour)
    return sum(least <= ratio <= most for ratio in ratios) >= _MOST * len(ratios)


def same_town(one: str, other: str) -> bool:
    return one.removesuffix("_Opt") == other.removesuffix("_Opt")
