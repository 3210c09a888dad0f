"""The agent's sensors: spawned with the official attributes, and read frame by frame."""

from __future__ import annotations

import math
import queue
from collections import deque
from typing import Any, Callable

import carla
import numpy as np

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.lines import STEP
from loopd.worker import report
from loopd.worker.conditions.sparse_cameras import SparseCameras
from loopd.worker.engine import finite_points
from loopd.worker.geo import Correction, Origin, reference_places
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.layout import Layout
from loopd.worker.world import NotSynchronous, existing

CAMERA, LIDAR, RADAR = "sensor.camera.rgb", "sensor.lidar.ray_cast", "sensor.other.radar"
GNSS, IMU, COLLISION = "sensor.other.gnss", "sensor.other.imu", "sensor.other.collision"
SPEEDOMETER, OPENDRIVE = "sensor.speedometer", "sensor.opendrive_map"

WARM_UP_TICKS = 10

OFFICIAL: dict[str, dict[str, float]] = {
    LIDAR: {
        "range": 85,
        "rotation_frequency": 10,
        "channels": 64,
        "upper_fov": 10,
        "lower_fov": -30,
        "points_per_second": 600000,
        "atmosphere_attenuation_rate": 0.004,
        "dropoff_general_rate": 0.45,
        "dropoff_intensity_limit": 0.8,
        "dropoff_zero_intensity": 0.4,
    },
    RADAR: {"points_per_second": 1500, "range": 100},
    GNSS: {
        **{f"noise_{axis}_stddev": 0.000005 for axis in ("lat", "lon", "alt")},
        **{f"noise_{axis}_bias": 0.0 for axis in ("lat", "lon", "alt")},
    },
    IMU: {
        "noise_accel_stddev_x": 0.001,
        "noise_accel_stddev_y": 0.001,
        "noise_accel_stddev_z": 0.015,
        **{f"noise_gyro_stddev_{axis}": 0.001 for axis in "xyz"},
    },
}
_CHOSEN = {  # maps each key of the agent's sensor to the blueprint's attribute
    CAMERA: {"width": "image_size_x", "height": "image_size_y", "fov": "fov"},
    RADAR: {"horizontal_fov": "horizontal_fov", "vertical_fov": "vertical_fov"},
}


def _rows(measurement: Any) -> Any:
    return np.frombuffer(measurement.raw_data, np.float32).reshape(-1, 4)


def _imu(imu: carla.IMUMeasurement) -> Any:
    force, turn = imu.accelerometer, imu.gyroscope
    return np.array([force.x, force.y, force.z, turn.x, turn.y, turn.z, imu.compass])


_DECODERS: dict[str, Callable[[Any], Any]] = {
    CAMERA: lambda image: np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4),
    LIDAR: lambda sweep: finite_points(_rows(sweep)),
    RADAR: lambda detections: _rows(detections)[:, ::-1],
    GNSS: lambda fix: np.array([fix.latitude, fix.longitude, fix.altitude]),
    IMU: _imu,
}


