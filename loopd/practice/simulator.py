"""The state of a server: the current world, its settings, and the tick that steps it and streams the result."""

import itertools
import secrets
import time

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
from loopd.practice.town import BUILT_IN, Towns
from loopd.practice.world import World

FREE_RUNNING_STEP = 0.05  # seconds, of both clocks, between the ticks that an asynchronous server makes by itself
OTHER_TOWNS_IDS, IDS_PER_TOWN = 1_000_000, 10_000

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


class Simulator:
    def __init__(self, dialect: Dialect, towns: Towns, faults: Faults, stream_port: int) -> None:
        self.dialect = dialect
        self.towns = towns
        self.faults = faults
        self.stream_port = stream_port
        self.streams = Streams(self._first_message)
        self.library = blueprints.library(dialect)
        self.settings = Settings()
        self.traffic_managers: set[int] = set()
        self.frame = 1
        self._stream_ids = itertools.count(EPISODE_STREAM + 1)
        self._begin(BUILT_IN)
        self._first_spawned_id = max(self.world.actors) + 1
        self._ids = itertools.count(self._first_spawned_id)

    def load(self, name: str, reuse_ids: bool) -> None:
        self.faults.before_load(name)
        self._begin(name)
        if reuse_ids:
            self._ids = itertools.count(self._first_spawned_id)

    def _begin(self, name: str) -> None:
        """Start an episode. Clients cache actors by id, so each town's spectator and signals get distinct ids."""
        town = self.towns.load(name)
        first_id = 1 if name == BUILT_IN else OTHER_TOWNS_IDS + IDS_PER_TOWN * self.towns.names.index(name)
        self.world = World(name, town, first_id)
        self.episode = secrets.randbits(63)
        self.weather: Wire = [0.0] * 14
        self._map_changed = True

    def was_spawned(self, number: int) -> bool:
        return self._first_spawned_id <= number < OTHER_TOWNS_IDS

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
        number = next(self._ids)
        if blueprint.id not in _SENSORS:
            return _BODIES.get(blueprint.id.partition(".")[0], Actor)(number, description, pose, blueprint.extent)
        sensor = _SENSORS[blueprint.id](number, description, pose, self.dialect)
        sensor.stream = next(self._stream_ids)
        sensor.token = protocol.token(sensor.stream, self.stream_port)
        return sensor

    def destroy(self, actor: Actor) -> None:
        del self.world.actors[actor.id]
        if isinstance(actor, Sensor):
            self.streams.forget(actor.stream)

    def tick(self) -> int:
        world = self.world
        self.faults.before_tick(self)
        for vehicle in world.all(Vehicle):
            vehicle.applied, vehicle.reported = self.faults.controls(vehicle)
        is_fixed, *seconds = self.settings.fixed_delta
        world.step(seconds[0] if is_fixed and seconds[0] > 0 else FREE_RUNNING_STEP)
        self.frame += 1
        # Sensors go first, so that a collision is on its way before the client's tick returns.
        for sensor in world.all(Sensor):
            if self.streams.has_subscriber(sensor.stream) and sensor.is_due(world.elapsed):
                for payload in sensor.measure(world):
                    message = protocol.message(sensor.message_type, self.frame, world.elapsed, sensor.pose, *payload)
                    self.streams.publish(sensor.stream, message)
        self.streams.publish(EPISODE_STREAM, self._episode_state())
        self._map_changed = False
        return self.frame

    def _episode_state(self) -> bytes:
        world = self.world
        header = protocol.EPISODE_HEADER.pack(self.episode, time.monotonic(), world.delta, self._map_changed)
        states = [actor.state() for actor in world.actors.values()]
        return protocol.message(self.dialect.episode_state_type, self.frame, world.elapsed, Pose(), header, *states)

    def _first_message(self, stream: int) -> bytes:
        """The first message of a stream. A new client of a synchronous world needs the latest state to see actors."""
        return self._episode_state() if stream == EPISODE_STREAM else b""
