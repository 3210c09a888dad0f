"""The ledger: what was the same on both sides of a comparison, what was not, and what nobody recorded."""

import json
import statistics
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from pathlib import PurePath
from typing import Any, Literal

from loopd.config.conditions import definition_of
from loopd.config.fingerprint import DIGEST, Part, PartKey
from loopd.contract.inputs import SIMULATOR, WEIGHTS
from loopd.contract.words import StampKind
from loopd.formats.stamps import Stamp
from loopd.journal import facts as fa
from loopd.journal.state import F
from loopd.journal.upgrade import seeding_of
from loopd.results.audit import Checked, check
from loopd.results.compare.pairs import Pairing
from loopd.results.intervals import grouped
from loopd.results.sources.result_set import Key, Result, ResultSet
from loopd.text import count

_ROUTES = "Route set"
_DENSITY = "Mean vehicles within 50 m"
_SIMILAR_DENSITY = 0.75  # the lesser over the greater
_UNSEEDED = "not set"
_MODEL = ("Checkpoint", "Agent's config", "Agent's variables", "Agent's code", "Agent's other files")
_FILES = ("Checkpoint", "Agent's code", "Agent's other files")
_PROBED = ("Steering", "Cameras' profile", "Calls that the simulator lacks")
_CONDITION = "Condition"
_VERSION = "Simulator version"
_EVALUATOR = "Evaluator fingerprint"
_STAND_IN = "Stand-in for "
_ONLY_IF_KNOWN = (_CONDITION, "Evaluator", "Evaluator's variables", *_MODEL, *_PROBED)
_SET_BY = {"Agent's config": "config", "Agent's variables": "env", "Steering": "steering"}
"""The items that a condition can change, with the key that does so."""
_BESIDE_A_LOSS = (
    *_MODEL, *_PROBED, "Simulator", _VERSION, "Runner", "Rules", "Overrides", "Step in seconds", "Hero",
    "Routes' keypoints and weather",
)  # fmt: skip
"""The ledger items shown beside a loss. A report reads enough of a log to know these, and no drive can change them."""

LedgerSide = dict[str, list[str]]
"""Each item's values across the paired results. An item with none is unknown."""


@dataclass(frozen=True)
class Entry:
    item: str
    a: list[str]
    b: list[str]
    state: Literal["aligned", "not aligned", "unknown"]


@dataclass(frozen=True)
class SharedEntry(Entry):
    agents: list[str]
    """The agents that this entry applies to."""


class SetUp:
    """One side of a ledger. It caches its answers, as the agents of a sweep mostly pair on the same tasks."""

    def __init__(self, results: ResultSet) -> None:
        self.results, self._model = results, _model(results)
        self._known: dict[frozenset[Key], LedgerSide] = {}

    @cached_property
    def checked(self) -> Checked:
        return check(self.results)

    def of(self, paired: Collection[Result]) -> LedgerSide:
        if (keys := frozenset(result.key for result in paired)) not in self._known:
            results, stated = self.results, _Stated(self.results, paired)
            items = _protocol(results, self.checked, stated) | _routes(results, paired, stated) | _world(stated)
            items |= _probed(results, stated(fa.SimulatorMet)) | _stand_ins(stated(fa.StoodIn)) | self._model
            self._known[keys] = {
                item: sorted({str(value) for value in values if value is not None}) for item, values in items.items()
            }
        return self._known[keys]


