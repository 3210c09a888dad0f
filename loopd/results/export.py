"""A run's counted results in the evaluator's own layout, for the benchmarks' tools and for anyone's audit."""

import json
import shutil
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from loopd.errors import InputError
from loopd.formats.results import HEADLINE, Provenance, Record
from loopd.formats.rules import Rules, load_rules
from loopd.formats.scores import further_values
from loopd.results.report.infractions import infractions
from loopd.results.sources.exported import ExportedPlan
from loopd.results.sources.result_set import METRICS, PER_ROUTE, Key, Result, ResultSet

RESULTS = "results.json"  # Bench2Drive's merge tool skips any file whose name ends in merged.json

_LABELS = {
    "score_composed": "Avg. driving score",
    "score_route": "Avg. route completion",
    "score_penalty": "Avg. infraction penalty",
    "collisions_pedestrian": "Collisions with pedestrians",
    "collisions_vehicle": "Collisions with vehicles",
    "collisions_layout": "Collisions with layout",
    "red_light": "Red lights infractions",
    "stop_infraction": "Stop sign infractions",
    "outside_route_lanes": "Off-road infractions",
    "route_dev": "Route deviations",
    "route_timeout": "Route timeouts",
    "vehicle_blocked": "Agent blocked",
    "yield_emergency_vehicle_infractions": "Yield emergency vehicles infractions",
    "scenario_timeouts": "Scenario timeouts",
    "min_speed_infractions": "Min speed infractions",
}


@dataclass(frozen=True)
class Exported:
    results: ResultSet
    seed: int
    path: Path
    records: int
    planned: int
    metrics: int


def export(sets: Sequence[ResultSet], to: Path) -> list[Exported]:
    """Write a folder for each agent and seed. Nothing that is already there is replaced.

    An agent that a race stopped is left out: the benchmarks' tools would give it a score.
    """
    scored = [results for results in sets if not results.stopped]
    folders = [(to / _home(results) / f"seed{seed}", results, seed) for results in scored for seed in results.seeds]
    try:
        if taken := next((folder for folder, _, _ in folders if folder.exists()), None):
            raise InputError(f"{taken} is already there. Remove it, or name another folder with --to.")
        return [_write(folder, results, seed) for folder, results, seed in folders]
    except OSError as error:
        raise InputError(f"{error.filename or to}: cannot export: {error.strerror}. Name another folder.") from error


def folder_name(name: str) -> str:
    """Quote a name so that it is a single path component, and never `..` or a hidden file."""
    return quote(name, safe=" ").replace(".", "%2E", name.startswith("."))


def _home(results: ResultSet) -> str:
    label = results.condition
    return f"{folder_name(label.agent)}@{folder_name(label.name)}" if label else folder_name(results.name)


def _write(folder: Path, results: ResultSet, seed: int) -> Exported:
    assert results.run
    folder.mkdir(parents=True)
    counted = (results.counted.get(Key(route, seed)) for route in results.routes)
    records: list[Record] = []
    metrics = 0
    for result in counted:
        if result and result.record:
            records.append(record := _stamped(result, len(records), results))
            if source := results.metrics_file(result):
                (folder / str(record.save_name)).mkdir(exist_ok=True)
                shutil.copyfile(source, folder / str(record.save_name) / METRICS)
                metrics += 1
    document = _checkpoint(records, len(results.routes), load_rules(results.run.header.rules))
    of_seed = results.of_seed(seed).standing
    document["loopd"] = {"reruns": of_seed.reruns, "driving_score_floor": of_seed.driving_score_floor}
    document["loopd_plan"] = ExportedPlan.of(results, seed).model_dump(mode="json")
    mark = {"loopd_under_way": True} if results.under_way else {}
    (folder / RESULTS).write_text(json.dumps(document | mark, indent=4))
    _write_per_route(folder / PER_ROUTE, records, load_rules(results.run.header.rules), mark)
    return Exported(results, seed, folder / RESULTS, len(records), len(results.routes), metrics)


def _write_per_route(folder: Path, records: list[Record], rules: Rules, mark: dict[str, bool]) -> None:
    """The files that an evaluator leaves when it is run once for each route."""
    folder.mkdir(exist_ok=True)
    padded = Counter(folder_name(record.route).zfill(4) for record in records)
    for record in records:
        document = _checkpoint([record.model_copy(update={"index": 0})], 1, rules) | mark
        name = folder_name(record.route)
        long_name = name.zfill(4) if padded[name.zfill(4)] == 1 else name  # The ids 1 and 01 each need a file.
        file = rules.record.route_file.format(name) if rules.record.route_file else f"{long_name}_res.json"
        (folder / file).write_text(json.dumps(document, indent=4))


def _stamped(result: Result, index: int, results: ResultSet) -> Record:
    assert result.record and result.attempt and results.run
    provenance = Provenance(
        run=results.run.header.name,
        rules=results.run.header.rules,
        routes=len(results.routes),
        junction=results.junctions.get(result.key.route),
        attempt=result.attempt.id,
        agent=result.attempt.task.agent,
        seed=result.key.seed,
        driver=result.driver,
        stamps=[stamp.text for stamp in result.stamps],
        stamp_kinds=[stamp.kind for stamp in result.stamps],
        rerun=result.rerun,
        floor=result.floor,
    )
    save_name = folder_name(result.record.save_name or result.record.route_id)
    return result.record.model_copy(update={"index": index, "save_name": save_name, "loopd": provenance})


def _checkpoint(records: list[Record], planned: int, rules: Rules) -> dict[str, Any]:
    """Build the results file as an evaluator does: it has overall figures only once every route has a record."""
    finished = len(records) == planned
    overall = _global_record(records, rules) if finished else {}
    figures = overall.get("scores_mean", overall.get("scores", {})) | overall.get("infractions", {})
    return {
        "_checkpoint": {
            "global_record": overall,
            "progress": [len(records), planned],
            "records": [record.as_written() for record in records],
        },
        "entry_status": "Finished" if finished else "Started",
        "eligible": finished and not any(one.loopd and (one.loopd.stamps or one.loopd.rerun) for one in records),
        "sensors": [],
        "values": [str(figures[name]) for name in _LABELS if name in figures],
        "labels": [label for name, label in _LABELS.items() if name in figures],
    }


def _global_record(records: list[Record], rules: Rules) -> dict[str, Any]:
    scores = {name: [getattr(record.scores, name) for record in records] for name in HEADLINE}
    scores |= further_values(records, len(records))
    failed = [record for record in records if not record.completed]
    perfect = all(record.status == "Perfect" for record in records)
    return {
        "index": -1,
        "route_id": -1,
        "status": "Failed" if failed else "Perfect" if perfect else "Completed",
        "infractions": {kind: round(each.rate, 3) for kind, each in infractions(records, rules).items()},
        "scores" if rules.record.dialect == "1.0" else "scores_mean": {
            name: round(statistics.fmean(values), 6) for name, values in scores.items()
        },
        "scores_std_dev": {
            name: round(statistics.stdev(values), 3) if len(values) > 1 else 0 for name, values in scores.items()
        },
        "meta": {
            "total_length": sum(record.meta.route_length for record in records),
            "duration_game": sum(record.meta.duration_game for record in records),
            "duration_system": sum(record.meta.duration_system for record in records),
            "exceptions": [[record.route_id, record.index, record.status] for record in failed],
        },
    }
