"""Results files as a result set: which tasks were planned, and which record counts for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from loopd.errors import InputError
from loopd.formats.results import MAX_TASKS, Record, ResultsFile
from loopd.formats.success import success_rule
from loopd.journal import upgrade
from loopd.journal.values import PlannedRoute
from loopd.results.sources.denominator import denominator, stated_tasks
from loopd.results.sources.result_set import Key, Result, ResultSet
from loopd.results.sources.search import Found
from loopd.text import count, some

_ROUTE_OF_A_SEED = re.compile(r"\D*(?P<seed>\d{1,9})/(res|results)/\d+_res\.json")  # Fail2Drive's layout

Files = Mapping[Path, ResultsFile]


def sets_of_files(name: str, found: Found, routes: dict[str, PlannedRoute]) -> list[ResultSet]:
    """One set, unless the files are loopd's export of several agents."""
    by_agent: dict[str, dict[Path, ResultsFile]] = defaultdict(dict)
    for path, file in found.files.items():
        by_agent[next((record.loopd.agent for record in file.records if record.loopd), name)][path] = file
    first, *rest = (_result_set(agent, files, routes, found.metrics) for agent, files in by_agent.items())
    skipped = [f"Skipped {count(len(found.others), 'other JSON file')}: {some(found.others)}."] if found.others else []
    return [replace(first, notes=first.notes + skipped, unreadable=found.unreadable), *rest]


def _result_set(name: str, files: Files, given: dict[str, PlannedRoute], metrics: dict[str, Path]) -> ResultSet:
    results = list(_read_once(files))
    records = [result.record for result in results if result.record]
    seeds = _seeds(results, files)
    plan = denominator(files.values(), records, len(seeds), given)
    counted, surplus = _first_of_each_task(results, seeds, plan.routes)
    planned = max(plan.tasks, len(counted))
    # Only Bench2Drive's evaluator writes a `save_name`, and only its tool writes a merged file.
    under_bench2drive = any(file.merged for file in files.values()) or any(
        record.loopd.rules == "bench2drive" if record.loopd else record.save_name for record in records
    )

    notes = []
    if shared := sum(len(file.records) for file in files.values()) - len(results):
        notes.append(
            f"{count(shared, 'record')} are in two files, such as a shard and its merged file, and were read once."
        )
    if len(files) > 1 and 2 * sum(extra.key in counted for extra in surplus) > len(counted):
        notes.append("Most routes have several records. If these are several agents or runs, name each by itself.")
    if plan.note:
        notes.append(plan.note)
    if not planned:
        raise InputError(f"{some(files)}: no record and no plan: the evaluator stopped as it started. Run it again.")
    if planned > MAX_TASKS:
        raise InputError(f"{some(files)}: {planned:,} planned tasks are over the limit of {MAX_TASKS:,}. Name fewer.")
    return ResultSet(
        name=name,
        planned=planned,
        seeds=seeds,
        routes=plan.routes,
        known_set=plan.known_set,
        denominator_known=plan.is_known,
        success_rule=success_rule(plan.known_set, under_bench2drive),
        junctions={each.route: each.loopd.junction for each in records if each.loopd and each.loopd.junction},
        counted=counted,
        surplus=surplus,
        notes=notes,
        files=dict(files),
        metrics=metrics,
    )


def _read_once(files: Files) -> Iterator[Result]:
    """Every record, less a merged file's copies of shards that are here too, and the second copy in loopd's export."""
    exported: set[tuple[object, ...]] = set()
    shards = [file for file in files.values() if not file.merged]
    any_merged = len(shards) < len(files)
    in_shards = Counter(_content(record) for file in shards if any_merged for record in file.records)
    seed_of = _seed_folders(files)
    for path, file in files.items():
        for result in results_of_file(path, file, seed_of.get(path)):
            assert result.record
            if file.merged and in_shards and in_shards[content := _content(result.record)]:
                in_shards[content] -= 1
            elif not (origin := result.record.loopd):
                yield result
            elif (drive := (origin.run, origin.attempt, *_content(result.record))) not in exported:
                exported.add(drive)
                yield result


def _seed_folders(files: Files) -> dict[Path, int]:
    """The seed of each file, if they lie in several seeds' folders. Their records all say repetition 0."""
    found = {path: _ROUTE_OF_A_SEED.fullmatch("/".join(path.absolute().parts[-3:])) for path in files}
    seeds = {path: int(match["seed"]) for path, match in found.items() if match}
    return seeds if len(set(seeds.values())) > 1 else {}


def _content(record: Record) -> tuple[object, ...]:
    messages = frozenset((kind, *said) for kind, said in record.infractions.items())
    return record.route_id, record.status, messages, *vars(record.scores).values(), *vars(record.meta).values()


def results_of_file(path: Path, file: ResultsFile, folder_seed: int | None = None) -> Iterator[Result]:
    seen: Counter[str] = Counter()
    for record in file.records:
        route, repetition, exported = record.route, record.repetition, record.loopd
        repetition = repetition if folder_seed is None else folder_seed
        seed = exported.seed if exported else seen[route] if repetition is None else repetition
        seen[route] += 1
        result = Result(Key(route, seed), record, str(path))
        if exported:
            stamps = upgrade.exported_stamps(exported.stamp_kinds, exported.stamps)
            result = result._replace(stamps=stamps, rerun=exported.rerun, floor=exported.floor)
        yield result


def _seeds(results: list[Result], files: Files) -> list[int]:
    """The repetitions that were planned. A repetition that few routes have is taken as reruns of those routes."""
    routes_with = Counter(seed for _, seed in {result.key for result in results})
    most = max(routes_with.values(), default=0)
    exported = {result.key.seed for result in results if result.record and result.record.loopd}
    stated = sorted(exported or set(_seed_folders(files).values()))
    seeds = sorted(seed for seed, routes in routes_with.items() if 2 * routes >= most) or [0]
    return stated or (seeds if stated_tasks(files.values()) % len(seeds) == 0 else seeds[:1])


def _first_of_each_task(
    results: list[Result], seeds: list[int], routes: dict[str, PlannedRoute]
) -> tuple[dict[Key, Result], list[Result]]:
    """As in a run, the first drive counts, never the best, and one that was cut short gives way to its rerun."""
    counted: dict[Key, Result] = {}
    surplus = []
    planned_seeds = set(seeds)
    for result in sorted(results, key=lambda result: result.cut_short):
        if result.key.seed not in planned_seeds:
            result = result._replace(key=Key(result.key.route, seeds[0]))
        if result.key in counted or (routes and result.key.route not in routes):
            surplus.append(result)
        else:
            counted[result.key] = result
    return counted, surplus