def ledger(first: SetUp, second: SetUp, pairing: Pairing) -> list[Entry]:
    sides = first.of([pair[0] for pair in pairing.pairs]), second.of([pair[1] for pair in pairing.pairs])
    a, b = (
        items | {_ROUTES: [f"{route} of {name}" if route in pairing.differing else route for route in items[_ROUTES]]}
        for name, items in zip("AB", sides, strict=True)
    )
    # A side without a stand-in used the real thing. But if both had the same simulator, it probably never needed it.
    is_one_simulator = bool(a[_VERSION]) and (a["Simulator"], a[_VERSION]) == (b["Simulator"], b[_VERSION])
    for own, other, set_up in ((a, b, first), (b, a, second)):
        had_it = _logs_stand_ins(set_up.results) and not is_one_simulator
        own |= {item: [item.removeprefix(_STAND_IN)] * had_it for item in other if item not in own}
    # The fingerprint covers the files that were imported, which can depend on the Python and on the drive.
    if a[_EVALUATOR] != b[_EVALUATOR] and all(checkouts := [_checkout(first.results), _checkout(second.results)]):
        a[_EVALUATOR], b[_EVALUATOR] = checkouts
    items = (item for item in a if a[item] or b[item] or item not in _ONLY_IF_KNOWN)
    return [Entry(item, a[item], b[item], _state(item, a[item], b[item])) for item in items]


def shared_ledger(by_agent: Mapping[str, list[Entry]]) -> list[SharedEntry]:
    """One ledger for several agents. An item has several entries if its state or its difference depends on them."""

    def kind(entry: Entry) -> tuple[object, ...]:
        keeps_values = entry.state == "not aligned" and entry.item != _DENSITY
        return entry.state, *((tuple(entry.a), tuple(entry.b)) if keeps_values else ())

    by_item = grouped((entry.item, (agent, entry)) for agent, entries in by_agent.items() for entry in entries)
    shared = []
    for item, found in by_item.items():
        for alike in grouped((kind(entry), (agent, entry)) for agent, entry in found).values():
            agents, entries = zip(*alike, strict=True)
            a, b = {value for one in entries for value in one.a}, {value for one in entries for value in one.b}
            shared.append(SharedEntry(item, sorted(a), sorted(b), entries[0].state, list(agents)))
    return shared


def unexplained(tested: SetUp, clean: SetUp, pairing: Pairing) -> list[str]:
    """The items in which an agent under a condition differs from the clean one, apart from what the condition sets."""
    unlike = (entry.item for entry in ledger(tested, clean, pairing) if entry.state == "not aligned")
    return [item for item in unlike if item in _BESIDE_A_LOSS and not tested.results.changes_to(_SET_BY.get(item, ""))]


def not_aligned(entries: Iterable[Entry]) -> str | None:
    """The warning that goes with a comparison's figures."""
    items = dict.fromkeys(entry.item for entry in entries if entry.state == "not aligned")
    stand_ins = [item for item in items if item.startswith(_STAND_IN)]
    unlike = [item for item in items if item not in stand_ins]
    unlike += [count(len(stand_ins), "stand-in")] if len(stand_ins) > 1 else stand_ins
    return f"Not aligned: {'; '.join(unlike)}." if unlike else None


def _state(item: str, a: list[str], b: list[str]) -> Literal["aligned", "not aligned", "unknown"]:
    if _UNSEEDED in a + b:  # two unseeded sides also differ from each other
        return "not aligned"
    if not a or not b:
        return "unknown"
    if item == _DENSITY:
        lesser, greater = sorted([float(a[0]), float(b[0])])
        return "aligned" if lesser >= _SIMILAR_DENSITY * greater else "not aligned"
    if item in _FILES:  # Compare only the digests, since an anonymous bundle renames each file by its whole path.
        a, b = (sorted({file.rpartition(": ")[2] for file in files}) for files in (a, b))
    return "aligned" if a == b else "not aligned"


class _Stated:
    """The facts of a run, and of its paired attempts."""

    def __init__(self, results: ResultSet, paired: Iterable[Result]) -> None:
        of_attempts = (result.attempt.facts for result in paired if result.attempt)
        every = chain(results.run.facts if results.run else [], *of_attempts)
        self._by_type: dict[type, list[Any]] = grouped((type(fact), fact) for fact in every)

    def __call__(self, kind: type[F]) -> list[F]:
        return self._by_type.get(kind, [])


