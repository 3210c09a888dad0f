"""Answers the daemon's questions about an interpreter and a simulator, since the daemon cannot import carla."""

from __future__ import annotations

import importlib.util
import os
import platform
import socket
import time
from dataclasses import replace
from typing import Any, Iterator, Mapping, NamedTuple

from loopd.contract.jobs import ProbeJob
from loopd.contract.results import Echo, Findings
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
ECHO_CONTROLS = ((0.375, -0.25, 0.0), (0.0, 0.125, 0.625))  # float32 holds these exactly


class _Contact(NamedTuple):
    client: carla.Client
    version: str
    world: carla.World | None


def main(job: ProbeJob) -> None:
    found = Findings(platform.python_version(), numpy=importlib.util.find_spec("numpy") is not None)
    try:
        for more in _ask(job):
            found = replace(found, **more)
    except Exception as error:
        found = replace(found, error=str(error) or type(error).__name__)
    report.write_json(job.result, found)
    report.exit_now()


def _ask(job: ProbeJob) -> Iterator[Mapping[str, Any]]:
    """Gives the findings a few fields at a time, so that a failure keeps those that came before it."""
    if CLIENT_ERROR:
        yield {"client_error": CLIENT_ERROR, "error": job.simulator and f"carla cannot be imported: {CLIENT_ERROR}"}
        return
    ours = _client_version()
    yield {"client": ours}
    if job.simulator:
        client, theirs, world = _reach_when_ready(job, job.simulator, ours)
        yield {"server": theirs, "compatible": world is not None}
        if world is not None:
            yield _inventory(client, world)
            yield {"echo": _echo(world)}


def _client_version() -> str:
    # The version is only available from a Client, which connects when it is created. Give it an idle socket.
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        idle.listen()
        version: str = carla.Client(*idle.getsockname(), 1).get_client_version()
    return worlds.release(version) or version


def _reach_when_ready(job: ProbeJob, address: tuple[str, int], ours: str) -> _Contact:
    deadline = time.monotonic() + job.patience
    while True:
        try:
            return _reach(address, job.timeouts.simulator, ours)
        except (OSError, RuntimeError) as error:
            if time.monotonic() >= deadline:
                raise RuntimeError("no simulator is ready on {}:{}: {}".format(*address, error)) from error
            time.sleep(POLL_SECONDS)


def _reach(address: tuple[str, int], timeout: float, ours: str) -> _Contact:
    # Try a plain connection first, because a carla.Client waits out its whole timeout on a closed port.
    socket.create_connection(address, timeout).close()
    client = worlds.connect(*address, timeout)
    theirs = client.get_server_version()
    releases = worlds.release(theirs), worlds.release(ours)
    if None not in releases and releases[0] != releases[1]:
        return _Contact(client, theirs, None)  # get_world() would crash this process
    world = client.get_world()
    # A route child that died may have left the world in synchronous mode, where it needs a tick from us.
    next_frame = world.tick if world.get_settings().synchronous_mode else world.wait_for_tick
    next_frame(timeout)
    return _Contact(client, theirs, world)


def _inventory(client: carla.Client, world: carla.World) -> Mapping[str, Any]:
    library = world.get_blueprint_library()
    return {
        "towns": worlds.towns(client),
        "practice": bool(worlds.existing(library, [PRACTICE_MARK])),
        "hero": next(iter(worlds.existing(library, worlds.HEROES)), None),
        "pool": worlds.existing(library, worlds.VEHICLES),
    }


def _echo(world: carla.World) -> Echo:
    settings = world.get_settings()
    try:
        worlds.synchronise(world)
        vehicle = _spawn_anywhere(world)
        if vehicle is None:
            return Echo(None, "no vehicle could be spawned to try a control on")
        delays = [_echo_delay(world, vehicle, control) for control in ECHO_CONTROLS]
        vehicle.destroy()
    except worlds.NotSynchronous as error:
        return Echo(None, str(error))
    finally:
        world.apply_settings(settings)
    if None in delays:
        return Echo(None, f"the simulator did not report a known control within {ECHO_FRAMES} frames")
    delay = max(filter(None, delays))
    return Echo(delay, f"the simulator reported known controls after {delay} frame{'s' * (delay > 1)}")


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
