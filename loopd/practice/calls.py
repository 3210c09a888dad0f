"""The calls that the simulator answers.

Each public method answers the RPC call of the same name. A method that returns None has no result, and the protocol
wraps its reply differently.
"""

import os
from collections.abc import Callable
from pathlib import Path

from loopd.practice import protocol
from loopd.practice.actors import GREEN, MASS, MAX_STEER, RED, YELLOW, Actor, Mover, Vehicle, Walker
from loopd.practice.geometry import ZERO, Pose, standing
from loopd.practice.protocol import CallError, Settings, Tag, VehicleControl, Wire, read_pose, read_vector
from loopd.practice.signals import TrafficLight
from loopd.practice.simulator import PracticeSimulator
from loopd.practice.world import World

# Calls that evaluators make, but that have no effect here: doors, street lamps, debug drawing and the like.
IGNORED = frozenset(
    {
        "close_vehicle_door",
        "draw_debug_shape",
        "open_vehicle_door",
        "set_actor_autopilot",  # the Traffic Manager drives from inside the client
        "set_actor_enable_gravity",
        "set_actor_target_angular_velocity",
        "stop_recorder",
        "update_day_night_cycle",
        "update_lights_state",
    }
)


class Calls:
    """The calls of one client."""

    def __init__(self, simulator: PracticeSimulator) -> None:
        self._simulator = simulator

    @property
    def _world(self) -> World:
        return self._simulator.world

    def version(self) -> str:
        return self._simulator.faults.value("version") or self._simulator.dialect.version

    def get_episode_info(self) -> Wire:
        return self._simulator.episode, [protocol.token(protocol.EPISODE_STREAM, self._simulator.stream_port)]

    def get_sensor_token(self, stream: int) -> Wire:
        self._simulator.streams.expect(stream)
        return [protocol.token(stream, self._simulator.stream_port)]

    def get_episode_settings(self) -> Settings:
        return self._simulator.settings

    def set_episode_settings(self, settings: Wire) -> int:
        self._simulator.settings = Settings(*settings)
        return self._simulator.frame

    def tick_cue(self) -> int:
        return self._simulator.step()

    def load_new_episode(self, name: str, reset_settings: bool = False, layers: int = 0) -> None:
        """The 0.9.10 client sends only the name and does not tick, so its load times out in a synchronous world."""
        self._simulator.load(name.rpartition("/")[2] or self._world.name)
        if reset_settings:
            self._simulator.settings = Settings()

    def start_recorder(self, name: str, additional_data: bool = False, *_: Wire) -> str:
        """Create an empty file where CARLA would write the recording. An existing file is never replaced."""
        if os.path.isabs(name) and name.endswith((".log", ".rec")):
            try:
                Path(name).touch(exist_ok=False)
            except OSError:
                return ""
        return name

    def get_available_maps(self) -> list[str]:
        return [f"/Game/Carla/Maps/{name}" for name in self._simulator.towns.names]

    def get_map_info(self) -> Wire:
        spawn_points = [protocol.write_pose(pose) for pose in self._world.town.spawn_points]
        if not self._simulator.dialect.large_maps:
            return self._world.name, self.get_map_data(), spawn_points
        folder = "" if self._simulator.faults.holds("bare-map-names") else "Carla/Maps/"
        return folder + self._world.name, spawn_points

    def get_map_data(self) -> str:
        return self._world.town.opendrive

    def get_required_files(self, folder: str) -> list[str]:
        """The file names differ from CARLA's, because a client may keep the files of both simulators in one cache."""
        if folder == "TM":
            self._simulator.faults.while_reading_the_map()
        is_listed = self._simulator.faults.lists_files() and folder in ("", "TM")
        return [f"Practice/TM/{self._world.name}-{self._world.town.digest}.bin"] if is_listed else []

    def request_file(self, name: str) -> bytes:
        return self._simulator.faults.as_sent(self._world.town.cooked)

    def query_lights_state(self, client: str) -> Wire:
        return []

    def project_point(self, location: Wire, direction: Wire, reach: float) -> Wire:
        """Where a ray meets the ground."""
        start, (x, y, z) = Pose(*read_vector(location)), read_vector(direction)
        drop = self._world.town.ground(start) - start.z
        if not z or not 0 <= drop / z * (x * x + y * y + z * z) ** 0.5 <= reach:
            return False, (ZERO, 0)
        return True, ((start.x + x * drop / z, start.y + y * drop / z, start.z + drop), Tag.ROAD)

    def is_weather_enabled(self) -> bool:
        return not self._simulator.dialect.ue5

    def get_weather_parameters(self) -> Wire:
        return self._simulator.weather

    def set_weather_parameters(self, weather: Wire) -> None:
        if self.is_weather_enabled():
            self._simulator.weather = weather

    def is_traffic_manager_running(self, port: int) -> bool:
        return port in self._simulator.traffic_managers

    def get_traffic_manager_running(self, port: int) -> Wire:
        """Always return the loopback address, although a Traffic Manager registers the host's own address."""
        return ("127.0.0.1", port) if self.is_traffic_manager_running(port) else ("", 0)

    def add_traffic_manager_running(self, address: Wire) -> bool:
        is_new = not self.is_traffic_manager_running(address[1])
        self._simulator.traffic_managers.add(address[1])
        return is_new

    def destroy_traffic_manager(self, port: int) -> None:
        self._simulator.traffic_managers.discard(port)

    def get_actor_definitions(self) -> Wire:
        return [blueprint.definition(self._simulator.dialect) for blueprint in self._simulator.library.values()]

    def get_spectator(self) -> Wire:
        return self._world.spectator.record()

    def get_actors_by_id(self, numbers: list[int]) -> Wire:
        return [self._world.actors[number].record() for number in numbers if number in self._world.actors]

    def get_actor_bounding_box(self, number: int) -> Wire:
        """Never fails: the Traffic Manager's thread calls this, and an error there would abort the client."""
        actor = self._world.actors.get(number, self._world.spectator)
        return protocol.write_box(standing(ZERO) if actor.is_dormant else actor.bounding_box)

    def spawn_actor(self, description: Wire, transform: Wire) -> Wire:
        return self._spawn(description, transform).record()

    def spawn_actor_with_parent(self, description: Wire, transform: Wire, parent: int, *attachment: Wire) -> Wire:
        return self._spawn(description, transform, parent).record()

    def _spawn(self, description: Wire, transform: Wire, parent: int = 0) -> Actor:
        carrier = self._world.find(parent, Actor) if parent else None
        return self._simulator.spawn(description, read_pose(transform), carrier)

    def destroy_actor(self, number: int) -> bool:
        self._simulator.destroy(self._world.find(number, Actor))
        return True

    def set_actor_transform(self, number: int, transform: Wire) -> None:
        actor = self._world.find(number, Actor)
        actor.pose = actor.mount = read_pose(transform)

    def set_actor_location(self, number: int, location: Wire) -> None:
        actor = self._world.find(number, Actor)
        self.set_actor_transform(number, (location, (actor.mount if actor.parent else actor.pose)[3:]))

    def set_actor_target_velocity(self, number: int, velocity: Wire) -> None:
        self._world.find(number, Actor).set_velocity(read_vector(velocity))

    def set_actor_simulate_physics(self, number: int, enabled: bool) -> None:
        """Ignores a destroyed actor: the Traffic Manager's thread calls this, and an error would abort the client."""
        actor = self._world.actors.get(number)
        if isinstance(actor, Mover) and actor.has_physics != enabled:
            actor.has_physics = enabled
            actor.halt()

    def enable_actor_constant_velocity(self, number: int, velocity: Wire) -> None:
        self._world.find(number, Vehicle).constant_speed = read_vector(velocity)[0]

    def disable_actor_constant_velocity(self, number: int) -> None:
        self._world.find(number, Vehicle).constant_speed = None

    def apply_control_to_vehicle(self, number: int, control: Wire) -> None:
        self._simulator.faults.deliver(self._world.find(number, Vehicle), VehicleControl(*control))

    def _control_in_batch(self, number: int, control: Wire) -> None:
        """A control in a batch is never delayed, because the Traffic Manager waits for the reply to its batch."""
        self._world.find(number, Vehicle).command = VehicleControl(*control)

    def apply_control_to_walker(self, number: int, control: Wire) -> None:
        walker = self._world.find(number, Walker)
        walker.direction, walker.pace = read_vector(control[0]), read_vector((control[1], 0, 0))[0]

    def get_physics_control(self, number: int) -> Wire:
        """Plausible values, up to the fields that agents read. The client leaves the rest at their defaults."""
        self._world.find(number, Vehicle)
        torque = [(0.0, 400.0), (5000.0, 400.0)]
        if self._simulator.dialect.ue5:
            engine = torque, 400.0, 5000.0, 1.0, 1.0, 1.0, 600.0
            return *engine, 0, 0.5, True, 0.5, 4.0, [2.85], [2.86], 4500.0, 2000.0, 0.9, MASS
        engine = torque, 5000.0, 1.0, 0.15, 2.0, 0.35, True
        wheels = [(3.5, 0.25, steer, 35.0) for steer in (MAX_STEER, MAX_STEER, 0.0, 0.0)]
        return *engine, 0.5, 10.0, 4.0, [], MASS, 0.3, ZERO, [(0.0, 1.0), (120.0, 1.0)], wheels

    def get_vehicle_light_state(self, number: int) -> Wire:
        return [self._world.find(number, Vehicle).lamps]

    def get_vehicle_light_states(self) -> Wire:
        return [(vehicle.id, vehicle.lamps) for vehicle in self._world.all(Vehicle)]

    def set_vehicle_light_state(self, number: int, state: Wire) -> None:
        self._world.find(number, Vehicle).lamps = state[0]

    def get_group_traffic_lights(self, number: int) -> list[int]:
        return [light.id for light in self._world.find(number, TrafficLight).cycle.lights]

    def set_traffic_light_state(self, number: int, colour: int) -> None:
        self._world.find(number, TrafficLight).colour = colour

    def set_traffic_light_green_time(self, number: int, seconds: float) -> None:
        self._world.find(number, TrafficLight).seconds[GREEN] = seconds

    def set_traffic_light_yellow_time(self, number: int, seconds: float) -> None:
        self._world.find(number, TrafficLight).seconds[YELLOW] = seconds

    def set_traffic_light_red_time(self, number: int, seconds: float) -> None:
        self._world.find(number, TrafficLight).seconds[RED] = seconds

    def freeze_all_traffic_lights(self, frozen: bool) -> None:
        for cycle in self._world.signals.cycles:
            cycle.is_frozen = frozen

    def reset_traffic_light_group(self, number: int) -> None:
        self._world.find(number, TrafficLight).cycle.restart()

    def reset_all_traffic_lights(self) -> None:
        for cycle in self._world.signals.cycles:
            cycle.restart()

    def apply_batch(self, commands: Wire, do_tick: bool) -> Wire:
        replies: list[Wire] = []
        for command in commands:
            try:
                replies.append([[1, self._run(command)]])
            except CallError as error:
                replies.append([[0, [str(error)]]])
        if do_tick:
            self._simulator.tick()
        return replies

    def _run(self, command: Wire, spawned: int = 0) -> int:
        """Run one command of a batch, and return the id of its actor. Id 0 means the actor that was just spawned."""
        ((index, arguments),) = command
        index = self._simulator.dialect.command_meant(index)
        if index == 0:
            description, transform, (_, *parent), *_, follow_ups = arguments
            actor = self._spawn(description, transform, *parent)
            for follow_up in follow_ups:
                self._run(follow_up, actor.id)
            return actor.id
        if index not in _COMMANDS:
            raise CallError(f"the practice simulator has no batch command {index}")
        number: int = arguments[0] or spawned
        _COMMANDS[index](self, number, *arguments[1:])
        return number

    def _ignore(self, number: int, *arguments: Wire) -> None:
        self._world.find(number, Actor)


_COMMANDS: dict[int, Callable[..., object]] = {
    1: Calls.destroy_actor,
    2: Calls._control_in_batch,
    4: Calls.apply_control_to_walker,
    6: Calls.set_actor_transform,
    8: Calls.set_actor_target_velocity,
    9: Calls._ignore,  # angular velocity
    14: Calls.set_actor_simulate_physics,
    15: Calls._ignore,  # gravity
    16: Calls._ignore,  # autopilot
    18: lambda calls, number, lamps: calls.set_vehicle_light_state(number, [lamps]),
    19: Calls.set_actor_location,
    21: Calls.set_traffic_light_state,
}
