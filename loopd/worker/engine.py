"""Lets code that was written for one CARLA version run on another, in the native runner and under every evaluator.

The client or the probe tells which features a simulator lacks. Each stand-in that is used adds a stamp.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import carla
import numpy as np

from loopd.contract import stand_ins
from loopd.contract.jobs import RouteJob
from loopd.contract.words import StampKind
from loopd.worker import report, sight
from loopd.worker.clients import wrap
from loopd.worker.world import towns

NOTHING = "none"

_layered_towns: set[str] = set()
"""The layered towns that were loaded in place of a plain town."""


@lru_cache(maxsize=None)
def stamp(wanted: str, used: str) -> None:
    """Stamp the use of a stand-in, once per attempt."""
    text = f"The simulator has no {wanted}" + ("" if used == NOTHING else f", so {used} stood in")
    report.note(StampKind.ENGINE, text, "stamp", wanted=wanted, used=used)


def install(job: RouteJob) -> None:
    for method in () if job.checkout and job.checkout.chooses_blueprints else ("find", "filter"):
        wrap(carla.BlueprintLibrary, method, _with_stand_in)
    wrap(carla.Client, "load_world", _load_town)
    if job.camera_profile:
        sight.give_cameras_the_maps_profile()
    _leave_out(job)


def plain_town_name(name: str) -> str:
    """Return a map's name, without the layered suffix if the map was loaded as a stand-in."""
    return name[: -len(stand_ins.LAYERED)] if name.rpartition("/")[2] in _layered_towns else name


def finite_points(points: Any) -> Any:
    """CARLA 0.10 writes a LiDAR's misses as points that are not finite."""
    finite = np.isfinite(points)
    return points if finite.all() else points.compress(finite.view(np.uint32)[:, 0] == 0x01010101, axis=0)


def _with_stand_in(look_up: Any, library: carla.BlueprintLibrary, name: str) -> Any:
    if stand_ins.has_stand_ins(name):
        used = stand_ins.blueprint_for(name, {blueprint.id for blueprint in library}) or name
        if used != name:
            stamp(name, used)
        name = used
    return look_up(library, name)


def _load_town(load: Any, client: carla.Client, map_name: str, *args: Any, **kwargs: Any) -> carla.World:
    used = stand_ins.town_for(map_name, towns(client)) or map_name
    if used != map_name:
        stamp(map_name, used)
        _layered_towns.add(used)
    return load(client, used, *args, **kwargs)


class _NoStreetLights:
    """A stand-in for `carla.LightManager` that does nothing."""

    def __init__(self, _: carla.World) -> None:
        stamp("street lights", NOTHING)

    def __getattr__(self, method: str) -> Any:
        return lambda *_, **__: []


def _leave_out(job: RouteJob) -> None:
    """Replace the calls that this client or server lacks, or that crash it, with calls that do nothing."""
    lacks = job.lacks
    if "get_lightmanager" in lacks:
        carla.World.get_lightmanager = lambda world: _NoStreetLights(world)
    if "set_weather" in lacks:
        carla.World.set_weather = lambda *_: None
    if "reset_all_traffic_lights" in lacks:
        carla.World.reset_all_traffic_lights = lambda _: stamp("traffic light reset", NOTHING)
    if not job.can_seed_traffic:
        carla.TrafficManager.set_random_device_seed = lambda *_: stamp("traffic seed", NOTHING)
