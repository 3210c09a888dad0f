"""Answers the daemon's questions about an interpreter and a simulator, since the daemon cannot import carla."""

from __future__ import annotations

import importlib.util
import platform
import socket
import time
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Callable, Iterator, Mapping

from loopd.contract.jobs import ProbeJob
from loopd.contract.results import PICTURE, SO_FAR, Echo, Findings
from loopd.worker import report

try:
    import carla

    from loopd.worker import sight
    from loopd.worker import world as worlds
    from loopd.worker.conditions.sparse_cameras import TRIAL_SECONDS, OutOfStep, SparseCamera
    from loopd.worker.probe import car as cars
except Exception as error:  # a broken wheel raises more than ImportError
    CLIENT_ERROR: str | None = f"{type(error).__name__}: {error}"
else:
    CLIENT_ERROR = None

PRACTICE_MARK = "util.loopd.practice"
POLL_SECONDS = 0.05
ROOM = 10  # metres
SPARSE_PERIOD, SPARSE_TICKS = 3, 13

CALLS: dict[str, Callable[[Any], object]] = {
    "set_weather": lambda world: world.set_weather(world.get_weather()),
    "reset_all_traffic_lights": lambda world: world.reset_all_traffic_lights(),
    "get_lightmanager": lambda world: world.get_lightmanager(),
}
"""Optional calls: runners make them, but a route can be driven without them."""

Found = Iterator[Mapping[str, Any]]
"""The findings, a few fields at a time, so that a failure keeps those that came before it."""


def main(job: ProbeJob) -> None:
    found = Findings(platform.python_version(), numpy=importlib.util.find_spec("numpy") is not None)
    try:
        for more in _ask(job):
            found = replace(found, **more)
            if "server" in more or "trying" in more:
                report.write_json(job.result + SO_FAR, found)
    except Exception as error:
        found = replace(found, error=str(error) or type(error).__name__)
    report.write_json(job.result, found)
    report.exit_now()


def _ask(job: ProbeJob) -> Found:
    if CLIENT_ERROR:
        yield {"client_error": CLIENT_ERROR, "error": job.simulator and f"carla cannot be imported: {CLIENT_ERROR}"}
        return
    version = worlds.idle_client().get_client_version()
    ours = worlds.release(version) or version
    yield {"client": ours}
    if not job.simulator:
        return
    address, timeout, deadline = job.simulator, job.timeouts.simulator, time.monotonic() + job.patience
    while True:
        try:
            # Try a plain connection first, because a carla.Client waits out its whole timeout on a closed port.
            socket.create_connection(address, timeout).close()
            client = worlds.connect(*address, timeout)
            theirs = client.get_server_version()
            compatible = _may_be_one_release(ours, theirs)
            yield {"server": theirs, "compatible": compatible}
            if not compatible:
                return  # get_world() would crash this process
            world = client.get_world()
            # A route process that died may have left the world in synchronous mode, where it needs a tick from us.
            (world.tick if world.get_settings().synchronous_mode else world.wait_for_tick)(timeout)
            break
        except (OSError, RuntimeError) as error:
            if time.monotonic() >= deadline:
                raise RuntimeError("no simulator is ready on {}:{}: {}".format(*address, error)) from error
            time.sleep(POLL_SECONDS)
    yield _inventory(client, world)
    settings = world.get_settings()
    # Afterwards, leave the world with the settings of a new server, whatever an earlier run did to it.
    settings.synchronous_mode = False
    settings.no_rendering_mode = settings.no_rendering_mode and not job.camera
    settings.spectator_as_ego = True
    try:
        worlds.synchronise(world, no_rendering_mode=settings.no_rendering_mode, spectator_as_ego=True)
    except worlds.NotSynchronous as error:
        yield {"echo": Echo(None, str(error))}
    with ExitStack() as undo:
        undo.callback(world.apply_settings, settings)
        lacks: list[str] = []
        yield from _try_calls(world, job.fatal_calls, lacks)
        yield {"weathers": _weather_names() if worlds.has_weather(world, lacks) else []}
        places = _places_awake(world, undo)
        if world.get_settings().synchronous_mode:
            yield from _drive(world, places)
        if job.camera:
            yield from _look(world, places[0] if places else carla.Transform(), job, lacks)


