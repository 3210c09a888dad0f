"""What kind of route each is: its town, scenario type and weather, from whichever source knows."""

from dataclasses import dataclass, replace
from typing import Literal

from loopd.config.conditions import definition_of
from loopd.formats.results import Record
from loopd.results.intervals import grouped
from loopd.results.sources.result_set import ResultSet

Trait = Literal["scenario", "town", "weather"]


@dataclass(frozen=True, slots=True)
class Traits:
    town: str | None
    scenario: str | None
    """None if it is unknown, or the route has none or several."""
    weather: str | None

    def group(self, trait: Trait) -> str:
        return getattr(self, trait) or ("no single type" if trait == "scenario" else "unknown")


def route_traits(results: ResultSet) -> dict[str, Traits]:
    """For each route that is planned or has a result."""
    records = {key.route: result.record for key, result in results.counted.items()}
    traits = {route: _traits(results, route, records.get(route)) for route in results.routes or records}
    if not (changes := results.changes_to("weather")):
        return traits
    # A preset replaces the route's weather. Single parameters change only a part of it.
    preset, changed = changes.get("weather"), definition_of(changes).replace("weather.", "")
    return {
        route: replace(each, weather=str(preset or f"{each.group('weather')}, but {changed}"))
        for route, each in traits.items()
    }


def routes_by(results: ResultSet, trait: Trait) -> dict[str, list[str]]:
    return dict(sorted(grouped((each.group(trait), route) for route, each in route_traits(results).items()).items()))


def _traits(results: ResultSet, route: str, record: Record | None) -> Traits:
    known = results.known_set.routes.get(route) if results.known_set else None
    if planned := results.routes.get(route):
        scenario = planned.scenarios[0] if len(planned.scenarios) == 1 else None
        return Traits(planned.town, scenario, planned.weather or (known.weather if known else None))
    if known:
        return Traits(known.town, known.scenario, known.weather)
    if record:  # Only Bench2Drive's records have these. They name a scenario TYPE_NUMBER.
        return Traits(record.town_name, (record.scenario_name or "").rpartition("_")[0] or None, None)
    return Traits(None, None, None)
