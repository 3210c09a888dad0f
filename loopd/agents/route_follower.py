"""A rule-based driver that knows only its sensors and its plan. It needs no base class.

Its config is empty, or JSON: `{"speed": 8, "radar": true, "camera": true}`. Without the radar it is blind to other
vehicles, and without the camera to lights and stop signs. It can read those only in the practice simulator's images.

To build on it, override `target_speed` (and `sensors`, to add to them), or `run_step`. Positions are complex numbers:
metres east, plus i times metres south, as CARLA's x and y.
"""

from __future__ import annotations

import cmath
import json
import math
from typing import Any, Sequence

import carla
import numpy as np

OPTIONS = {"speed": 8.0, "radar": True, "camera": True}

EARTH_RADIUS = 6378137.0
WHEELBASE, FULL_LOCK = 2.9, math.radians(60)
REAR_AXLE, BUMPER = -1.4, 2.45  # metres ahead of the car's origin
BRAKING, CORNERING = 3.0, 3.0  # m/s²

_LEVEL = {"y": 0.0, "roll": 0.0, "pitch": 0.0, "yaw": 0.0}
GNSS = {"type": "sensor.other.gnss", "id": "gps", "x": REAR_AXLE, "y": 0.0, "z": 0.0}
IMU = {"type": "sensor.other.imu", "id": "imu", "x": 0.0, "z": 0.0, **_LEVEL}
SPEEDOMETER = {"type": "sensor.speedometer", "id": "speed", "reading_frequency": 20}
RADAR: dict[str, Any] = {"type": "sensor.other.radar", "id": "radar", "x": BUMPER, "z": 0.7, **_LEVEL}
RADAR.update(horizontal_fov=100, vertical_fov=1)
CAMERA: dict[str, Any] = {"type": "sensor.camera.rgb", "id": "camera", "x": 1.0, "z": 1.5, **_LEVEL}
CAMERA.update(width=320, height=160, fov=120)


def get_entry_point() -> str:
    return "RouteFollower"


class RouteFollower:
    def __init__(self, *_: object) -> None:
        self.options: dict[str, Any] = dict(OPTIONS)
        self._signals = Signals()

    def setup(self, config: str) -> None:
        text = config.strip()
        if text.startswith("{"):
            self.options.update(json.JSONDecoder().raw_decode(text)[0])  # Bench2Drive appends "+name"
        if type(self) is RouteFollower:  # a subclass can have a config of its own
            _check(text, self.options)

    def sensors(self) -> list[dict[str, Any]]:
        return [GNSS, IMU, SPEEDOMETER, *(sensor for sensor in (RADAR, CAMERA) if self.options[sensor["id"]])]

    def set_global_plan(self, gps_plan: Sequence[Any], world_plan: Sequence[Any]) -> None:
        self.pilot = Pilot(gps_plan, world_plan)

    def run_step(self, input_data: dict[str, Any], timestamp: float) -> carla.VehicleControl:
        self.pilot.locate(input_data["gps"][1], input_data["imu"][1][6], input_data["speed"][1]["speed"], timestamp)
        return self.pilot.control(self.target_speed(input_data, timestamp))

    def target_speed(self, input_data: dict[str, Any], timestamp: float) -> float:
        """In metres per second. The pilot slows for bends by itself."""
        room = math.inf
        if self.options["radar"]:
            room = room_before_obstacle(self.pilot, input_data["radar"][1])
        if self.options["camera"]:
            room = min(room, self._signals.room(self.pilot, input_data["camera"][1], timestamp))
        return min(float(self.options["speed"]), math.sqrt(2 * BRAKING * max(room, 0)))

    def destroy(self) -> None:
        pass


