"""Finds what blocks a standing ego vehicle at one tick, from the geometry of who waits for whom."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from loopd.contract.lines import Control, Neighbour, Surroundings, Tick
from loopd.text import count

Point = tuple[float, float]
Holder = Literal["light", "traffic", "model", "unclear"]

HERO = 0
"""The id used for the ego vehicle. CARLA's actor ids start at 1."""
STANDING = 0.5
"""A vehicle slower than this many m/s counts as standing, so that creeping does not hide a stall."""
HERO_HALF_LENGTH, HERO_HALF_WIDTH = 2.45, 1.0
FOLLOWING_GAP = 10.0
"""Metres between bumpers up to which one vehicle waits for another."""
TOUCHING_GAP = 1.0
SIGHT = 20.0
QUEUE_SIGHT = 45.0
"""A tick lists only the actors within 60 m, so a queue this long may continue out of sight."""
OFF_LANE = 0.5
OFF_ROUTE = 2.5
ASKEW = 20.0
"""An ego vehicle that is turned from its route by more degrees than this has left the route, and is not queueing."""
CROSSING_MARGIN = 4.0
CROSSING_SECONDS = 3
STOP_LIGHTS = ("red", "yellow")


class Reading(NamedTuple):
    holder: Holder
    evidence: str
    actors: tuple[int, ...] = ()
    """The actors that the evidence names, apart from the ego vehicle."""
    cycle: tuple[int, ...] = ()


class _Obstacle(NamedTuple):
    actor: Neighbour
    gap: float


def _naming(holder: Holder, evidence: str, actor: Neighbour) -> Reading:
    """`evidence` has `{}` in the place of the actor."""
    return Reading(holder, evidence.format(f"{'prop' if actor.kind == 'prop' else 'actor'} {actor.id}"), (actor.id,))


def read_scene(tick: Tick, around: Surroundings) -> Reading:
    hero = Neighbour(HERO, tick.x, tick.y, tick.yaw, tick.speed, HERO_HALF_LENGTH, HERO_HALF_WIDTH, around.light)
    control = tick.control or tick.applied
    doing = f"throttle {control.throttle:.2f}, steer {control.steer:.2f}, brake {control.brake:.2f}"
    route = _route_ahead(hero, around.ahead)
    obstacle = _first_on(route, hero, around.neighbours)
    faced = _first_on(_straight_ahead(hero, FOLLOWING_GAP / 2), hero, around.neighbours)
    road_users = [actor for actor in around.neighbours if actor.kind != "prop"]
    crossers = (actor for actor in road_users if _may_cross(actor, hero, route))

    if faced and faced.actor.kind == "prop" and _pushes(faced, control):
        return _naming("model", f"pushing against {{}}, with {doing}", faced.actor)
    if around.off_lane > OFF_LANE:
        off = f"{around.off_lane:.1f} m off the lane"
        if obstacle and obstacle.gap <= FOLLOWING_GAP:
            return _naming("unclear", f"{off}, with {{}} in the way", obstacle.actor)
        if passer := next((actor for actor in crossers if actor.speed >= STANDING), None):
            return _naming("unclear", f"{off}, and may be waiting to rejoin the lane behind {{}}; {doing}", passer)
        return Reading("model", f"wedged {off}, with {doing}")
    if around.light in STOP_LIGHTS:
        return Reading("light", "its traffic light has not turned green")
    if obstacle and faced and faced.actor is not obstacle.actor and _pushes(faced, control):
        return _naming("unclear", f"pushing against {{}}, with {doing}", faced.actor)
    if obstacle and obstacle.actor.kind == "prop":
        return _behind_prop(obstacle, hero, road_users, doing)
    if obstacle:
        return _behind(obstacle, hero, road_users, route, control, doing)
    if faced and faced.actor.kind != "prop":
        return _naming("unclear", f"the route is free, but the car faces {{}}; {doing}", faced.actor)
    if crosser := next(crossers, None):
        return _naming("unclear", f"the road is free, but the car may be giving way to {{}}; {doing}", crosser)
    if faced:
        return _naming("model", f"the route is free, but the car faces {{}}; {doing}", faced.actor)
    road = "a green light and a free road" if around.light == "green" else "a free road"
    return Reading("model", f"{road}, with {doing}")


def _pushes(obstacle: _Obstacle, control: Control) -> bool:
    return obstacle.gap < TOUCHING_GAP and control.throttle > control.brake and not control.reverse


def _behind_prop(obstacle: _Obstacle, hero: Neighbour, road_users: list[Neighbour], doing: str) -> Reading:
    """A prop never moves on, so the car must pass it. It may have to wait for a gap in the next lane."""
    ahead = f"{max(obstacle.gap, 0):.0f} m behind {{}}"
    if any(not _follows(actor, hero) for actor in road_users):
        return _naming("unclear", f"{ahead}, and may be waiting for a gap to pass it; {doing}", obstacle.actor)
    return _naming("model", f"{ahead}, with no traffic to keep it from passing; {doing}", obstacle.actor)


