"""Turns a world's frames into the trace's `tick` lines. It only reads, so any runner can use it."""

from __future__ import annotations

import math
import os
import time
from typing import Any, NamedTuple, Sequence

import carla
import numpy as np

from loopd.contract.jobs import RouteSpec
from loopd.contract.lines import Control, Neighbour, Surroundings, Tick
from loopd.worker import report
from loopd.worker.lights import Lights
from loopd.worker.roads import lanes_near
from loopd.worker.vectors import dot, flat_distance, rightward
from loopd.worker.world import control_of

AROUND_EVERY = 10  # ticks
NEIGHBOURS_WITHIN = 60  # metres, like the distances below
DENSITY_WITHIN = 50
LIGHT_WITHIN = 20
AHEAD = 20
FLAT = 0.15
"""A prop whose half height is less than this is dirt or a plate on the road, and cars drive over it."""
KINDS = {"vehicle.": "vehicle", "walker.": "walker", "static.prop.": "prop"}


def write_plan(folder: str, town: carla.Map, points: Sequence[Sequence[float]]) -> None:
    """Keep the dense route, given as (x, y, z), and the lanes near it, for the views from above."""
    rounded = [[round(point[0], 2), round(point[1], 2)] for point in points]
    try:
        lanes = lanes_near(town, points)
    except RuntimeError as error:
        lanes = []
        report.note("lanes", f"The views from above will show no lanes: {error}", "warning")
    plan = {"version": 1, "points": rounded, "lanes": lanes}
    report.write_json(os.path.join(folder, "plan.json"), plan, indent=None, shared=True)


def note_not_run(route: RouteSpec, reason: str) -> None:
    names = route.scenario_names
    if names:
        report.note(
            "scenarios", f"{reason}, and the route has {len(names)}", "stamp", planned=names, ran=[], missing=names
        )


class _Body(NamedTuple):
    actor: carla.Actor
    kind: str
    half_length: float
    half_width: float