class _Stream:
    def __init__(self, name: str, actor: carla.Sensor, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._decode = _DECODERS[actor.type_id]
        self._arrived: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._latest: Any = None  # owns the memory that the latest array views
        self.actor = actor
        actor.listen(self._arrived.put)

    def read(self, frame: int) -> Any:
        try:
            while self._latest is None or self._latest.frame < frame:
                self._latest = self._arrived.get(timeout=self._timeout)
        except queue.Empty:
            silence = f"the sensor {self._name!r} sent nothing for frame {frame} in {self._timeout:g} s"
            raise RouteEnded(Cause.SIMULATOR_LOST, silence) from None
        if self._latest.frame > frame:
            raise NotSynchronous(f"the sensor {self._name!r} went on to frame {self._latest.frame}, past {frame}")
        return self._decode(self._latest)


class Sensors:
    """Every sensor of an attempt. `contacts` fills with the ego vehicle's collisions."""

    def __init__(self, layout: Layout, opendrive: str, job: RouteJob) -> None:
        self._layout, self._opendrive, self._timeout = layout, opendrive, job.timeouts.simulator
        self._sparse = SparseCameras(job)
        self._specs: list[dict[str, Any]] = []
        self._streams: dict[str, _Stream] = {}
        self._correction: Correction | None = None
        self._attributes: dict[str, dict[str, Any]] = {}
        self._missing: set[str] = set()
        self._actors: list[carla.Sensor] = []
        self.contacts: deque[carla.CollisionEvent] = deque()

    def mount(self, specs: list[dict[str, Any]], lens: dict[str, float]) -> None:
        """Spawn the sensors, and tick until they deliver."""
        self._specs = specs
        self._attach(COLLISION, {}, carla.Transform()).listen(self.contacts.append)
        for spec in specs:
            kind = spec["type"]
            if kind in _DECODERS:
                forced = lens if kind == CAMERA else OFFICIAL[kind]
                chosen = {attribute: spec[key] for key, attribute in _CHOSEN.get(kind, {}).items()}
                actor = self._attach(kind, {**forced, **chosen}, _mounting(spec))
                self._streams[spec["id"]] = _Stream(spec["id"], actor, self._timeout)
                self._sparse.add(spec["id"], actor)
        self._note_attributes()
        if any(spec["type"] == GNSS for spec in specs):
            self._calibrate()
        for _ in range(WARM_UP_TICKS):
            self._layout.world.tick()

    def read(self, frame: int, tick: int, forward_speed: float) -> dict[str, Any]:
        """This frame's data by sensor id. The arrays are valid until the next call."""
        readings: dict[str, Any] = {}
        pictures = self._sparse.pictures(frame)
        for spec in self._specs:
            name, kind = spec["id"], spec["type"]
            if kind == SPEEDOMETER:
                readings[name] = {"speed": forward_speed}
            elif kind == OPENDRIVE:
                if (tick - 1) % math.ceil(1 / (spec["reading_frequency"] * STEP)) == 0:
                    readings[name] = {"opendrive": self._opendrive}
            else:
                data = pictures[name] if name in pictures else self._streams[name].read(frame)
                readings[name] = self._correction.apply(data) if kind == GNSS and self._correction else data
        self._sparse.advance(frame, STEP, readings)
        return readings

    def destroy(self) -> None:
        for sensor in self._actors:
            sensor.stop()
            sensor.destroy()

    def _attach(self, kind: str, attributes: dict[str, Any], mounting: carla.Transform) -> carla.Sensor:
        if not existing(self._layout.library, [kind]):
            raise RouteEnded(Cause.SETUP_FAILED, f"the simulator has no {kind}")
        blueprint = self._layout.library.find(kind)
        for name, value in attributes.items():
            if blueprint.has_attribute(name):
                blueprint.set_attribute(name, str(value))
                self._attributes.setdefault(kind, {}).setdefault(name, value)
            else:
                self._missing.add(f"{kind}: {name}")
        self._actors.append(self._layout.world.spawn_actor(blueprint, mounting, attach_to=self._layout.hero))
        return self._actors[-1]

    def _note_attributes(self) -> None:
        missing = sorted(self._missing)
        lacks = f". The simulator lacks {', '.join(missing)}" if missing else ""
        text = f"Mounted {', '.join(spec['id'] for spec in self._specs) or 'no sensors'}{lacks}"
        report.note("sensors", text, "warning" if missing else "info", attributes=self._attributes, missing=missing)

    def _calibrate(self) -> None:
        """Fit the GNSS correction with the client's projection, which is the same as the simulator's.

        Real sensors are not used, because a large map makes a distant sensor dormant.
        """
        origin, places = Origin.of(self._opendrive), reference_places(self._layout.plan.points)
        read = [self._layout.town.transform_to_geolocation(carla.Location(x, y, 0)) for x, y in places]
        correction = Correction([(fix.latitude, fix.longitude) for fix in read], [origin.gps(x, y) for x, y in places])
        self._correction = correction if correction.needed else None
        fault = "reverses latitude" if correction.reversed else "has another projection"
        finding = f"{fault}, so its readings are corrected to the plan" if correction.needed else "agrees with the plan"
        report.note(
            "gnss", f"The simulator's GNSS {finding}", reversed=correction.reversed, corrected=correction.needed
        )


def _mounting(spec: dict[str, Any]) -> carla.Transform:
    rotation = carla.Rotation(*(spec.get(angle, 0) for angle in ("pitch", "yaw", "roll")))
    return carla.Transform(carla.Location(spec["x"], spec["y"], spec["z"]), rotation)