def _behind(
    obstacle: _Obstacle, hero: Neighbour, road_users: list[Neighbour], route: list[Point], control: Control, doing: str
) -> Reading:
    first, ahead = obstacle.actor, f"{max(obstacle.gap, 0):.0f} m behind {{}}"
    chain, cycle = _chain(hero, first, road_users)
    if not cycle and any(actor.light in STOP_LIGHTS for actor in chain):
        return _naming("light", f"{ahead}, in a queue at a traffic light that has not turned green", first)
    if any(actor.speed >= STANDING for actor in chain):
        return _naming("unclear", f"{ahead}, in traffic that moves; {doing}", first)
    if not cycle and math.dist((chain[-1].x, chain[-1].y), (hero.x, hero.y)) > QUEUE_SIGHT:
        return _naming("unclear", f"{ahead}, in a queue whose head is out of sight; {doing}", first)
    if obstacle.gap > FOLLOWING_GAP:
        return _naming("unclear", f"{ahead}, which is standing but leaves room to move up; {doing}", first)
    if _pushes(obstacle, control):
        return _naming("unclear", f"pushing against {{}}, with {doing}", first)
    if _has_strayed(hero, route):
        return _naming("unclear", f"{ahead}, but off its route; {doing}", first)
    named = cycle + cycle[:1] or (HERO, *(actor.id for actor in chain))
    names = " → ".join(str(actor or "ego") for actor in named)
    waiting = f"a ring of {count(len(cycle), 'vehicle')} that wait for one another" if cycle else "who waits for whom"
    reading = _naming("traffic", f"stopped {ahead}, which is standing; {waiting}: {names}", first)
    return reading._replace(actors=(first.id, *(actor for actor in named if actor != HERO)), cycle=cycle)


def _has_strayed(hero: Neighbour, route: list[Point]) -> bool:
    (ahead, aside), (next_ahead, next_aside) = (_seen_from(hero, point) for point in (route[0], route[:2][-1]))
    askew = math.degrees(math.atan2(next_aside - aside, next_ahead - ahead))
    return math.hypot(ahead, aside) > OFF_ROUTE or abs(askew) > ASKEW


def _chain(hero: Neighbour, first: Neighbour, neighbours: list[Neighbour]) -> tuple[list[Neighbour], tuple[int, ...]]:
    """The actors that the ego vehicle waits for, nearest first, and the ids of the ring that they end in, if any."""
    chain = [hero, first]
    while chain[-1].speed < STANDING:
        last = chain[-1]
        obstacle = _first_on(_straight_ahead(last, FOLLOWING_GAP), last, [hero, *neighbours])
        if obstacle is None:
            break
        if obstacle.actor in chain:
            return chain[1:], tuple(actor.id for actor in chain[chain.index(obstacle.actor) :])
        chain.append(obstacle.actor)
    return chain[1:], ()


def _route_ahead(hero: Neighbour, ahead: list[Point]) -> list[Point]:
    """Points at most a metre apart, from the ego vehicle onwards."""
    if len(ahead) < 2:
        return _straight_ahead(hero, SIGHT)
    points = [point for start, end in pairwise(ahead) for point in _between(start, end)] + [ahead[-1]]
    nearest = min(points, key=lambda point: math.dist(point, (hero.x, hero.y)))
    return points[points.index(nearest) :]


def _between(start: Point, end: Point) -> Iterator[Point]:
    steps = math.ceil(min(math.dist(start, end), SIGHT))
    for step in range(steps):
        yield start[0] + (end[0] - start[0]) * step / steps, start[1] + (end[1] - start[1]) * step / steps


def _straight_ahead(actor: Neighbour, gap: float) -> list[Point]:
    east, south = math.cos(math.radians(actor.yaw)), math.sin(math.radians(actor.yaw))
    return [
        (actor.x + east * metres, actor.y + south * metres) for metres in range(1, int(actor.half_length + gap) + 1)
    ]


def _first_on(path: list[Point], follower: Neighbour, actors: Iterable[Neighbour]) -> _Obstacle | None:
    """The first actor that `follower` would touch along `path`."""
    others = [actor for actor in actors if actor.id != follower.id and _seen_from(follower, (actor.x, actor.y))[0] > 0]
    for point in path:
        for actor in others:
            if _clearance(actor, point) <= follower.half_width:
                reach = math.dist(point, (follower.x, follower.y)) + _clearance(actor, point)
                return _Obstacle(actor, reach - follower.half_length)
    return None


def _may_cross(actor: Neighbour, hero: Neighbour, route: list[Point]) -> bool:
    """Whether the actor is about to enter the route, or stands at its edge and faces it."""
    if _follows(actor, hero) or actor.light in STOP_LIGHTS:
        return False
    sweep = _straight_ahead(actor, max(CROSSING_MARGIN, min(actor.speed * CROSSING_SECONDS, 2 * SIGHT)))
    reach = HERO_HALF_WIDTH + actor.half_width
    return any(math.dist(point, spot) <= reach for point in route[int(HERO_HALF_LENGTH) :] for spot in sweep)


def _follows(actor: Neighbour, hero: Neighbour) -> bool:
    forward, sideways = _seen_from(hero, (actor.x, actor.y))
    return forward < 0 and abs(sideways) < 2 * HERO_HALF_WIDTH


def _seen_from(actor: Neighbour, point: Point) -> Point:
    """How far the point is ahead of the actor, and how far to its side."""
    cos, sin = math.cos(math.radians(actor.yaw)), math.sin(math.radians(actor.yaw))
    east, south = point[0] - actor.x, point[1] - actor.y
    return east * cos + south * sin, south * cos - east * sin


def _clearance(actor: Neighbour, point: Point) -> float:
    forward, sideways = _seen_from(actor, point)
    return math.hypot(max(abs(forward) - actor.half_length, 0), max(abs(sideways) - actor.half_width, 0))