def _check(config: str, options: dict[str, Any]) -> None:
    example = f"Write JSON, like {json.dumps(OPTIONS)}"
    if config[:1] not in "{+":
        raise ValueError(f"the route follower cannot read the config {config!r:.80}. {example}")
    for name, value in options.items():
        if name not in OPTIONS:
            raise ValueError(f"the route follower has no option {name!r:.80}. {example}")
        if not (type(value) in (int, float) and 0 <= value < 100 if name == "speed" else type(value) is bool):
            raise ValueError(f"the route follower's {name} cannot be {json.dumps(value):.80}. {example}")


class Pilot:
    """Keeps the car on the plan, at the speed that it is given. It steers the rear axle, which never slips sideways."""

    SPACING = 0.5  # metres between the path's points
    HORIZON = 60  # points

    def __init__(self, gps_plan: Sequence[Any], world_plan: Sequence[Any]) -> None:
        self._home = gps_plan[0][0]["lat"], gps_plan[0][0]["lon"]
        places = [self._place(fix["lat"], fix["lon"]) for fix, _ in gps_plan]
        headings = [cmath.rect(1, math.radians(transform.rotation.yaw)) for transform, _ in world_plan]
        self._path = _even_path(places, headings, self.SPACING)
        self._bend_speeds = _bend_speeds(self._path, self.SPACING)
        self._index = self._fixes = 0
        self._time = 0.0
        self.place, self.heading, self.speed = places[0], headings[0], 0.0

    def locate(self, fix: Sequence[float], compass: float, speed: float, timestamp: float) -> None:
        """Dead reckoning, pulled gently towards the GNSS, whose noise is half a metre."""
        heading = cmath.rect(1, compass - math.pi / 2) if math.isfinite(compass) else self.heading
        self.place += (self.heading + heading) / 2 * speed * (timestamp - self._time)
        self._fixes += 1
        self.place += (self._place(fix[0], fix[1]) - self.place) * max(1 / self._fixes, 0.03)
        self.heading, self._time = heading, timestamp
        self.speed = float(speed)  # Before numpy 1.19, round() of a numpy float is a float, which is no index.
        self._index += int(np.abs(self._path[self._index : self._index + 20] - self.place).argmin())

    def control(self, target_speed: float) -> carla.VehicleControl:
        target = min(target_speed, float(self._bend_speeds[self._index]))
        if target < 0.3:
            return carla.VehicleControl(steer=self.steer(), brake=1.0)
        push = 0.5 * (target - self.speed) + 0.04 * target
        return carla.VehicleControl(_clip(push, 0, 0.85), self.steer(), _clip(-push, 0, 1))

    def steer(self) -> float:
        """Pure pursuit of a point a few metres ahead."""
        path = self.path_ahead()
        aim = complex(path[min(round((3 + 0.35 * abs(self.speed)) / self.SPACING), len(path) - 1)])
        return _clip(math.atan2(2 * WHEELBASE * aim.imag, abs(aim) ** 2) / FULL_LOCK, -1, 1)

    def path_ahead(self) -> Any:
        """The next points of the path, as metres ahead of the rear axle plus i times metres to its right."""
        return (self._path[self._index : self._index + self.HORIZON] - self.place) / self.heading

    def _place(self, latitude: float, longitude: float) -> complex:
        east = math.radians(longitude - self._home[1]) * math.cos(math.radians(self._home[0]))
        return EARTH_RADIUS * complex(east, math.radians(self._home[0] - latitude))


def _even_path(places: list[complex], headings: list[complex], spacing: float) -> Any:
    """The plan with its repeats and backward steps left out, extended a little at each end, and evenly spaced."""
    kept = [places[0] - 3 * headings[0]]
    for place, heading in zip([*places, places[-1] + 10 * headings[-1]], [*headings, headings[-1]]):
        if ((place - kept[-1]) / heading).real > 0.3:
            kept.append(place)
    metres = np.cumsum(np.abs(np.diff(kept, prepend=kept[0])))
    return np.interp(np.arange(0, metres[-1], spacing), metres, kept)