def _flags(values: Iterable[bool | None], yes: str, no: str) -> list[str]:
    return [yes if value else no for value in values if value is not None]


def _runner(results: ResultSet) -> str | None:
    return results.run.header.config.get("runner", {}).get("kind") if results.run else None


def _checkout(results: ResultSet) -> list[str]:
    """The evaluator's script, and the digest of each of its packages as a whole."""
    stored = results.run.header.fingerprint if results.run else {}
    parts = {key.name: text for key, text in stored.items() if key.part is Part.EVALUATOR_PACKAGE}
    script = stored.get(PartKey(Part.EVALUATOR_SCRIPT))
    return sorted(f"{name}: {text.removeprefix(DIGEST)[:8]}" for name, text in parts.items()) + (
        [script] if script else []
    )


def _stand_ins(stand_ins: list[fa.StoodIn]) -> dict[str, Iterable[object]]:
    return {**grouped(sorted((_STAND_IN + each.wanted, each.used) for each in stand_ins))}


def _logs_stand_ins(results: ResultSet) -> bool:
    """Whether stand-ins are logged. loopd cannot see what a results file's evaluator, or a user's command, replaced."""
    return bool(results.run) and _runner(results) != "command"


def _protocol(results: ResultSet, checked: Checked, stated: _Stated) -> dict[str, Iterable[object]]:
    header = results.run.header if results.run else None
    runner = _runner(results)
    own_code = [f"loopd {header.loopd}"] if header and runner == "native" else []
    rules = f"{checked.fit}{', with the limits of a fork' if checked.fork_notes else ''}"
    variables = [fork.variable for fork in stated(fa.ForkSeen) if fork.variable]
    seeding = "" if not header or seeding_of(header) == "plain" else f" ({seeding_of(header)} seeding)"
    overrides = [stamp.text for stamp in stated(Stamp) if stamp.kind is StampKind.OVERRIDE]
    condition = definition_of(results.changes) if results.condition else results.tested_under
    return {
        _CONDITION: [condition or ("none" if results.rules else None)],
        "Simulator": _flags((met.practice for met in stated(fa.SimulatorMet)), "practice", "CARLA"),
        _VERSION: [met.version for met in stated(fa.SimulatorMet)],
        "Runner": [runner],
        "Evaluator": [evaluator.name for evaluator in stated(fa.EvaluatorIdentified)],
        "Evaluator's variables": variables or (["none"] if stated(fa.VariablesWatched) else []),
        _EVALUATOR: [evaluator.fingerprint for evaluator in stated(fa.EvaluatorIdentified)] or own_code,
        "Rules": [rules] if len(checked.fit.names) == 1 else [],
        "Overrides": overrides or (["none"] if header else []),
        "Step in seconds": [round(world.step, 6) for world in stated(fa.WorldLaidOut) if world.step],
        "Seeds": [f"{seed}{seeding}" for seed in results.seeds] if header else [],
    }


def _probed(results: ResultSet, simulators: list[fa.SimulatorMet]) -> dict[str, Iterable[object]]:
    powers = [1.0] if results.changes.get("steering") == "linear" else [met.steering for met in simulators]
    curves = [fa.steering_curve(power) for power in powers if power]
    profiles = _flags((met.camera_profile for met in simulators), "the map's own", "the default")
    lacks = [call for met in simulators if met.lacks is not None for call in met.lacks or ["none"]]
    return dict(zip(_PROBED, (curves, profiles, lacks), strict=True))


