"""When and where each of an attempt's infractions happened, and in which scenario."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from loopd.contract.lines import Tick
from loopd.formats.results import MIN_SPEED
from loopd.formats.scores import stated_percentage
from loopd.journal.attempt_files import Point
from loopd.journal.facts import ScenariosBuilt
from loopd.journal.state import Attempt
from loopd.journal.values import PlannedRoute
from loopd.judge.driver import who_drove
from loopd.results.failures import FOREIGN, STALL, ending_kind
from loopd.text import count, duration, sentence

SCENARIO_METRES = 200
"""On a route with several scenarios, each is taken to last this far from its trigger, or until the next."""

_PLACE = re.compile(r"x=(-?\d+(?:\.\d+)?), y=(-?\d+(?:\.\d+)?)")
_AT_THE_END = ("route_dev", "vehicle_blocked", "route_timeout")


@dataclass(frozen=True)
class Moment:
    tick: int
    game: float
    speed: float
    x: float
    y: float
    estimated: bool = False
    """Whether the time was not logged, and is that of the tick nearest to the place that the message names."""

    @classmethod
    def of(cls, tick: Tick, estimated: bool = False) -> "Moment":
        return cls(tick.tick, tick.game, tick.speed, tick.x, tick.y, estimated)


@dataclass(frozen=True)
class Incident:
    kind: str
    message: str
    at: Moment | None
    scenario: str | None = None


def infractions(
    attempt: Attempt, route: PlannedRoute, plan: Sequence[Point], ticks: Sequence[Tick] = ()
) -> list[Incident]:
    """All infractions but minimum speed, in time order. `ticks` is needed only to time those that were not logged."""
    return _in_order([*_logged(attempt), *_only_recorded(attempt, ticks)], attempt, route, plan)


def incidents(attempt: Attempt, route: PlannedRoute, plan: Sequence[Point], ticks: Sequence[Tick]) -> list[Incident]:
    """The infractions, and also the stalls, the first foreign tick and an early end. `ticks` is the whole trace."""

    def at(tick: int) -> Moment | None:
        return Moment.of(ticks[tick - 1]) if 0 < tick <= len(ticks) else None

    def with_speeds(incident: Incident) -> Incident:
        """A collision is reported a tick or two after it has slowed the car, and is logged with the earlier speed."""
        logged, then = incident.at, incident.at and at(incident.at.tick)
        if not (logged and then and incident.kind.startswith("collisions")) or logged.speed - then.speed < 0.1:
            return incident
        speeds = f"The impact slowed the car from {logged.speed:.1f} to {then.speed:.1f} m/s."
        return replace(incident, message=f"{sentence(incident.message)} {speeds}")

    found = [*map(with_speeds, _logged(attempt)), *_only_recorded(attempt, ticks)]
    for stall in attempt.stalls.values():
        told = f"Label: {stall.kind}. The car stood for {duration(stall.game_seconds)}: {sentence(stall.evidence)}"
        found.append(Incident(STALL, f"{told} {stall.advice}", at(stall.first_tick)))
    for tick in attempt.driver.foreign_ticks[:1]:
        told = f"The car stopped following the model's controls here: {who_drove(attempt.driver)}."
        found.append(Incident(FOREIGN, told, at(tick)))
    if (kind := ending_kind(attempt)) and all(incident.kind != kind for incident in found):
        found.append(Incident(kind, str(attempt.ended), at(len(ticks))))
    return _in_order(found, attempt, route, plan)


def lacks_times(attempt: Attempt) -> bool:
    """Whether the record holds infractions that the log does not."""
    return any(_only_recorded(attempt, ()))


def slowness(attempt: Attempt) -> str | None:
    """The lines about minimum speed, folded into one."""
    logged = [seen.message for seen in attempt.infractions if seen.kind == MIN_SPEED]
    messages = attempt.record.infractions.get(MIN_SPEED) if attempt.record else logged
    if not messages:
        return None
    checks = count(len(messages), "minimum-speed check")
    try:
        shares = sorted(map(stated_percentage, messages))
    except ValueError:
        return f"{checks}, such as: {messages[0]}"
    span = " to ".join(dict.fromkeys(f"{share:.0f}%" for share in (shares[0], shares[-1])))
    return f"{checks}: {span} of the traffic's speed"


def _logged(attempt: Attempt) -> list[Incident]:
    """A revised infraction keeps its first time, and takes its last message."""
    found: dict[int, Incident] = {}
    for seen in attempt.infractions:
        if seen.kind != MIN_SPEED:
            first = Incident(seen.kind, seen.message, Moment(seen.tick, seen.game, seen.speed, seen.x, seen.y))
            found[seen.number] = replace(found.get(seen.number, first), message=seen.message)
    return list(found.values())


def _only_recorded(attempt: Attempt, ticks: Sequence[Tick]) -> Iterator[Incident]:
    """The infractions that are only in the record. Release 15b5e12 logged none, and nor does the command runner."""
    logged = {MIN_SPEED, *(seen.kind for seen in attempt.infractions)}
    for kind, messages in attempt.record.infractions.items() if attempt.record else ():
        if kind not in logged:
            yield from (Incident(kind, message, _estimate(kind, message, ticks)) for message in messages)


def _estimate(kind: str, message: str, ticks: Sequence[Tick]) -> Moment | None:
    if ticks and kind in _AT_THE_END:
        return Moment.of(ticks[-1])
    if ticks and (stated := _PLACE.search(message)):
        place = float(stated[1]), float(stated[2])
        return Moment.of(min(ticks, key=lambda tick: round(math.dist(place, (tick.x, tick.y)), 1)), estimated=True)
    return None


def _in_order(found: list[Incident], attempt: Attempt, route: PlannedRoute, plan: Sequence[Point]) -> list[Incident]:
    found.sort(key=lambda incident: incident.at.tick if incident.at else math.inf)
    if not found or any(not built.ran for built in attempt.stated(ScenariosBuilt)):
        return found
    if len(route.scenarios) == 1:
        return [replace(incident, scenario=route.scenarios[0]) for incident in found]
    if not plan:
        return found
    metres = [0.0, *accumulate(math.dist(*pair) for pair in pairwise(plan))]

    def along(place: Point) -> float:
        return metres[min(range(len(plan)), key=lambda index: math.dist(plan[index], place))]

    starts = [(along(place), kind) for kind, place in zip(route.scenarios, route.triggers, strict=False) if place]

    def scenario(at: Moment) -> str | None:
        here = along((at.x, at.y))
        begun = [(start, kind) for start, kind in starts if 0 <= here - start <= SCENARIO_METRES]
        return max(begun)[1] if begun else None

    return [replace(incident, scenario=scenario(incident.at)) if incident.at else incident for incident in found]
