"""The state of a server: the current world, its settings, and the tick that steps it and streams the result."""

import contextlib
import itertools
import math
import secrets
import time
from collections.abc import Iterator, Sequence

from loopd.practice import blueprints, protocol
from loopd.practice.actors import Actor, Vehicle, Walker
from loopd.practice.camera import Camera, DepthCamera, InstanceCamera, SemanticCamera
from loopd.practice.dialects import Dialect
from loopd.practice.faults import Faults
from loopd.practice.geometry import Pose
from loopd.practice.protocol import EPISODE_STREAM, CallError, Settings, Wire
from loopd.practice.ranging import Lidar, Radar, SemanticLidar
from loopd.practice.sensors import Collision, Gnss, Imu, Sensor
from loopd.practice.streams import Streams
from loopd.practice.town import BUILT_IN, Town, Towns
from loopd.practice.world import World

FREE_RUNNING_STEP = 0.05  # seconds (game and wall) between the ticks that an asynchronous server makes by itself

_SENSORS: dict[str, type[Sensor]] = {
    "sensor.camera.rgb": Camera,
    "sensor.camera.depth": DepthCamera,
    "sensor.camera.semantic_segmentation": SemanticCamera,
    "sensor.camera.instance_segmentation": InstanceCamera,
    "sensor.lidar.ray_cast": Lidar,
    "sensor.lidar.ray_cast_semantic": SemanticLidar,
    "sensor.other.radar": Radar,
    "sensor.other.gnss": Gnss,
    "sensor.other.imu": Imu,
    "sensor.other.collision": Collision,
}
_BODIES: dict[str, type[Actor]] = {"vehicle": Vehicle, "walker": Walker}


class PracticeSimulator:
    def __init__(self, dialect: Dialect, towns: Towns, faults: Faults, stream_port: int) -> None:
        self.dialect = dialect
        self.towns = towns
        self.faults = faults
        self.stream_port = stream_port
        self.streams = Streams()
        self.library = blueprints.library(dialect)
        self.settings = Settings()
        self.traffic_managers: set[int] = set()
        self.frame = 1
        self.resumes_at = 0.0
        self._stream_ids = itertools.count(EPISODE_STREAM + 1)
        self._actor_ids = itertools.count(1)  # never reused, also after a load
        self._next_town: tuple[str, Town] | None = None
        self._unsent_state: bytes | None = None
        self._begin(BUILT_IN, towns.load(BUILT_IN))

    def load(self, name: str) -> None:
        """The town is loaded after the next frame, which is the old episode's last."""
        self._next_town = name, self.towns.load(name)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keep an asynchronous world from making a frame during this block, and for one step after it."""
        self.resumes_at = math.inf
        try:
            yield
        finally:
            self.resumes_at = time.monotonic() + FREE_RUNNING_STEP

    def _begin(self, name: str, town: Town) -> None:
        self.world = World(name, town, self._actor_ids)
        self.episode = secrets.randbits(63)
        self.weather: Wire = [0.0] * 14
        self._map_changed = True

    def spawn(self, description: Wire, pose: Pose, parent: Actor | None = None) -> Actor:
        actor = self._build(description, parent.pose.carry(pose) if parent else pose)
        actor.parent, actor.mount = parent, pose
        self.world.add(actor)
        if isinstance(actor, Vehicle) and actor.attributes.get("role_name") == "hero":
            # Restart the lights, so that a route sees the same colours however long the server has run.
            for cycle in self.world.signals.cycles:
                if not cycle.is_frozen:
                    cycle.restart()
            self.faults.after_hero_spawn(actor)
        return actor

    def _build(self, description: Wire, pose: Pose) -> Actor:
        blueprint = self.library.get(description[1])
        if blueprint is None:
            raise CallError(f"Spawn failed because there is no blueprint {description[1]!r}")
        number = next(self._actor_ids)
        if blueprint.id not in _SENSORS:
            return _BODIES.get(blueprint.id.partition(".")[0], Actor)(number, description, pose, blueprint.extent)
        sensor = _SENSORS[blueprint.id](number, description, pose, self.dialect)
        sensor.stream = next(self._stream_ids)
        sensor.token = protocol.token(sensor.stream, self.stream_port)
        if not self.dialect.asks_for_streams:
            self.streams.expect(sensor.stream)
        return sensor

    def destroy(self, actor: Actor) -> None:
        del self.world.actors[actor.id]
        if isinstance(actor, Sensor):
            self.streams.forget(actor.stream)

    def step(self) -> int:
        """Make the next frame, and return its number. As in CARLA, collisions are sent as they happen."""
        self.send_frame()  # another client's tick may not have been answered yet
        world = self.world
        self.faults.before_tick(self)
        for vehicle in world.all(Vehicle):
            vehicle.applied, vehicle.reported = self.faults.controls(vehicle)
            vehicle.steering_power = self.dialect.steering_power
        is_fixed, *seconds = self.settings.fixed_delta
        world.step(seconds[0] if is_fixed and seconds[0] > 0 else FREE_RUNNING_STEP)
        self.frame += 1
        self.faults.after_tick(world, self.settings.spectator_as_ego)
        self._send_measurements(world.all(Collision))
        self._unsent_state, self._map_changed = self._episode_state(), False
        return self.frame

    def send_frame(self) -> None:
        """Send what `step` made, in CARLA's order: the snapshot, and then the sensors' data."""
        if self._unsent_state is None:
            return
        self.streams.publish(EPISODE_STREAM, self._unsent_state)
        self._unsent_state = None
        self._send_measurements([sensor for sensor in self.world.all(Sensor) if not isinstance(sensor, Collision)])
        if self._next_town:
            (name, town), self._next_town = self._next_town, None
            self.faults.before_load(name)
            self._begin(name, town)

    def tick(self) -> None:
        self.step()
        self.send_frame()

    def _send_measurements(self, sensors: Sequence[Sensor]) -> None:
        world = self.world
        for sensor in sensors:
            is_silent = sensor.is_dormant or (isinstance(sensor, Camera) and self.faults.holds("no-render"))
            is_due = sensor.is_due(world.delta) or self.faults.holds("no-sensor-tick")
            if is_due and not is_silent and self.streams.has_subscriber(sensor.stream):
                kind = self.dialect.message_number(sensor.message_type)
                for payload in self.faults.measure(sensor, world):
                    message = protocol.message(kind, self.frame, world.elapsed, sensor.pose, *payload)
                    self.streams.publish(sensor.stream, message)

    def _episode_state(self) -> bytes:
        world = self.world
        header = protocol.EPISODE_HEADER.pack(self.episode, time.monotonic(), world.delta, self._map_changed)
        states = [actor.state() for actor in world.actors.values()]
        if not self.dialect.large_maps:  # Older versions send no map origin and no dormant flag.
            header, states = header[:20] + header[32:], [state[:4] + state[5:] for state in states]
        kind = self.dialect.message_number(self.dialect.episode_state_type)
        return protocol.message(kind, self.frame, world.elapsed, Pose(), header, *states)
