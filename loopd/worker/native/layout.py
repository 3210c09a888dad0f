"""Lays a route out on a simulator: the town, the plan and the ego vehicle."""

from __future__ import annotations

from typing import NamedTuple

import carla

from loopd.contract.causes import Cause
from loopd.contract.jobs import TimeoutSpec
from loopd.contract.stand_ins import HERO, town_for
from loopd.worker import report
from loopd.worker import world as worlds
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.planner import DensePlan

SPAWN_TRIES = 3
WORLD_SETTINGS = {
    "deterministic_ragdolls": True,
    "spectator_as_ego": False,
    "tile_stream_distance": 650,
    "actor_active_distance": 650,
}


class Layout(NamedTuple):
    client: carla.Client
    world: carla.World
    town: carla.Map
    library: carla.BlueprintLibrary
    plan: DensePlan
    hero: carla.Vehicle


def load_town(client: carla.Client, wanted: str, timeouts: TimeoutSpec) -> tuple[carla.World, carla.Map]:
    """Load the town as a new synchronous episode. This also removes whatever an earlier route left behind."""
    towns = worlds.towns(client)
    name = town_for(wanted, towns)
    if not name:
        raise RouteEnded(Cause.SETUP_FAILED, f"the simulator has no town {wanted}. It has {', '.join(towns)}")
    worlds.synchronise(client.get_world())  # first, so that no unticked time passes in the new town
    client.set_timeout(timeouts.world_load)
    world = client.load_world(wanted, reset_settings=False)
    worlds.synchronise(world, **WORLD_SETTINGS)
    town = world.get_map()
    if short_name(town) != name:
        raise RouteEnded(Cause.SETUP_FAILED, f"the simulator was asked for {name}, and loaded {short_name(town)}")
    return world, town


def short_name(town: carla.Map) -> str:
    return str(town.name).rsplit("/", 1)[-1]


def spawn_hero(
    client: carla.Client, world: carla.World, library: carla.BlueprintLibrary, plan: DensePlan
) -> carla.Vehicle:
    """Spawn exactly one ego vehicle. A spawn can report failure and still succeed, so check the next frame."""
    if not worlds.hero_in(library):
        raise RouteEnded(Cause.SETUP_FAILED, f"the simulator has no {HERO}, and nothing that could stand in for it")
    blueprint = library.find(HERO)
    blueprint.set_attribute("role_name", "hero")
    _remove(world, worlds.vehicles_in_role(world, "hero"))
    for _ in range(SPAWN_TRIES):
        (reply,) = client.apply_batch_sync([carla.command.SpawnActor(blueprint, plan.points[0].transform)])
        world.tick()
        heroes = worlds.vehicles_in_role(world, "hero")
        if heroes:
            if reply.error:
                report.note("hero", f"The ego vehicle was spawned, although CARLA reported: {reply.error}", "warning")
            _remove(world, heroes[1:])
            return heroes[0]
    raise RouteEnded(Cause.SETUP_FAILED, f"the ego vehicle cannot be spawned at the route's start: {reply.error}")


def _remove(world: carla.World, heroes: list[carla.Vehicle]) -> None:
    for hero in heroes:
        report.note("hero", f"Removed a left-over ego vehicle, actor {hero.id}", "warning")
        hero.destroy()
    if heroes:
        world.tick()
