"""Results files as a result set: which tasks were planned, and which record counts for each."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from loopd.errors import InputError
from loopd.formats.results import MAX_TASKS, Record, ResultsFile
from loopd.formats.rules import family
from loopd.formats.success import success_rule
from loopd.journal import upgrade
from loopd.journal.values import PlannedRoute
from loopd.results.sources.denominator import Denominator, denominator, stated_tasks
from loopd.results.sources.exported import ExportedPlan, by_agent, facts_of_the_run, plan_in
from loopd.results.sources.result_set import Key, Result, ResultSet
from loopd.results.sources.search import Found
from loopd.results.sources.seeds import Files, seeds_by_place
from loopd.text import count, some

_EMPTY = ResultsFile.model_validate({"_checkpoint": {"records": []}})
_STRAY = 0.2
"""If at least this share of the routes is outside the user's routes, the user chose part of a larger set.

Below it, the other records are strays.
"""


def sets_of_files(
    name: str, found: Found, routes: dict[str, PlannedRoute], *, as_seeds: bool = False
) -> list[ResultSet]:
    """One set, unless the files are loopd's export of several agents or runs."""
    groups = by_agent(found.files, name, as_seeds=as_seeds).items()
    first, *rest = (_result_set(agent, replace(found, files=files), routes, as_seeds) for agent, files in groups)
    skipped = [f"Skipped {count(len(found.others), 'other JSON file')}: {some(found.others)}."] if found.others else []
    return [replace(first, notes=first.notes + skipped, unreadable=list(found.unreadable.values())), *rest]


def _result_set(name: str, found: Found, given: dict[str, PlannedRoute], as_seeds: bool) -> ResultSet:
    files = found.files
    seed_of = seeds_by_place(dict.fromkeys(found.unreadable, _EMPTY) | files, is_asked_for=as_seeds)
    plans = {path: its for path, file in files.items() if (its := plan_in(path, file))}
    results = list(_read_once(files, seed_of))
    records = [result.record for result in results if result.record]
    results += (result for path, plan in plans.items() for result in plan.results(path))
    seeds = _seeds_of_exports(plans, found.roots) or _seeds(results, files, seed_of)
    of_the_run = {route.id: route for plan in plans.values() for route in plan.routes}
    own = denominator(files.values(), records, len(seeds), of_the_run)
    plan = denominator(files.values(), records, len(seeds), given) if given else own
    others = _other_routes(given, own.routes, is_stated=bool(plans))
    disputed = {one.id for each in plans.values() for one in each.routes if not one.is_like(of_the_run[one.id])}
    alike, stated = [one for one in results if one.key.route not in others], of_the_run.keys() - disputed
    counted, surplus = _first_of_each_task(alike, seeds, plan.routes, stated)
    surplus += (result for result in results if result.key.route in others)
    # Only Bench2Drive's evaluator writes a `save_name`, and only its tool writes a merged file.
    under_bench2drive = any(file.merged for file in files.values()) or any(
        family(record.loopd.rules) == "bench2drive" if record.loopd else record.save_name for record in records
    )
    notes = [plan.note] if plan.note else []
    if not plans and (shared := sum(len(file.records) for file in files.values()) - len(records)):
        notes.insert(
            0,
            f"Two files hold the same {count(shared, 'record')}, as a shard and its merged file do. Each counts once.",
        )
    if left_out := sorted({seed for each in plans.values() for seed in each.seeds}.difference(seeds)):
        notes.append(f"The run also has seed {some(left_out)}. For its score, name the agent's folder.")
    if not (planned := max(plan.tasks, len(counted))):
        raise InputError(f"{some(files)}: no record and no plan: the evaluator stopped at its start. Run it again.")
    if planned > MAX_TASKS:
        raise InputError(f"{some(files)}: {planned:,} planned tasks are over the limit of {MAX_TASKS:,}. Name fewer.")
    whole = ResultSet(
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
        question=_question(counted, surplus, as_seeds),
        notes=notes,
        files=dict(files),
        metrics=found.metrics,
        **facts_of_the_run(files, plans, seeds),
    )
    return _as_a_part(whole, own, stated) if given else whole


def _other_routes(given: dict[str, PlannedRoute], own: dict[str, PlannedRoute], *, is_stated: bool) -> set[str]:
    """The ids that mean a different route in the files.

    Lengths get a wider tolerance if the files do not state their routes, and only seem to be of a known set.
    """
    shared = given.keys() & own.keys()
    others = {route for route in shared if not given[route].is_like(own[route], 0.002 if is_stated else 0.15)}
    return shared if 2 * len(others) > len(shared) else others