def _model(results: ResultSet) -> dict[str, Iterable[object]]:
    """A file is shown by its name and digest, so that two copies of a checkout are aligned."""
    if not (run := results.run) or not results.attempts:
        return dict.fromkeys(_MODEL, ())
    agent, stored = results.attempts[0].task.agent, run.header.fingerprint
    baseline, start = run.baselines[agent], f"agents.{agent}."
    stated = {key.name.removeprefix(start): text for key, text in stored.items() if key.is_of(agent)}
    settings = {key: text.removeprefix(DIGEST) for key, text in stated.items()}
    config = run.header.config.get("agents", {}).get(agent, {}).get("config", "")
    variables = [f"{key.removeprefix('env.')}={text}" for key, text in settings.items() if key.split(".")[0] == "env"]
    files = {path: digest for path, digest in baseline.inputs.items() if path.startswith("/")}
    weights = {path: digest for path, digest in (baseline.made | files).items() if path.endswith(WEIGHTS)}
    others = {path: digest for path, digest in files.items() if path not in weights}

    def named(files: dict[str, str]) -> list[str]:
        found = [f"{PurePath(path).name}: {digest[:8]}" for path, digest in files.items()]
        return found or ["none"] * bool(baseline.since)

    compared = settings.get("config", '""')  # This is a digest if masking has hidden part of the config.
    shown = f"{config} ({compared[:8]})" if compared.isalnum() else config or "none"
    code = named(baseline.code) if baseline.code else [f"its file: {settings.get(agent, '')[:8]}"]
    served = [value for name, value in baseline.inputs.items() if name[0] not in "/$" and name != SIMULATOR]
    return dict(
        zip(_MODEL, (served or named(weights), [shown], variables or ["none"], code, named(others)), strict=True)
    )


def _routes(results: ResultSet, paired: Collection[Result], stated: _Stated) -> dict[str, Iterable[object]]:
    digests = results.run.header.fingerprint if results.run else {}
    routes, records = {one.key.route for one in paired}, [one.record for one in paired if one.record]
    has_scenarios = not results.rules or any(route.scenarios for route in results.routes.values())
    is_whole = len(results.counted) >= results.planned
    scenarios = ["not run" if built.missing else "run" for built in stated(fa.ScenariosBuilt)]
    applied = "changed by the condition" if results.changes_to("weather") else "applied"
    return {
        _ROUTES: results.routes or ([key.route for key in results.counted] if is_whole else []),
        "Routes' keypoints and weather": [
            f"{route}: {digest[-8:]}" for route in routes if (digest := digests.get(PartKey(Part.ROUTE, route)))
        ],
        "Bench2Drive's weather ids": [f"{each.route}: {each.weather_id}" for each in records if each.weather_id],
        "Weather": _flags((world.weather for world in stated(fa.WorldLaidOut)), applied, "not supported"),
        "Scenarios": scenarios if has_scenarios else ["none in the routes"],
    }


def _world(stated: _Stated) -> dict[str, Iterable[object]]:
    densities, traffic = [found.mean_nearby for found in stated(fa.DensityMeasured)], stated(fa.TrafficPlaced)
    sensors = [alike for alike, _ in groupby(stated(fa.SensorsSpawned))]
    return {
        "Hero": [world.hero for world in stated(fa.WorldLaidOut)],
        "Traffic mechanism": [placed.mechanism for placed in traffic],
        "Vehicles asked for": [placed.asked for placed in traffic],
        _DENSITY: [f"{statistics.fmean(densities):.1f}"] if densities else [],
        "Vehicle pool": [vehicle for pool in {placed.pool for placed in traffic} for vehicle in pool],
        "Placement seed": _flags((placed.placement_seeded for placed in traffic), "set", _UNSEEDED),
        "Traffic Manager seed": _flags((placed.manager_seeded for placed in traffic), "set", _UNSEEDED),
        "Sensor attributes": [line for spawned in sensors for line in _sensors(spawned)],
        "GNSS latitude": [
            "reversed" if gnss.reversed and not gnss.corrected else "as in the plan" for gnss in stated(fa.GnssMeasured)
        ],
    }


def _sensors(spawned: fa.SensorsSpawned) -> Iterator[str]:
    for sensor, settings in spawned.attributes.items():
        yield from [f"{sensor} {name}={value}" for name, value in settings.items()] or [sensor]
    if spawned.missing:
        yield f"lacks {json.dumps(spawned.missing)}"
