"""Whether each record agrees with itself, and with the rules and the wall ÷ game of the other records."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress

from loopd.contract.causes import Cause
from loopd.formats.results import OUTSIDE_LANES, Record
from loopd.formats.routes import Dialect
from loopd.formats.rules import load_rules
from loopd.formats.scores import PENALTY, stated_factors, stated_percentage
from loopd.judge.endings import stated_cause
from loopd.results.audit.contradictions import contradictions
from loopd.results.audit.finding import Finding
from loopd.results.audit.fit import Fit, expected_factors, fits, official_rules, usual_layout, wrong_factors
from loopd.results.intervals import grouped
from loopd.results.sources.result_set import Result
from loopd.text import some

_A_STEP_OR_TWO = 0.11  # seconds of game time

_FAR = 5  # times the median, in either direction. Published records span 0.31 to 3.13 times their run's median.
_FEWEST_FOR_A_MEDIAN = 3
_SHORTEST_GAME = 5  # seconds; in a shorter drive, the agent's first step takes most of the wall time

_ALL_THE_WAY = 98  # percent of a drive outside the lanes. Published records reach 60.
_OFFICIAL_RATE, _RATES = 20, (1, 2, 4, 5, 10, 20, 15, 25, 30, 40, 60)
_FEWEST_FOR_A_RATE = 12  # game times; at 20 Hz, the chance that 12 are all even numbers of ticks is 1 in 4,096

Range = tuple[float, float]


def record_findings(results: Sequence[Result], fit: Fit, wall_game: Range | None) -> Iterator[Finding]:
    records = [result.record for result in results if result.record]
    tick_limit, pace = _tick_limit(records, fit), _expected_pace(records, wall_game)
    usual = usual_layout(records)
    example = next((result.origin for result in results if result.record and fits(fit.rules, result.record)), None)
    for result in results:
        if record := result.record:
            # Wall ÷ game only hints at who drove, so a verified driver is not compared with the run's median.
            off_pace = _off_pace(record, pace) if wall_game or result.driver != "verified" else ()
            for finding in (*_inconsistencies(record, fit, tick_limit, usual, example), *_no_drive(record), *off_pace):
                yield Finding(finding.kind, finding.route, f"{result.origin}: {finding.detail}.")
    if fit.changed:
        unexplained = sum(not fits(load_rules(fit.rules.name), record) for record in records)
        detail = f"{unexplained} of {len(records)} penalties do not fit plain {fit.rules.name}. They fit {fit}."
        yield Finding("fork", None, detail)


def limit_notes(records: Sequence[Record], fit: Fit) -> Iterator[str]:
    """A fork that changes only limits still scores each drive as the benchmark does. That is a note, not a finding."""
    official, used = fit.rules.record.longest_game_time, _tick_limit(records, fit)
    if official is None:
        return
    longer = [record.meta.duration_game for record in records if record.meta.duration_game > official + _A_STEP_OR_TWO]
    if used is not None and abs(used - official) > _A_STEP_OR_TWO:
        yield f"A fork's rules: routes were stopped after {used:g} s of game time, not {fit.rules.name}'s {official:g}."
    elif used is None and longer:
        yield (
            f"A fork's rules: {len(longer)} of {len(records)} routes ran past {fit.rules.name}'s limit of "
            f"{official:g} s of game time, up to {max(longer):g} s. SimLingo's copy has no tick limit, and completes "
            "a route at 90% where the original needs 99%."
        )


def _tick_limit(records: Sequence[Record], fit: Fit) -> float | None:
    """The game time at which this evaluator stopped routes, if it stopped any."""
    stopped = [record.meta.duration_game for record in records if stated_cause(record) is Cause.TICK_LIMIT]
    official = fit.rules.record.longest_game_time
    if official and any(abs(time - official) <= _A_STEP_OR_TWO for time in stopped):
        return official
    return max(record.meta.duration_game for record in records) if stopped else None


def _inconsistencies(
    record: Record, fit: Fit, tick_limit: float | None, usual: Dialect, example: str | None
) -> Iterator[Finding]:
    problems, game = contradictions(record), record.meta.duration_game
    if record.dialect != usual:
        yield Finding("mixed_rules", record.route, f"the record has the {record.dialect} layout, and most have {usual}")
    elif not fits(fit.rules, record):
        if others := [rules.name for rules in official_rules() if fits(rules, record)]:
            rest = f"while {example} fits {fit}" if example else f"and not {fit}"
            yield Finding("mixed_rules", record.route, f"the penalty fits {' or '.join(others)}, {rest}")
        else:
            problems.append(_wrong_penalty(record, fit))
    if tick_limit and game > tick_limit + _A_STEP_OR_TWO:
        detail = f"the route ran for {game:g} s of game time, while others were stopped at {tick_limit:g} s"
        yield Finding("mixed_rules", record.route, detail)
    if tick_limit and stated_cause(record) is Cause.TICK_LIMIT and game < tick_limit - _A_STEP_OR_TWO:
        problems.append(
            f"it reached the tick limit after {game:g} s of game time, while others ran for {tick_limit:g} s"
        )
    if problems:
        yield Finding("contradiction", record.route, "; ".join(problems))


def _no_drive(record: Record) -> Iterator[Finding]:
    """Find records of no real drive. A car that starts in its lane cannot be off it all the way, or far off at once."""
    game = record.meta.duration_game
    with suppress(ValueError):  # A message without its percentage is a contradiction.
        outside = max(map(stated_percentage, record.infractions.get(OUTSIDE_LANES, ())), default=0)
        if outside >= _ALL_THE_WAY and record.scores.score_route >= 50:
            detail = f"{outside:g}% of the drive was outside the lanes, as when the car has fallen through the map"
            yield Finding("no_drive", record.route, detail)
    if stated_cause(record) is Cause.DEVIATED and 0 < game <= 1:
        detail = f"the car was far from its route after {game:g} s, as when it was spawned in another place"
        yield Finding("no_drive", record.route, detail)


def tick_rate_notes(results: Sequence[Result]) -> Iterator[str]:
    """Detect a fork's tick rate from the game times, which are whole numbers of ticks.

    All files are also tested together, as each may hold only one route. Runs are left out: they check their own step.
    """
    times = grouped(
        (one.origin, one.record.meta.duration_game)
        for one in results
        if one.record and not (one.attempt or one.record.loopd)
    )
    found = {origin: rate for origin, each in times.items() if (rate := _tick_rate(each))}
    if rate := _tick_rate([time for each in times.values() for time in each]):
        found = {some(times, 2): rate}
    for origin, rate in found.items():
        yield f"A fork's rules: the game times in {origin} are whole ticks of {rate} Hz, not of {_OFFICIAL_RATE} Hz."


def _tick_rate(times: Sequence[float]) -> int | None:
    """The lowest tick rate that fits the times. None if it is the official rate, or so low that it is rounding."""
    distinct = {round(time, 3) for time in times}
    if len(distinct) < _FEWEST_FOR_A_RATE:
        return None
    fitting = (rate for rate in _RATES if all(abs(time - round(time * rate) / rate) < 0.0015 for time in distinct))
    return rate if (rate := next(fitting, 0)) not in (0, 1, 2, 4, _OFFICIAL_RATE) else None


def _wrong_penalty(record: Record, fit: Fit) -> str:
    name = next(iter(wrong_factors(fit.rules, record)), PENALTY)
    stated, expected = stated_factors(record), expected_factors(fit.rules, record)
    says = f"{name} is {stated[name]:g}" if name in stated else f"{name} is missing"
    if not expected:
        return f"{says}, but a message lacks its percentage under {fit}"
    given = f"the infractions give {expected[name]:g}" if name in expected else "there is no such factor"
    return f"{says}, but {given} under {fit}"


def _ratio(record: Record) -> float | None:
    return record.ratio if record.meta.duration_game >= _SHORTEST_GAME else None


def _expected_pace(records: Sequence[Record], stated: Range | None) -> tuple[Range, str] | None:
    if stated:
        return stated, f"outside the stated {stated[0]:g} to {stated[1]:g}"
    ratios = [ratio for record in records if (ratio := _ratio(record))]
    if len(ratios) < _FEWEST_FOR_A_MEDIAN:
        return None
    median = statistics.median(ratios)
    return (median / _FAR, median * _FAR), f"far from the median of {median:.3g}"


def _off_pace(record: Record, pace: tuple[Range, str] | None) -> Iterator[Finding]:
    ratio = _ratio(record)
    if ratio and pace:
        (low, high), where = pace
        if not low <= ratio <= high:
            meaning = "The model may not have run on every tick" if ratio < low else "Something delayed the route"
            yield Finding("wall_game", record.route, f"wall ÷ game is {ratio:.3g}, {where}. {meaning}")