class Observer:
    """Follows one ego vehicle along one route. `plan` is the dense route as (x, y) pairs, where it is known."""

    def __init__(
        self, world: carla.World, town: carla.Map, hero: carla.Vehicle, plan: Sequence[Sequence[float]] = ()
    ) -> None:
        self.lights = Lights(world, town)
        self.ticks = 0
        self.last: Tick | None = None
        self._world, self._town, self._hero = world, town, hero
        self._plan = np.array([point[:2] for point in plan], dtype=float).reshape(-1, 2)
        self._metres = np.cumsum(np.hypot(*np.diff(self._plan, axis=0, prepend=self._plan[:1]).T))
        self._nearest = 0
        self._bodies: dict[int, _Body | None] = {hero.id: None}
        self._density_samples = self._vehicles_nearby = 0

    def tick(self, snapshot: carla.WorldSnapshot, game: float, control: Sequence[float] | None, **fields: Any) -> None:
        """Emit the line for the latest frame, in which the ego vehicle must exist.

        `control` is the model's answer to that frame. `fields` are any of `completion`, `altered`, `asked_at`,
        `simulator_seconds`, `transport_seconds` and `model_seconds`; for an earlier frame, also its `applied`,
        `utc` and `mono`.
        """
        state = snapshot.find(self._hero.id)
        pose = state.get_transform()
        if self.ticks % AROUND_EVERY == 0:
            fields["around"] = self._around(snapshot, pose)
        self.ticks += 1
        fields = {"applied": control_of(self._hero), "utc": time.time(), "mono": time.monotonic(), **fields}
        self.last = line = Tick(
            tick=self.ticks,
            frame=snapshot.frame,
            game=round(game, 4),
            x=round(pose.location.x, 3),
            y=round(pose.location.y, 3),
            yaw=round(pose.rotation.yaw, 2),
            speed=round(speed_of(state), 3),
            control=Control._make(control) if control else None,
            **{name: _rounded(value) for name, value in fields.items()},
        )
        report.emit(line)

    def note_density(self) -> None:
        """Log how much traffic the ego vehicle met. This makes no call to the simulator."""
        if self._density_samples:
            mean = round(self._vehicles_nearby / self._density_samples, 2)
            report.note("density", f"{mean:g} other vehicles within {DENSITY_WITHIN} m, on average", mean_nearby=mean)

    def _around(self, snapshot: carla.WorldSnapshot, pose: carla.Transform) -> Surroundings:
        lane = self._town.get_waypoint(pose.location)
        off_lane = flat_distance(pose.location, lane.transform.location) - lane.lane_width / 2
        light = _holding_light(self._hero) or self._light_ahead(pose)
        neighbours = self._neighbours(snapshot, pose.location)
        return Surroundings(neighbours, light, round(max(off_lane, 0), 2), self._ahead(pose.location))

    def _neighbours(self, snapshot: carla.WorldSnapshot, here: carla.Location) -> list[Neighbour]:
        # On a large map a distant actor is dormant, and 0.9.16 then gives it an empty box. So ask only when it is near.
        placed = ((state, state.get_transform()) for state in snapshot if self._bodies.get(state.id, True))
        nearby = [(state, pose) for state, pose in placed if pose.location.distance(here) <= NEIGHBOURS_WITHIN]
        self._learn([state.id for state, _ in nearby if self._is_unknown(state.id)])
        self._density_samples += 1
        neighbours = []
        for state, pose in nearby:
            body = self._bodies[state.id]
            if body is None:
                continue
            place, is_vehicle = pose.location, body.kind == "vehicle"
            self._vehicles_nearby += is_vehicle and place.distance(here) <= DENSITY_WITHIN
            figures = (round(figure, 2) for figure in (place.x, place.y, pose.rotation.yaw, speed_of(state)))
            light = _holding_light(body.actor) if is_vehicle else None
            neighbours.append(
                Neighbour._make((state.id, *figures, body.half_length, body.half_width, light, body.kind))
            )
        return neighbours

    def _is_unknown(self, number: int) -> bool:
        body = self._bodies.get(number)
        return not body.half_length if body else number not in self._bodies

    def _learn(self, new_ids: list[int]) -> None:
        """Learn each actor's kind and size once, since either can cost a call."""
        self._bodies.update(dict.fromkeys(new_ids))
        for actor in self._world.get_actors(new_ids) if new_ids else ():
            kind = next((kind for start, kind in KINDS.items() if actor.type_id.startswith(start)), None)
            if kind and hasattr(type(actor), "bounding_box"):  # 0.9.10 gives no box for a prop
                extent = actor.bounding_box.extent
                if kind != "prop" or extent.z >= FLAT or getattr(actor, "is_dormant", False):
                    self._bodies[actor.id] = _Body(actor, kind, round(extent.x, 2), round(extent.y, 2))

    def _light_ahead(self, pose: carla.Transform) -> str | None:
        """The simulator reports a light only inside its trigger volume, and many agents wait short of that."""
        heading = pose.get_forward_vector()
        for light in self.lights.near(pose.location, LIGHT_WITHIN):
            for line in light.stop_lines:
                offset = line.transform.location - pose.location
                along = line.transform.get_forward_vector()
                aside = abs(rightward(along, offset))
                if dot(along, heading) > 0.7 and dot(along, offset) > 0 and aside < line.lane_width:
                    return _COLOURS.get(light.actor.state)
        return None

    def _ahead(self, here: carla.Location) -> list[tuple[float, float]]:
        if not len(self._plan):
            return []
        # Search only a short stretch ahead, because a route can pass the same place twice.
        self._nearest += int(np.hypot(*(self._stretch(2 * AHEAD) - (here.x, here.y)).T).argmin())
        return self._stretch(AHEAD).round(1).tolist()  # type: ignore[no-any-return]

    def _stretch(self, metres: float) -> Any:
        return self._plan[self._nearest : np.searchsorted(self._metres, self._metres[self._nearest] + metres) + 1]


def _rounded(value: Any) -> Any:
    return round(value, 6) if isinstance(value, float) else value


_COLOURS = {
    carla.TrafficLightState.Red: "red",
    carla.TrafficLightState.Yellow: "yellow",
    carla.TrafficLightState.Green: "green",
}


def _holding_light(vehicle: carla.Vehicle) -> str | None:
    return _COLOURS.get(vehicle.get_traffic_light_state()) if vehicle.is_at_traffic_light() else None


def speed_of(state: carla.ActorSnapshot) -> float:
    """Horizontal speed, which is what the benchmarks mean by speed."""
    velocity = state.get_velocity()
    return math.hypot(velocity.x, velocity.y)