def _bend_speeds(path: Any, spacing: float) -> Any:
    """At each point, the speed from which the car can still slow for every bend to come."""
    span = 8
    chords = path[span:] - path[:-span]
    curvature = np.pad(np.abs(np.angle(chords[span:] / chords[:-span])) / (span * spacing), span, "edge")
    spent = 2 * BRAKING * spacing * np.arange(len(path))
    squares = CORNERING / np.maximum(curvature, 1e-4) + spent
    return np.sqrt(np.minimum.accumulate(squares[::-1])[::-1] - spent)


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def room_before_obstacle(pilot: Pilot, detections: Any) -> float:
    """Metres that the car may still drive before it is too close to something on its path."""
    half_width, gap = 1.35, 3.0
    depth, altitude, azimuth = detections[:, :3].T
    hits = (RADAR["x"] - REAR_AXLE + depth * np.exp(1j * azimuth))[RADAR["z"] + depth * np.sin(altitude) > 0.3]
    blocked = np.flatnonzero((np.abs(pilot.path_ahead()[:, None] - hits) < half_width).any(axis=1))
    return float(blocked[0] * pilot.SPACING + half_width - (BUMPER - REAR_AXLE) - gap) if len(blocked) else math.inf


class Signals:
    """Obeys lights and stop signs that are plain patches of colour, on poles of a known height at the right kerb."""

    TOP = 3.4  # metres above the road
    FOCAL = CAMERA["width"] / 2 / math.tan(math.radians(CAMERA["fov"] / 2))
    MOST_COLOURS = 64  # The practice simulator paints with fewer, and a real image has hundreds.
    SECONDS_OF_YELLOW = 1.3
    SECONDS_PAST_SIGN = 8

    def __init__(self) -> None:
        self._stopped_at = -math.inf

    def room(self, pilot: Pilot, image: Any, now: float) -> float:
        """Metres that the car may still drive before it must stop."""
        colour, pole = self._nearest(image)
        if colour in (None, "green"):
            return math.inf
        path = pilot.path_ahead()
        beside = int(np.abs(path - pole).argmin())
        if beside == len(path) - 1:
            return math.inf
        to_the_right = ((pole - path[beside]) / (path[beside + 1] - path[beside])).imag * pilot.SPACING
        to_line = beside * pilot.SPACING + REAR_AXLE
        if not -2 < to_the_right < 12:
            return math.inf
        if colour == "stop":
            if to_line < 6 and pilot.speed < 0.05:
                self._stopped_at = now
            return to_line - 4.5 if now - self._stopped_at > self.SECONDS_PAST_SIGN else math.inf
        if colour == "yellow" and to_line + 3.5 < pilot.speed * self.SECONDS_OF_YELLOW:
            return math.inf  # the tail will be over the line in time
        return to_line - max(5.5, 1.5 + 0.7 * float(to_the_right))  # far enough back to keep the light in the image

    def _nearest(self, image: Any) -> tuple[str | None, complex]:
        """The colour and position of the highest signal in the image. A real CARLA image gives none."""
        sky = image[: CAMERA["height"] // 2 - 4]
        vivid = (sky[..., 0] < 50) & (np.maximum(sky[..., 1], sky[..., 2]) > 120)
        row, column = divmod(int(vivid.argmax()), CAMERA["width"])
        if not vivid[row, column] or _colours(image) > self.MOST_COLOURS:
            return None, 0j
        _, green, red = map(int, sky[row, column, :3])
        colour = "green" if red < green / 2 else "yellow" if green > red / 2 else "stop" if green > red / 8 else "red"
        ahead = (self.TOP - CAMERA["z"]) * self.FOCAL / (CAMERA["height"] / 2 - row - 0.5)
        return colour, complex(
            CAMERA["x"] - REAR_AXLE + ahead, ahead * (column - CAMERA["width"] / 2) / self.FOCAL + 0.4
        )


def _colours(image: Any) -> int:
    """Counted in every third row and column, which is enough and quick."""
    return len(np.unique(image[::3, ::3, :3] @ (1, 2**8, 2**16)))
