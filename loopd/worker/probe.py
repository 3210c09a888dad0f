"""Answers the daemon's questions about an interpreter and a simulator, since the daemon cannot import carla."""

from __future__ import annotations

import importlib.util
import os
import platform
import socket
import threading
import time
from dataclasses import replace
from itertools import takewhile
from typing import Any, Iterator, Mapping

from loopd.contract.jobs import ProbeJob
from loopd.contract.results import SO_FAR, Echo, Findings
from loopd.worker import report

try:
    import carla

    from loopd.worker import world as worlds
except Exception as error:  # a broken wheel raises more than ImportError
    CLIENT_ERROR: str | None = f"{type(error).__name__}: {error}"
else:
    CLIENT_ERROR = None

PRACTICE_MARK = "util.loopd.practice"
POLL_SECONDS = 0.05
ECHO_FRAMES = 8
PICTURE_SECONDS = 1.0  # between ticks, while no picture has come
ECHO_CONTROLS = ((0.375, -0.25, 0.0), (0.0, 0.125, 0.625)) * 6  # float32 holds these exactly


def main(job: ProbeJob) -> None:
    found = Findings(platform.python_version(), numpy=importlib.util.find_spec("numpy") is not None)
    try:
        for more in _ask(job):
            found = replace(found, **more)
            if "server" in more:
                report.write_json(job.result + SO_FAR, found)
    except Exception as error:
        found = replace(found, error=str(error) or type(error).__name__)
    report.write_json(job.result, found)
    report.exit_now()


def _ask(job: ProbeJob) -> Iterator[Mapping[str, Any]]:
    """Gives the findings a few fields at a time, so that a failure keeps those that came before it."""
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
            # A route child that died may have left the world in synchronous mode, where it needs a tick from us.
            (world.tick if world.get_settings().synchronous_mode else world.wait_for_tick)(timeout)
            break
        except (OSError, RuntimeError) as error:
            if time.monotonic() >= deadline:
                raise RuntimeError("no simulator is ready on {}:{}: {}".format(*address, error)) from error
            time.sleep(POLL_SECONDS)
    yield _inventory(client, world)
    settings = world.get_settings()
    try:
        yield {"echo": _echo(world)}
        if job.camera and not _renders(world, timeout):
            raise RuntimeError(
                f"it answers, but a camera gave no picture in {timeout:g} s. Check its GPU and Vulkan driver, and "
                "remove -nullrhi. If no agent needs a camera, set simulator.renders = false"
            )
    finally:
        world.apply_settings(settings)


def _may_be_one_release(ours: str, theirs: str) -> bool:
    releases = worlds.release(ours), worlds.release(theirs)
    return None in releases or releases[0] == releases[1]


def _inventory(client: carla.Client, world: carla.World) -> Mapping[str, Any]:
    library = world.get_blueprint_library()
    return {
        "towns": worlds.towns(client),
        "practice": bool(worlds.existing(library, [PRACTICE_MARK])),
        "hero": next(iter(worlds.existing(library, worlds.HEROES)), None),
        "pool": worlds.existing(library, worlds.VEHICLES),
    }


def _echo(world: carla.World) -> Echo:
    try:
        worlds.synchronise(world)
    except worlds.NotSynchronous as error:
        return Echo(None, str(error))
    vehicle = _spawn_anywhere(world)
    if vehicle is None:
        return Echo(None, "no vehicle could be spawned to try a control on")
    delays = list(takewhile(bool, (_echo_delay(world, vehicle, control) for control in ECHO_CONTROLS)))
    vehicle.destroy()
    if len(delays) < len(ECHO_CONTROLS):
        return Echo(None, f"the simulator did not report a known control within {ECHO_FRAMES} frames")
    delay = min(filter(None, delays))  # any one control can be overtaken by its tick, and so be a frame late
    return Echo(delay, f"the simulator reported known controls after {delay} frame{'s' * (delay > 1)}")


def _renders(world: carla.World, timeout: float) -> bool:
    """Whether a camera gives a picture. It rides on the spectator, which a large map never puts to sleep."""
    blueprint = world.get_blueprint_library().find("sensor.camera.rgb")
    for side in ("image_size_x", "image_size_y"):
        blueprint.set_attribute(side, "64")
    camera = world.spawn_actor(blueprint, carla.Transform(), attach_to=world.get_spectator())
    seen, deadline = threading.Event(), time.monotonic() + timeout
    camera.listen(lambda _: seen.set())
    while not seen.is_set() and time.monotonic() < deadline:
        world.tick()
        seen.wait(PICTURE_SECONDS)
    camera.stop()
    camera.destroy()
    return seen.is_set()


def _spawn_anywhere(world: carla.World) -> carla.Vehicle | None:
    library, role = world.get_blueprint_library(), f"probe-{os.getpid()}"
    for name in worlds.existing(library, worlds.HEROES + worlds.VEHICLES)[:1]:
        blueprint = library.find(name)
        blueprint.set_attribute("role_name", role)
        for place in world.get_map().get_spawn_points()[:20]:
            world.try_spawn_actor(blueprint, place)
            world.tick()
            for actor in worlds.vehicles_in_role(world, role):  # a spawn can report failure and take effect
                return actor
    return None


def _echo_delay(world: carla.World, vehicle: carla.Vehicle, control: tuple[float, float, float]) -> int | None:
    vehicle.apply_control(carla.VehicleControl(*control))
    for delay in range(1, ECHO_FRAMES + 1):
        world.tick()
        if all(abs(sent - seen) < 1e-6 for sent, seen in zip(control, worlds.control_of(vehicle))):
            return delay
    return None
