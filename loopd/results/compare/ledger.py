"""The ledger: what was the same on both sides of a comparison, what was not, and what nobody recorded."""

import json
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

from loopd.results.audit import Checked
from loopd.results.intervals import grouped
from loopd.results.sources.result_set import ResultSet

_DENSITY = "Mean vehicles within 50 m"
_SIMILAR_DENSITY = 0.75  # the lesser over the greater
_UNSEEDED = "not set"
_ONLY_IF_KNOWN = ("Evaluator", "Evaluator's variables")

Facts = dict[str, list[str]]
"""Each item's values across the counted results. An item with none is unknown."""


@dataclass(frozen=True)
class Entry:
    item: str
    a: list[str]
    b: list[str]
    state: Literal["aligned", "not aligned", "unknown"]


def ledger(a: Facts, b: Facts) -> list[Entry]:
    items = (item for item in a if a[item] or b[item] or item not in _ONLY_IF_KNOWN)
    return [Entry(item, a[item], b[item], _state(item, a[item], b[item])) for item in items]


def _state(item: str, a: list[str], b: list[str]) -> Literal["aligned", "not aligned", "unknown"]:
    if _UNSEEDED in a + b:  # two unseeded sides differ too
        return "not aligned"
    if not a or not b:
        return "unknown"
    if item == _DENSITY:
        lesser, greater = sorted([float(a[0]), float(b[0])])
        return "aligned" if lesser >= _SIMILAR_DENSITY * greater else "not aligned"
    return "aligned" if a == b else "not aligned"


class _Notes:
    """The notes of a run, and of the attempts that count."""

    def __init__(self, results: ResultSet) -> None:
        of_attempts = (result.attempt.notes for result in results.counted.values() if result.attempt)
        every = chain(results.run.notes if results.run else [], *of_attempts)
        self.of = defaultdict(list, grouped((note.topic, note) for note in every))

    def values(self, topic: str, key: str) -> list[Any]:
        return [note.data[key] for note in self.of[topic] if note.data.get(key) is not None]

    def flags(self, topic: str, key: str, yes: str, no: str) -> list[str]:
        return [yes if value else no for value in self.values(topic, key)]


def facts(results: ResultSet, checked: Checked, paired_routes: Collection[str]) -> Facts:
    notes = _Notes(results)
    items = _protocol(results, checked, notes) | _routes(results, paired_routes, notes) | _world(notes)
    return {item: sorted(set(map(str, values))) for item, values in items.items()}


def _protocol(results: ResultSet, checked: Checked, notes: _Notes) -> dict[str, Iterable[object]]:
    header = results.run.header if results.run else None
    runner = header.config.get("runner", {}).get("kind") if header else None
    own_code = [f"loopd {header.loopd}"] if header and runner == "native" else []
    rules = f"{checked.fit}{', with the limits of a fork' if checked.fork_notes else ''}"
    return {
        "Simulator": notes.flags("simulator", "practice", "practice", "CARLA"),
        "Simulator version": notes.values("simulator", "version"),
        "Runner": [runner] if runner else [],
        "Evaluator": notes.values("evaluator", "name"),
        "Evaluator's variables": notes.values("fork", "variable") or (["none"] if notes.of["variables"] else []),
        "Evaluator fingerprint": notes.values("evaluator", "fingerprint") or own_code,
        "Rules": [rules] if len(checked.fit.names) == 1 else [],
        "Overrides": [note.text for note in notes.of["override"]] or (["none"] if header else []),
        "Step in seconds": [round(step, 6) for step in notes.values("world", "step")],
        "Seeds": results.seeds if header else [],
    }


def _routes(results: ResultSet, paired: Collection[str], notes: _Notes) -> dict[str, Iterable[object]]:
    digests = results.run.header.fingerprint if results.run else {}
    records = [record for record in results.records if record.route in paired]
    has_scenarios = not results.routes or any(route.scenarios for route in results.routes.values())
    return {
        "Route set": results.routes or ([] if results.totals.partial else [key.route for key in results.counted]),
        "Routes' keypoints and weather": [
            f"{route}: {digest[-8:]}" for route in paired if (digest := digests.get(f"route {route}"))
        ],
        "Bench2Drive's weather ids": [f"{each.route}: {each.weather_id}" for each in records if each.weather_id],
        "Weather": notes.flags("world", "weather", "applied", "not supported"),
        "Scenarios": notes.flags("scenarios", "missing", "not run", "run") if has_scenarios else ["none in the routes"],
    }


def _world(notes: _Notes) -> dict[str, Iterable[object]]:
    densities = notes.values("density", "mean_nearby")
    return {
        "Hero": notes.values("world", "hero"),
        "Traffic mechanism": notes.values("traffic", "mechanism"),
        "Vehicles asked for": notes.values("traffic", "asked"),
        _DENSITY: [f"{statistics.fmean(densities):.1f}"] if densities else [],
        "Vehicle pool": [vehicle for pool in notes.values("traffic", "pool") for vehicle in pool],
        "Placement seed": notes.flags("traffic", "placement_seeded", "set", _UNSEEDED),
        "Traffic Manager seed": notes.flags("traffic", "manager_seeded", "set", _UNSEEDED),
        "Sensor attributes": list(_sensors(notes)),
        "GNSS latitude": [
            "reversed" if note.data.get("reversed") and not note.data.get("corrected") else "as in the plan"
            for note in notes.of["gnss"]
        ],
    }


def _sensors(notes: _Notes) -> Iterator[str]:
    for attributes in notes.values("sensors", "attributes"):
        for sensor, settings in attributes.items():
            yield from [f"{sensor} {name}={value}" for name, value in settings.items()] or [sensor]
    yield from (f"lacks {json.dumps(missing)}" for missing in notes.values("sensors", "missing") if missing)
