"""Whether each planned task has exactly one record, of a route that was driven to its end."""

from collections.abc import Iterator
from pathlib import Path

from loopd.results.audit.finding import Finding
from loopd.results.sources.result_set import Key, ResultSet
from loopd.text import count, sentence, with_detail


def coverage_findings(results: ResultSet) -> Iterator[Finding]:
    yield from (Finding("unreadable", None, problem) for problem in results.unreadable)
    yield from _missing(results)
    yield from _unfinished_files(results)
    yield from _surplus(results)
    yield from _cut_short(results)


def _missing(results: ResultSet) -> Iterator[Finding]:
    if results.stopped:
        return  # The race stopped the agent, so its other tasks are not needed and it has no score.
    of_another_route = {extra.key for extra in results.surplus}  # `_surplus` reports these.
    for route, seed in (key for key in results.missing if key not in of_another_route):
        which = f" for seed {seed}" if len(results.seeds) > 1 else ""
        why = results.lacking.get(Key(route, seed))
        said = with_detail(f"Planned, but has no result{which}", str(why or ""))
        yield Finding("missing", route, sentence(said) + " It counts 0." * (not why or why.is_final))
    absent = results.planned - len(results.counted)
    if absent and not results.routes:
        detail = (
            f"No result for {absent} of {count(results.planned, 'planned task')}. "
            "Each counts 0. Give --routes to see which they are."
        )
        yield Finding("missing", None, detail)


def _unfinished_files(results: ResultSet) -> Iterator[Finding]:
    missing = {key.route for key in results.missing}
    if results.rules or (results.routes and not missing):
        return  # An export says why each record is missing, or other files hold the missing records.
    for path, file in results.files.items():
        if len(file.records) < (1 if file.planned is None else file.planned):
            held = f"{len(file.records)} of its {file.planned} planned records" if file.records else "no record"
            detail = f"{path} holds {held}, and its entry_status is {file.entry_status!r}: the evaluator stopped early."
            yield Finding("unfinished", _route_named_by(path, missing), detail)


def _route_named_by(path: Path, routes: set[str]) -> str | None:
    """A file with no record does not say which route it was for, but its name or folder often does."""
    return next((name for name in (path.stem, path.parent.name) if name in routes), None)


def _surplus(results: ResultSet) -> Iterator[Finding]:
    for extra in results.surplus:
        if first := results.counted.get(extra.key):
            detail = (
                f"Has a record in {first.origin} (score {first.score:.2f}), which counts, "
                f"and another in {extra.origin} (score {extra.score:.2f}), which does not."
            )
            yield Finding("repeated", extra.key.route, detail)
        elif extra.record and (planned := results.routes.get(extra.key.route)):
            town = f" in {extra.record.town_name}" if extra.record.town_name else ""
            detail = (
                f"{extra.origin}: this route is {extra.record.meta.route_length:.0f} m long{town}, but the planned one "
                f"is {planned.length:.0f} m in {planned.town}. They share only the id, so the record does not count."
            )
            yield Finding("unknown", extra.key.route, detail)
        else:
            detail = f"Has a record in {extra.origin}, but is not in the route file. It does not count."
            yield Finding("unknown", extra.key.route, detail)


def _cut_short(results: ResultSet) -> Iterator[Finding]:
    for (route, _), result in results.counted.items():
        if (record := result.record) and result.cut_short:
            detail = (
                f"{result.origin}: the status is {record.status!r}, "
                f"so the score {result.score:g} is not from a complete drive."
            )
            yield Finding("unfinished", route, detail)
