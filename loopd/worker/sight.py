"""Checks whether a simulator's cameras show anything, and repairs builds that render black images by default."""

from __future__ import annotations

import queue
import time
from contextlib import ExitStack, suppress
from typing import Any

import carla

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.results import PICTURE_SIZE
from loopd.worker.clients import wrap
from loopd.worker.model.messages import ModelFailure
from loopd.worker.world import connect

PROFILE = "post_process_profile"
PICTURE_SECONDS = 1.0  # between ticks, while no image has arrived
SETTLING_PICTURES = 40
"""Automatic exposure and texture streaming take some frames, so only this many bad images prove a fault."""
BLACK_TICKS = 10
BLACK, FLAT = 16, 6  # of 255
_MAP_NAME = carla.Map.name.fget
"""Returns the simulator's own name for a map. An evaluator may be shown a different name."""


class NoPicture(Exception):
    """A camera sent nothing."""


def blindness(picture: bytes) -> str | None:
    """Return "black" or "flat" for a BGRA image that shows nothing, and otherwise None.

    The brightest and darkest 5% are ignored, because lamps still glow in a black image.
    """
    levels = sorted(map(max, zip(*(picture[channel :: 4 * 97] for channel in range(3)))))
    dark, bright = levels[len(levels) // 20], levels[-len(levels) // 20]
    return "black" if bright < BLACK else "flat" if bright - dark < FLAT else None


class DaylightCheck:
    """Ends a daytime route whose first images are all black. The simulator check has tested only one town."""

    def __init__(self, job: RouteJob) -> None:
        self._job, self._black, self._is_over = job, 0, not job.renders

    def see(self, bgra: Any) -> None:
        if self._is_over:
            return
        self._is_over = blindness(bgra.tobytes()) != "black"  # A flat image is normal in thick fog.
        self._black += not self._is_over
        if self._black >= BLACK_TICKS:
            job = self._job
            weather = connect(job.host, job.port, job.timeouts.simulator).get_world().get_weather()
            self._is_over = weather.sun_altitude_angle < 0
            if not self._is_over:
                raise ModelFailure(
                    Cause.CAMERA_BLIND, f"the camera's first {BLACK_TICKS} images of {job.route.town} are black"
                )


def take_picture(world: carla.World, place: carla.Transform, timeout: float, *, set_noon: bool) -> bytes:
    """Return the first good image from a driver's height above this place, or else the last image.

    The world must be synchronous.
    """
    blueprint = world.get_blueprint_library().find("sensor.camera.rgb")
    for side, pixels in zip(("image_size_x", "image_size_y"), PICTURE_SIZE):
        blueprint.set_attribute(side, str(pixels))
    with ExitStack() as undo:
        if set_noon:  # An earlier route may have set the time to night.
            undo.callback(world.set_weather, world.get_weather())
            world.set_weather(carla.WeatherParameters.ClearNoon)
        above = carla.Transform(place.location + carla.Location(z=1.5), place.rotation)
        camera = world.spawn_actor(blueprint, above)
        undo.callback(camera.destroy)
        pictures: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        camera.listen(lambda image: pictures.put(bytes(image.raw_data)))
        undo.callback(camera.stop)
        for _ in range(SETTLING_PICTURES):
            picture = _next_picture(world, pictures, timeout)
            if not blindness(picture):
                break
        return picture


def _next_picture(world: carla.World, pictures: queue.SimpleQueue[bytes], timeout: float) -> bytes:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        world.tick()
        with suppress(queue.Empty):
            return pictures.get(timeout=PICTURE_SECONDS)
    raise NoPicture(f"a camera gave no image in {timeout:g} s")


def give_cameras_the_maps_profile() -> None:
    """Give the map's post-processing profile to each camera that this process spawns, unless it has its own."""

    def with_profile(spawn: Any, world: carla.World, blueprint: carla.ActorBlueprint, *args: Any, **kwargs: Any) -> Any:
        if blueprint.has_attribute(PROFILE) and blueprint.get_attribute(PROFILE).as_str().lower() == "default":
            blueprint.set_attribute(PROFILE, _MAP_NAME(world.get_map()).rsplit("/", 1)[-1])
        return spawn(world, blueprint, *args, **kwargs)

    for method in ("spawn_actor", "try_spawn_actor"):
        wrap(carla.World, method, with_profile)
