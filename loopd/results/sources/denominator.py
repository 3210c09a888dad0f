"""How many tasks plain results files should cover. A file that is missing must never raise a score."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from loopd.formats.benchmarks import KnownSet, route_set_of, route_sets_fitting
from loopd.formats.results import Record, ResultsFile
from loopd.journal.values import PlannedRoute

BENCH2DRIVE_ROUTES = 220


@dataclass(frozen=True)
class Denominator:
    tasks: int
    routes: dict[str, PlannedRoute] = field(default_factory=dict)
    """Empty if only the number of routes is known."""
    known_set: KnownSet | None = None
    is_known: bool = True
    note: str | None = None


def stated_tasks(files: Collection[ResultsFile]) -> int:
    return sum(max(file.planned or 0, len(file.records)) for file in files if not file.merged)


def denominator(
    files: Collection[ResultsFile], records: Sequence[Record], seeds: int, given: dict[str, PlannedRoute]
) -> Denominator:
    """Count the tasks from the user's routes, or else from loopd's export, a known set, or the files' own totals."""
    if given:
        return Denominator(len(given) * seeds, given, route_set_of(given.values()))
    largest_file = max(file.planned or 0 for file in files)
    fitting = [known for known in route_sets_fitting(records) if largest_file <= len(known.routes) * seeds]
    known = fitting[0] if len(fitting) == 1 else None
    exported = _routes_of_the_run(records, largest_file)
    if exported and not (known and len(known.routes) == exported):
        return Denominator(exported * seeds, known_set=known)
    if known:
        note = f"The routes are those of {known.title}, so all its {len(known.routes)} are planned."
        return Denominator(
            len(known.routes) * seeds, _planned(known), known, note=f"{note} To score only some, give --routes."
        )
    why = f"the routes fit {' and '.join(each.title for each in fitting)}" if fitting else "no known route set fits"
    if any(file.merged for file in files):
        routes = max(BENCH2DRIVE_ROUTES, len({record.route for record in records}))
        tasks, taken = routes * seeds, f"A merged file states no plan, so {routes} routes are assumed"
    else:
        tasks, taken = stated_tasks(files), "The files' own totals are used, so a missing file would not be noticed"
    return Denominator(tasks, is_known=False, note=f"The denominator is unknown: {why}. {taken}. Give --routes.")


def _routes_of_the_run(records: Sequence[Record], largest_file: int) -> int:
    """How many routes were planned, if the records are all one run's export, and else 0."""
    exported = [record.loopd for record in records if record.loopd]
    if len(exported) < len(records) or len({each.run for each in exported}) != 1:
        return 0
    return max(each.routes for each in exported) or largest_file


def _planned(known: KnownSet) -> dict[str, PlannedRoute]:
    return {
        route: PlannedRoute(id=route, town=town, length=length, weather=weather, scenarios=[kind] if kind else [])
        for route, (town, length, weather, kind) in known.routes.items()
    }
