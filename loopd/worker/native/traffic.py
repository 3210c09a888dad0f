"""Background vehicles: placed from the seed along the route, and driven by a Traffic Manager of our own."""

from __future__ import annotations

import itertools
import math
import random
from contextlib import ExitStack
from typing import Iterator, Sequence, TypeVar

import carla

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.worker import report
from loopd.worker import world as worlds
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.layout import Layout
from loopd.worker.observe import speed_of
from loopd.worker.vectors import dot, length

ROLE = "background"
REACH = 40  # metres from the route, at first; it widens as places run out
CLEAR_OF_HERO = 20
SPACING = 9  # within a lane
DRAWS_PER_VEHICLE = 60
ROUNDS = 4

Item = TypeVar("Item")


class Traffic:
    def __init__(self, layout: Layout, job: RouteJob, undo: ExitStack) -> None:
        asked, seed, port = job.runner.traffic, job.seed, job.traffic_manager_port
        self._vehicles: list[carla.Vehicle] = []
        self._port = port
        pool = worlds.existing(layout.library, worlds.VEHICLES)
        seedable = job.can_seed_traffic
        if asked:
            if not pool:
                raise RouteEnded(
                    Cause.SETUP_FAILED, f"the simulator has none of these vehicles: {', '.join(worlds.VEHICLES)}"
                )
            self._vehicles = _place(layout, pool, asked, random.Random(seed))
            undo.callback(layout.client.apply_batch_sync, list(map(carla.command.DestroyActor, self._vehicles)))
            manager = worlds.own_traffic_manager(layout.client, port)
            undo.callback(manager.shut_down)
            manager.set_synchronous_mode(True)
            manager.set_random_device_seed(seed)
        placed = len(self._vehicles)
        gap = (
            ""
            if seedable or not asked
            else ". This simulator's Traffic Manager cannot be seeded, so their driving varies"
        )
        report.note(
            "traffic",
            f"Placed {placed} of {asked} background vehicles from seed {seed}{gap}",
            "warning" if placed < asked else "info",
            mechanism="fixed",
            asked=asked,
            placed=placed,
            pool=pool,
            placement_seeded=True,
            manager_seeded=seedable,
        )

    def start(self) -> None:
        """Call this after the warm-up. Traffic with a head start would make every agent look slow at first."""
        for vehicle in self._vehicles:
            vehicle.set_autopilot(True, self._port)

    def mean_speed(self, snapshot: carla.WorldSnapshot) -> float | None:
        states = [state for state in (snapshot.find(vehicle.id) for vehicle in self._vehicles) if state]
        return sum(map(speed_of, states)) / len(states) if states else None


def _place(layout: Layout, pool: list[str], asked: int, draw: random.Random) -> list[carla.Vehicle]:
    """Spawn in rounds, and count the vehicles in the next frame, because a spawn can misreport success or failure."""
    places = _places(layout, asked, draw)
    vehicles: list[carla.Vehicle] = []
    for _ in range(ROUNDS):
        commands = []
        for place in itertools.islice(places, max(asked - len(vehicles), 0)):
            blueprint = layout.library.find(_one_of(pool, draw))
            blueprint.set_attribute("role_name", ROLE)
            commands.append(carla.command.SpawnActor(blueprint, place))
        if not commands:
            break
        layout.client.apply_batch_sync(commands)
        layout.world.tick()
        vehicles = worlds.vehicles_in_role(layout.world, ROLE)
    return vehicles


def _places(layout: Layout, asked: int, draw: random.Random) -> Iterator[carla.Transform]:
    """Places on the lanes near the route. They depend on the road network alone, so every version gets the same."""
    start = layout.plan.locations[0]
    taken: list[carla.Transform] = []
    for number in range(DRAWS_PER_VEHICLE * asked):
        near = _one_of(layout.plan.locations, draw)
        distance, angle = (REACH + number / 10) * math.sqrt(draw.random()), 2 * math.pi * draw.random()
        lane = layout.town.get_waypoint(
            near + carla.Location(distance * math.cos(angle), distance * math.sin(angle), 0)
        )
        place = lane.transform
        crowded = any(_too_close(place, other) for other in taken)
        if place.location.distance(start) >= CLEAR_OF_HERO and not crowded and _is_open_road(lane):
            taken.append(place)
            yield carla.Transform(place.location + carla.Location(z=0.3), place.rotation)


def _is_open_road(lane: carla.Waypoint) -> bool:
    """A car placed just before a junction would be past its traffic light, and one at a dead end would never move."""
    ahead = lane.next(SPACING)
    return bool(ahead) and not any(waypoint.is_junction for waypoint in (lane, *ahead))


def _too_close(place: carla.Transform, other: carla.Transform) -> bool:
    offset = place.location - other.location
    return length(offset) < SPACING and abs(dot(offset, other.get_right_vector())) < 2.8


def _one_of(items: Sequence[Item], draw: random.Random) -> Item:
    return items[int(draw.random() * len(items))]  # only random() gives the same numbers in every Python