def _may_be_one_release(ours: str, theirs: str) -> bool:
    releases = worlds.release(ours), worlds.release(theirs)
    return None in releases or releases[0] == releases[1]


def _inventory(client: carla.Client, world: carla.World) -> Mapping[str, Any]:
    library = world.get_blueprint_library()
    return {
        "towns": worlds.towns(client),
        "practice": bool(worlds.existing(library, [PRACTICE_MARK])),
        "hero": worlds.hero_in(library),
        "blueprints": sorted(blueprint.id for blueprint in library),
        "pool": worlds.existing(library, worlds.VEHICLES),
    }


def _try_calls(world: carla.World, fatal: list[str], lacks: list[str]) -> Found:
    lacks += fatal
    for name, call in CALLS.items():
        if name not in fatal:
            yield {"trying": name}
            try:
                call(world)
            except (AttributeError, RuntimeError) as error:
                if "time-out" in str(error):
                    raise
                lacks.append(name)
            # Some of these calls have no reply. This one has, so it shows whether the server survived them.
            world.get_settings()
    yield {"trying": None, "lacks": sorted(lacks)}


def _weather_names() -> list[str]:
    return [name for name in dir(carla.WeatherParameters) if not name.startswith("_")]


def _places_awake(world: carla.World, undo: ExitStack) -> list[carla.Transform]:
    """Return the spawn points, nearest to the active area first, and move the spectator to the nearest.

    A large map makes every actor dormant that is far from the ego vehicle or, if there is none, from the spectator. An
    interrupted run can leave an external simulator on such a map, with its ego vehicle.
    """
    if world.get_settings().synchronous_mode:
        world.tick()
    spectator = world.get_spectator()
    centre = next(iter(worlds.vehicles_in_role(world, "hero")), spectator).get_location()
    clear = (place for place in world.get_map().get_spawn_points() if place.location.distance(centre) > ROOM)
    places = sorted(clear, key=lambda place: place.location.distance(centre))
    undo.callback(spectator.set_transform, spectator.get_transform())
    for nearest in places[:1]:
        spectator.set_transform(nearest)
    return places


def _drive(world: carla.World, places: list[carla.Transform]) -> Found:
    car = cars.spawn_car(world, places)
    if car is None:
        yield {"echo": Echo(None, "no vehicle could be spawned to try a control on")}
        return
    yield {"echo": cars.echo(world, car), "steering": cars.steering_power(world, car)}
    car.destroy()


def _look(world: carla.World, place: carla.Transform, job: ProbeJob, lacks: list[str]) -> Found:
    def look() -> str | None:
        picture = sight.take_picture(world, place, job.timeouts.simulator, set_noon="set_weather" not in lacks)
        with open(job.result + PICTURE, "wb") as file:
            file.write(picture)
        return sight.blindness(picture)

    try:
        blindness = look()
    except sight.NoPicture as error:
        raise RuntimeError(
            f"it answers, but {error}. Check its GPU and Vulkan driver, and remove -nullrhi. "
            "If no agent needs a camera, set simulator.renders = false"
        ) from None
    if blindness and world.get_blueprint_library().find("sensor.camera.rgb").has_attribute(sight.PROFILE):
        sight.give_cameras_the_maps_profile()
        blindness = look()
        yield {"camera_profile": not blindness}
    yield {"blindness": blindness}
    if world.get_settings().synchronous_mode:
        yield {"skips_frames": _skips_frames(world, place)}


def _skips_frames(world: carla.World, place: carla.Transform) -> bool:
    """Cameras ignore `sensor_tick` in CARLA 0.9.10 and 0.9.11."""
    blueprint = world.get_blueprint_library().find("sensor.camera.rgb")
    for side in ("image_size_x", "image_size_y"):
        blueprint.set_attribute(side, "64")
    camera = SparseCamera(world, blueprint, SPARSE_PERIOD, place)
    try:
        for _ in range(SPARSE_TICKS):
            frame = world.tick()
            if frame >= camera.first_frame + SPARSE_PERIOD:
                camera.latest_picture(frame, TRIAL_SECONDS)
    except OutOfStep:
        return False
    finally:
        camera.destroy()
    return True
