"""What every worker that talks to a simulator needs: versions, names, synchronous mode and a Traffic Manager."""

from __future__ import annotations

import os
import re
import socket
import stat
from typing import Any, Iterable, Sequence

import carla

from loopd.contract.lines import STEP, Control
from loopd.contract.results import FILE_CACHE
from loopd.contract.stand_ins import HERO, blueprint_for
from loopd.contract.words import StampKind
from loopd.worker import clients, report

clients.prepare()

VEHICLES = (
    # 0.9
    "vehicle.audi.tt", "vehicle.chevrolet.impala", "vehicle.dodge.charger_2020", "vehicle.ford.mustang",
    "vehicle.lincoln.mkz_2017", "vehicle.lincoln.mkz_2020", "vehicle.mercedes.coupe_2020",
    "vehicle.mini.cooper_s_2021", "vehicle.nissan.patrol_2021", "vehicle.tesla.model3",
    # up to 0.9.11
    "vehicle.mercedes-benz.coupe", "vehicle.mini.cooperst", "vehicle.mustang.mustang",
    # 0.10
    "vehicle.dodge.charger", "vehicle.dodgecop.charger", "vehicle.lincoln.mkz", "vehicle.mini.cooper",
    "vehicle.nissan.patrol", "vehicle.taxi.ford",
)  # fmt: skip
"""The cars that may be used as background traffic. Each simulator is asked which of them it has."""

NAMED_AFTER_COMMITS = {"784d9b9": "0.9.10", "294096e": "0.9.16"}
"""Published builds that give a commit as their version."""


class ForeignManager(Exception):
    """The Traffic Manager on a port is not this process's own."""


class NotSynchronous(Exception):
    """The simulator does not wait for this client's ticks."""


def release(version: str) -> str | None:
    """Return `0.9.15` for `0.9.15-dirty`, and `1.0.0` for `1.0`. None for a build named after an unknown commit."""
    found = re.match(r"(\d+\.\d+)(\.\d+)?", version)
    return found[1] + (found[2] or ".0") if found else NAMED_AFTER_COMMITS.get(version[:7])


def connect(host: str, port: int, timeout: float) -> carla.Client:
    client = carla.Client(host, port, clients.threads(clients.OWN_THREADS))
    client.set_timeout(timeout)
    use_own_file_cache(client)
    return client


def idle_client() -> carla.Client:
    """Return a client without a simulator. A client connects when it is created, so it is given a silent socket."""
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        idle.listen()
        return carla.Client(*idle.getsockname(), 1)


def use_own_file_cache(client: carla.Client) -> None:
    """Make every client of this process keep the simulator's files in the slot's folder, and not in ~/carlaCache."""
    if FILE_CACHE in os.environ:
        client.set_files_base_folder(os.environ[FILE_CACHE])  # the client ignores a path that ends in a slash


def towns(client: carla.Client) -> list[str]:
    return sorted({path.rsplit("/", 1)[-1] for path in client.get_available_maps()})


def existing(library: carla.BlueprintLibrary, names: Iterable[str]) -> list[str]:
    """Those of these blueprints that the simulator has, in the order given."""
    held = {blueprint.id for blueprint in library}
    return [name for name in names if name in held]


def hero_in(library: carla.BlueprintLibrary) -> str | None:
    return blueprint_for(HERO, {blueprint.id for blueprint in library})


def has_weather(world: carla.World, lacks: list[str]) -> bool:
    return "set_weather" not in lacks and bool(getattr(world, "is_weather_enabled", lambda: True)())


def vehicles_in_role(world: carla.World, role: str) -> list[carla.Vehicle]:
    vehicles = world.get_actors().filter("vehicle.*")
    return sorted((actor for actor in vehicles if actor.attributes.get("role_name") == role), key=lambda a: a.id)


def synchronise(world: carla.World, **others: Any) -> None:
    """Make the world wait for ticks, and read the settings back, because a server can silently ignore them."""
    settings = world.get_settings()
    for name, value in dict(others, synchronous_mode=True, fixed_delta_seconds=STEP).items():
        setattr(settings, name, value)
    world.apply_settings(settings)
    require_synchronous(world)


def require_synchronous(world: carla.World, step: float = STEP) -> None:
    settings = world.get_settings()
    if not settings.synchronous_mode or not is_step(settings.fixed_delta_seconds or 0, step):
        raise NotSynchronous(
            f"the simulator reports synchronous_mode = {settings.synchronous_mode} "
            f"and fixed_delta_seconds = {settings.fixed_delta_seconds}"
        )


def is_step(seconds: float, step: float = STEP) -> bool:
    return abs(seconds - step) < 1e-4


def chosen_step(world: carla.World) -> float:
    """The length of a tick that another program has set. If it is not the benchmarks' own, the score is stamped."""
    step = round(float(world.get_settings().fixed_delta_seconds or STEP), 6)
    if not is_step(step):
        text = f"A tick lasts {step:g} s of game time, and not the benchmark's {STEP:g} s"
        report.note(StampKind.FORK, text, "stamp", step=step)
    return step


def control_of(vehicle: carla.Vehicle) -> Sequence[float]:
    """The control that the latest snapshot reports. This makes no call to the simulator."""
    return numbers_of(vehicle.get_control())


def numbers_of(control: carla.VehicleControl) -> Sequence[float]:
    return tuple(getattr(control, part) for part in Control._fields)


def own_traffic_manager(client: carla.Client, port: int) -> carla.TrafficManager:
    """A Traffic Manager that runs in this process.

    The client silently attaches to any manager that the simulator lists for the port. That may be
    another world's, whose cars would then take our commands.
    """
    if not listens_on(port) and not _is_free(port):
        raise ForeignManager(f"another process holds the Traffic Manager port {port}")
    manager = client.get_trafficmanager(port)
    if not listens_on(port):
        raise ForeignManager(f"the simulator points the Traffic Manager port {port} at another process")
    return manager


def listens_on(port: int) -> bool:
    """Whether this very process has a listening TCP socket on the port."""
    return any(_listening_port(int(name)) == port for name in os.listdir("/proc/self/fd"))


def _listening_port(descriptor: int) -> int | None:
    try:
        if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            return None
        with socket.socket(fileno=os.dup(descriptor)) as copy:
            listening = copy.family != socket.AF_UNIX and copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
            return int(copy.getsockname()[1]) if listening else None
    except OSError:  # closed since it was listed
        return None


def _is_free(port: int) -> bool:
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind(("", port))  # every interface, as the manager will; nothing listens here
        except OSError:
            return False
    return True