def _as_a_part(results: ResultSet, plan: Denominator, stated: set[str]) -> ResultSet:
    """If the user's routes are part of the files' own `plan`, put the other routes in the set's `rest`."""
    outside = [extra for extra in results.surplus if extra.key.route not in results.routes]
    others, own = {extra.key.route for extra in outside}, {key.route for key in results.counted}
    is_within = results.routes.keys() < plan.routes.keys()
    are_many = len(others) >= min(len(own), max(2, _STRAY * len(own | others)))
    if not is_within and not (own and are_many):
        return results
    routes = {route: planned for route, planned in plan.routes.items() if route not in results.routes}
    counted, surplus = _first_of_each_task(outside, results.seeds, routes, stated)
    is_assumed = not plan.is_known and any(file.merged for file in results.files.values())
    planned = max(len(routes or others) * len(results.seeds), 0 if is_assumed else plan.tasks - results.planned)
    part = results.of_routes(results.routes)
    part = replace(
        part, estimate=None, surplus=[extra for extra in results.surplus if extra.key.route in results.routes] + surplus
    )
    if not counted and not results.rules:  # The files hold only the user's routes.
        return results
    lacking = {key: why for key, why in results.lacking.items() if key.route in routes}
    rest = replace(part, planned=planned, routes=routes, counted=counted, lacking=lacking, surplus=[])
    return replace(part, rest=rest, set_size=max(results.set_size, (results.planned + planned) // len(results.seeds)))


def _read_once(files: Files, seed_of: Mapping[Path, int]) -> Iterator[Result]:
    """Yield each record once. A merged file repeats its shards' records, and loopd's export holds each record twice."""
    exported: set[tuple[object, ...]] = set()
    shards = {path: file for path, file in files.items() if not file.merged}
    any_merged = len(shards) < len(files)
    in_shards = Counter(
        (seed_of.get(path), _content(record)) for path in shards if any_merged for record in shards[path].records
    )
    for path, file in files.items():
        for result in results_of_file(path, file, seed_of.get(path)):
            assert result.record
            its_seeds = [seed_of[path]] if path in seed_of else {None, *seed_of.values()}
            copies = ((seed, _content(result.record)) for seed in its_seeds if file.merged and in_shards)
            if shard := next(filter(in_shards.get, copies), None):
                in_shards[shard] -= 1
            elif not (origin := result.record.loopd):
                yield result
            elif (drive := (origin.run, origin.attempt, *_content(result.record))) not in exported:
                exported.add(drive)
                yield result


def _content(record: Record) -> tuple[object, ...]:
    messages = frozenset((kind, *said) for kind, said in record.infractions.items())
    return record.route_id, record.status, messages, *vars(record.scores).values(), *vars(record.meta).values()


def results_of_file(path: Path, file: ResultsFile, folder_seed: int | None = None) -> Iterator[Result]:
    """If a seed's file has several repetitions, each is a seed: those of seed 3 become 3000, 3001 and so on."""
    seen: Counter[str] = Counter()
    repeats = len({record.repetition for record in file.records}) > 1
    for record in file.records:
        route, repetition, exported = record.route, record.repetition, record.loopd
        if folder_seed is not None:
            repetition = 1000 * folder_seed + (repetition or 0) if repeats else folder_seed
        seed = exported.seed if exported else seen[route] if repetition is None else repetition
        seen[route] += 1
        result = Result(Key(route, seed), record, str(path))
        if exported:
            stamps = upgrade.exported_stamps(exported.stamp_kinds, exported.stamps)
            result = result._replace(stamps=stamps, rerun=exported.rerun, floor=exported.floor)
        yield result


def _seeds_of_exports(plans: Mapping[Path, ExportedPlan], roots: Collection[Path]) -> list[int]:
    """All the run's seeds, so that a lost folder is noticed. If the user named one seed's folder or file, only that."""
    named = {os.path.abspath(root) for root in roots}
    alone = {path for path in plans if named & {os.path.abspath(path), os.path.abspath(path.parent)}}
    seeds = (seed for path, plan in plans.items() for seed in ([plan.seed] if path in alone else plan.seeds))
    return list(dict.fromkeys(seeds))


def _seeds(results: list[Result], files: Files, seed_of: Mapping[Path, int]) -> list[int]:
    """The repetitions that were planned. A repetition that few routes have is taken as reruns of those routes."""
    routes_with = Counter(seed for _, seed in {result.key for result in results})
    most = max(routes_with.values(), default=0)
    exported = {result.key.seed for result in results if result.record and result.record.loopd}
    placed = {result.key.seed for result in results if Path(result.origin) in seed_of}
    driven = {seed for path, seed in seed_of.items() if files.get(path, _EMPTY).records}
    stated = sorted((exported or placed).union(set(seed_of.values()) - driven))
    seeds = sorted(seed for seed, routes in routes_with.items() if 2 * routes >= most) or [0]
    return stated or (seeds if stated_tasks(files.values()) % len(seeds) == 0 else seeds[:1])


def _first_of_each_task(
    results: list[Result], seeds: list[int], routes: dict[str, PlannedRoute], stated: set[str]
) -> tuple[dict[Key, Result], list[Result]]:
    """As in a run, the first drive counts, never the best. A drive that was cut short is replaced by its rerun."""
    counted: dict[Key, Result] = {}
    surplus = []
    planned_seeds = set(seeds)
    for result in sorted(results, key=lambda result: result.cut_short):
        if result.key.seed not in planned_seeds:
            result = result._replace(key=Key(result.key.route, seeds[0]))
        if result.key in counted or (routes and not _is_planned(result, routes, stated)):
            surplus.append(result)
        else:
            counted[result.key] = result
    return counted, surplus


def _is_planned(result: Result, routes: dict[str, PlannedRoute], stated: set[str]) -> bool:
    """Whether the result is of a planned route. loopd's own record of a `stated` route is, whatever its length."""
    route, record = routes.get(result.key.route), result.record
    if not route or not record:
        return route is not None
    return bool(record.loopd and route.id in stated) or route.could_be_that_of(record)


def _question(counted: dict[Key, Result], surplus: list[Result], as_seeds: bool) -> str | None:
    again = (extra for extra in surplus if extra.key in counted and not extra.cut_short)
    repeats = {extra.key: extra.origin for extra in again if extra.origin != counted[extra.key].origin}
    routes = {key.route for key in repeats}
    if len(routes) < 2 or 2 * len(routes) <= len({key.route for key in counted}):
        return None
    key, origin = next(iter(repeats.items()))
    if_seeds = "loopd cannot tell their seeds from their paths." if as_seeds else "If they are seeds, add --seeds."
    return (
        f"Most routes have a record in several files, such as {counted[key].origin} and {origin}. {if_seeds} "
        "If they are agents, runs or retries, name one of them, or give each path to `loopd report --each`."
    )
