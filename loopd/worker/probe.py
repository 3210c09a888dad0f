"""Answers the daemon's questions about an interpreter and a simulator, since the daemon cannot import carla."""

from __future__ import annotations

import importlib.util
import os
import platform
import socket
import sys
import time
from typing import Any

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


def main(job: dict[str, Any]) -> None:
    answer: dict[str, Any] = {
        "python": platform.python_version(),
        "numpy": importlib.util.find_spec("numpy") is not None,
        "client": None,
    }
    try:
        _answer(job, answer)
    except Exception as error:
        answer["error"] = str(error) or type(error).__name__
    report.write_json(job["result"], answer)
    sys.stdout.flush()
    os._exit(0)  # the client's destructors can hang or abort


def _answer(job: dict[str, Any], answer: dict[str, Any]) -> None:
    """Fill in the answer piece by piece, so that a failure keeps what came before it."""
    if CLIENT_ERROR:
        answer["client_error"] = CLIENT_ERROR
        if job.get("host"):
            answer["error"] = f"carla cannot be imported: {CLIENT_ERROR}"
        return
    answer["client"] = _client_version()
    if not job.get("host"):
        return
    deadline = time.monotonic() + job.get("patience", 0)
    while True:
        try:
            client, world = _reach(job, answer)
            break
        except (OSError, RuntimeError) as error:
            if time.monotonic() >= deadline:
                raise RuntimeError(f"no simulator is ready on {job['host']}:{job['port']}: {error}") from error
            time.sleep(POLL_SECONDS)
    asked = job.get("ask", ()) if answer["compatible"] else ()
    if "inventory" in asked:
        answer.update(_inventory(client, world))
    if "echo" in asked:
        answer["echo"] = _echo(world)


def _client_version() -> str:
    # Only a client knows its version, and it dials as it is made: give it a socket that never answers.
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        idle.listen()
        version: str = carla.Client(*idle.getsockname(), 1).get_client_version()
    return worlds.release(version) or version


def _reach(job: dict[str, Any], answer: dict[str, Any]) -> tuple[carla.Client, carla.World | None]:
    timeout = job["timeouts"]["simulator"]
    # A client would spend its whole timeout on a closed port.
    socket.create_connection((job["host"], job["port"]), timeout).close()
    client = worlds.connect(job["host"], job["port"], timeout)
    answer["server"] = client.get_server_version()
    releases = worlds.release(answer["server"]), worlds.release(answer["client"])
    answer["compatible"] = None in releases or releases[0] == releases[1]
    if not answer["compatible"]:
        return client, None  # get_world() would crash this process
    world = client.get_world()
    # A child that died can have left the world waiting for a tick.
    next_frame = world.tick if world.get_settings().synchronous_mode else world.wait_for_tick
    next_frame(timeout)
    return client, world


def _inventory(client: carla.Client, world: carla.World) -> dict[str, Any]:
    library = world.get_blueprint_library()
    return {
        "towns": worlds.towns(client),
        "practice": bool(worlds.existing(library, [PRACTICE_MARK])),
        "hero": next(iter(worlds.existing(library, worlds.HEROES)), None),
        "pool": worlds.existing(library, worlds.VEHICLES),
    }


def _echo(world: carla.World) -> dict[str, Any]:
    settings = world.get_settings()
    try:
        worlds.synchronise(world)
        vehicle = _spawn_anywhere(world)
        if vehicle is None:
            return {"delay": None, "reason": "no vehicle could be spawned to try a control on"}
        delays = [_echo_delay(world, vehicle, control) for control in ECHO_CONTROLS]
        vehicle.destroy()
    except worlds.NotSynchronous as error:
        return {"delay": None, "reason": str(error)}
    finally:
        world.apply_settings(settings)
    if None in delays:
        return {"delay": None, "reason": f"the simulator did not report a known control within {ECHO_FRAMES} frames"}
    delay = max(filter(None, delays))
    return {"delay": delay, "reason": f"the simulator reported known controls after {delay} frame{'s' * (delay > 1)}"}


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
