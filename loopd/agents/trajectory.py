"""A base class for a model that answers with waypoints. A subclass needs no CARLA code.

    class MyAgent(TrajectoryAgent):
        def setup(self, config):
            self.model = load(config)

        def plan(self, scene):
            return self.model(scene.pictures["front"], scene.speed, scene.target)

Places are in metres from the car's centre: first ahead, then to the right.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

import carla
import numpy as np

from loopd.agents import note
from loopd.agents.route_follower import GNSS, IMU, REAR_AXLE, SPEEDOMETER, Pilot
from loopd.agents.tracker import Tracker
from loopd.worker.model.speech import has_heard_a_path, points_of

CAMERA = {"x": 1.0, "y": 0.0, "z": 1.5, "roll": 0.0, "pitch": 0.0, "yaw": 0.0, "width": 512, "height": 512, "fov": 90}
FOLLOW = "follow the lane"
MANOEUVRES = {
    "LEFT": "turn left",
    "RIGHT": "turn right",
    "STRAIGHT": "cross the junction",
    "CHANGELANELEFT": "change to the left lane",
    "CHANGELANERIGHT": "change to the right lane",
}
FASTEST = 100.0  # m/s. Waypoints that ask for more are in another unit.


class Scene(NamedTuple):
    pictures: dict[str, Any]
    """For each camera, RGB as uint8, of the shape (height, width, 3)."""
    speed: float
    """In m/s."""
    command: str
    """`FOLLOW`, or one of `MANOEUVRES`."""
    target: tuple[float, float]
    """The route's next target point."""
    time: float
    """In seconds of game time."""


class TrajectoryAgent:
    cameras: dict[str, dict[str, float]] = {"front": {}}
    """Each camera's name, and where it differs from `CAMERA`."""
    rate = 2.0
    """How often `plan` is called in a second of game time."""
    waypoint_seconds = 0.5
    """The time to the first waypoint, and between each two."""

    def __init__(self, *_: object) -> None:
        pass

    def setup(self, config: str) -> None:
        """Load the model here. It may also set the three attributes above."""

    def plan(self, scene: Scene) -> Any:
        """The waypoints, as a list, array or tensor of (ahead, right). With None, the car stops."""
        raise NotImplementedError(f"{type(self).__name__} needs a method plan(self, scene) that returns waypoints")

    def destroy(self) -> None:
        pass

    def sensors(self) -> list[dict[str, Any]]:
        for name in ("rate", "waypoint_seconds"):
            if not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"{name} is {getattr(self, name)!r}. It must be a number above 0")
        for key in {key for own in self.cameras.values() for key in own}.difference(CAMERA):
            raise ValueError(f"a camera has no key {key!r}. Use these: {', '.join(CAMERA)}")
        cameras = [{"type": "sensor.camera.rgb", **CAMERA, **own, "id": name} for name, own in self.cameras.items()]
        return [GNSS, IMU, SPEEDOMETER, *cameras]

    def set_global_plan(self, gps_plan: Sequence[Any], world_plan: Sequence[Any]) -> None:
        self._pilot, self._directions, self._tracker = Pilot(gps_plan, world_plan), Directions(world_plan), Tracker()
        self._next_plan: float | None = None
        self._has_a_path = False

    def run_step(self, input_data: dict[str, Any], timestamp: float) -> carla.VehicleControl:
        compass, speed = input_data["imu"][1][6], float(input_data["speed"][1]["speed"])
        self._pilot.locate(input_data["gps"][1], compass, speed, timestamp)
        self._tracker.move(compass, speed, timestamp)
        command, target = self._directions.at(self._pilot.place)
        due = timestamp if self._next_plan is None else self._next_plan
        if timestamp > due - 0.001:
            self._next_plan = max(due + 1 / self.rate, timestamp)
            pictures = {name: np.ascontiguousarray(input_data[name][1][..., 2::-1]) for name in self.cameras}
            near = (target - self._pilot.place) / self._pilot.heading + REAR_AXLE
            self._follow(self.plan(Scene(pictures, speed, command, (near.real, near.imag), timestamp)))
        return self._control()

    def _follow(self, answer: Any) -> None:
        try:
            waypoints = [] if answer is None else checked_waypoints(answer, self.waypoint_seconds)
        except ValueError as error:
            raise ValueError(f"{type(self).__name__}.plan() returned no usable waypoints: {error}") from None
        if waypoints and len(waypoints) * self.waypoint_seconds < 1 / self.rate - 0.001:
            reach = f"{len(waypoints)} waypoints reach {len(waypoints) * self.waypoint_seconds:g} s ahead"
            raise ValueError(f"{reach}, but the next plan comes after {1 / self.rate:g} s. Give more, or raise rate")
        self._tracker.follow(waypoints, self.waypoint_seconds)
        if (waypoints or self._has_a_path) and not has_heard_a_path():
            note("", path=[(0, 0), *waypoints])
        self._has_a_path = bool(waypoints)

    def _control(self) -> carla.VehicleControl:
        return self._tracker.control()


def checked_waypoints(answer: Any, seconds: float) -> list[tuple[float, float]]:
    """Raises ValueError."""
    waypoints: list[tuple[float, float]] = points_of(answer)
    whole = max(len(waypoints) * seconds, 1)
    for place in waypoints:
        if abs(complex(*place)) > FASTEST * whole:
            raise ValueError(f"no car gets to {place} in {whole:g} s. Waypoints are in metres from the car")
    return waypoints


class Directions:
    """What the route asks for next. Positions are measured from the route's first point, as in `Pilot`."""

    WINDOW = 20  # points, so that a route that crosses itself is taken in order
    NOTICE = 20.0  # the model is told of a manoeuvre this many metres before it
    MOST_APART, NEAREST = 50.0, 7.5  # metres between target points, as the Leaderboard thins them; and to the next

    def __init__(self, world_plan: Sequence[Any]) -> None:
        places = np.array([complex(transform.location.x, transform.location.y) for transform, _ in world_plan])
        self._places = places - places[0]
        self._metres = np.cumsum(np.abs(np.diff(places, prepend=places[0])))
        self._options: list[str] = [option.name for _, option in world_plan]
        self._index, self._targets = 0, [0]
        for index in range(1, len(places)):
            is_far = self._metres[index] - self._metres[self._targets[-1]] > self.MOST_APART
            if is_far or self._options[index] != self._options[index - 1] or index == len(places) - 1:
                self._targets.append(index)

    def at(self, place: complex) -> tuple[str, complex]:
        """The command, and the target point."""
        self._index += int(np.abs(self._places[self._index : self._index + self.WINDOW] - place).argmin())
        here = self._metres[self._index]
        coming = self._options[self._index : int(np.searchsorted(self._metres, here + self.NOTICE))]
        while len(self._targets) > 1 and self._metres[self._targets[0]] < here + self.NEAREST:
            del self._targets[0]
        command = next((MANOEUVRES[name] for name in coming if name in MANOEUVRES), FOLLOW)
        return command, complex(self._places[self._targets[0]])
