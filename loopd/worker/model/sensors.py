"""The official rules for what `sensors()` may ask for."""

from __future__ import annotations

import math
import numbers
from collections import Counter
from typing import Any, NamedTuple

from loopd.worker.model.messages import InvalidSensors

POSITION = ("x", "y", "z")
POSE = (*POSITION, "roll", "pitch", "yaw")
MAX_SIDE_PIXELS = 16384


class SensorType(NamedTuple):
    keys: tuple[str, ...]
    most: int = 1
    most_if_few: int = 1
    """The limit under Leaderboard 1.0, and on the qualifier tracks."""


TYPES = {
    "sensor.camera.rgb": SensorType((*POSE, "width", "height", "fov"), 8, 4),
    "sensor.lidar.ray_cast": SensorType(POSE, 2),
    "sensor.other.radar": SensorType((*POSE, "horizontal_fov", "vertical_fov"), 4, 2),
    "sensor.other.gnss": SensorType(POSITION),
    "sensor.other.imu": SensorType(POSE),
    "sensor.speedometer": SensorType(()),
    "sensor.opendrive_map": SensorType(("reading_frequency",)),
}


def validated(sensors: Any, track: str, few: bool, radius: float) -> list[dict[str, Any]]:
    """The sensors, each with its type, its id and the numbers that an evaluator reads. Other keys are ignored."""
    _require_dicts(sensors)
    specs = [_spec(sensor, radius) for sensor in sensors]
    for name, times in Counter(spec["id"] for spec in specs).items():
        if times > 1:
            raise InvalidSensors(f"sensors() has the id {name!r} {times} times. Give each sensor its own id")
    for kind, times in Counter(spec["type"] for spec in specs).items():
        most = TYPES[kind].most_if_few if few or track.endswith("QUALIFIER") else TYPES[kind].most
        if times > most:
            raise InvalidSensors(f"sensors() has {times} of {kind}, and the limit is {most}")
        if kind == "sensor.opendrive_map" and track.startswith("SENSORS"):
            raise InvalidSensors(f"{kind} is not allowed on the {track} track. Set self.track to MAP in setup()")
    return specs


def for_an_evaluator(sensors: Any) -> list[dict[str, Any]]:
    """Return the sensors with every key that can be sent. The evaluator checks their types, counts and positions."""
    _require_dicts(sensors)
    specs = []
    for sensor in sensors:
        plain = {key: value for key, value in sensor.items() if isinstance(value, (str, numbers.Real))}
        is_usual = sensor.get("type") in list(TYPES) or not {"id", "type"} <= plain.keys()
        specs.append({**plain, **(_spec(sensor, math.inf) if is_usual else {})})
    return specs


def _require_dicts(sensors: Any) -> None:
    if not isinstance(sensors, (list, tuple)) or not all(isinstance(sensor, dict) for sensor in sensors):
        raise InvalidSensors(f"sensors() must return a list of dicts, not {sensors!r:.80}")


def _spec(sensor: dict[str, Any], radius: float) -> dict[str, Any]:
    name, kind = sensor.get("id"), sensor.get("type")
    if not isinstance(name, str):
        raise InvalidSensors(f"each sensor needs an 'id' that is text: {sensor!r:.120}")
    if not isinstance(kind, str) or kind not in TYPES:
        raise InvalidSensors(f"sensor {name!r} has the type {kind!r:.60}. Use one of {', '.join(TYPES)}")
    if "fov" in sensor:  # Leaderboard 1.0 has a single `fov` for both angles of a radar
        sensor = {"horizontal_fov": sensor["fov"], "vertical_fov": sensor["fov"], **sensor}
    spec: dict[str, Any] = {"type": kind, "id": name, **{key: _number(sensor, key) for key in TYPES[kind].keys}}
    distance = math.sqrt(sum(spec.get(key, 0) ** 2 for key in POSITION))
    if distance > radius:
        raise InvalidSensors(
            f"sensor {name!r} is {distance:.3g} m from the car's origin, and the limit is {radius:g} m"
        )
    return spec


def _number(sensor: dict[str, Any], key: str) -> float:
    value = sensor.get(key)
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        found = f"not {value!r:.40}" if key in sensor else "which is missing"
        raise InvalidSensors(f"sensor {sensor['id']!r} needs a number for {key!r}, {found}")
    number = float(value)
    if key in ("width", "height") and not 1 <= number <= MAX_SIDE_PIXELS:
        raise InvalidSensors(f"sensor {sensor['id']!r} has {key} {number:g}. Use 1 to {MAX_SIDE_PIXELS} pixels")
    if key == "reading_frequency" and number <= 0:
        raise InvalidSensors(f"sensor {sensor['id']!r} needs a reading_frequency above 0")
    return int(number) if key in ("width", "height") or isinstance(value, numbers.Integral) else number
