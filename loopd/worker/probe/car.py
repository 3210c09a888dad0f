"""Drives a car to measure the steering curve, and to check that the simulator reports the control that it applied."""

from __future__ import annotations

import math
import os
from itertools import takewhile
from typing import Sequence

import carla

from loopd.contract.results import Echo
from loopd.worker import world as worlds

ECHO_FRAMES = 8
ECHO_CONTROLS = ((0.375, -0.25, 0.0), (0.0, 0.125, 0.625)) * 6  # float32 holds these exactly
GENTLE_STEER, WALKING_PACE = 0.125, 3.0  # so that the tyres do not slip, and the car stays in its lane
TURN_TICKS = 10


def spawn_car(world: carla.World, places: Sequence[carla.Transform]) -> carla.Vehicle | None:
    library, role = world.get_blueprint_library(), f"probe-{os.getpid()}"
    for name in worlds.existing(library, [worlds.hero_in(library) or "", *worlds.VEHICLES])[:1]:
        blueprint = library.find(name)
        blueprint.set_attribute("role_name", role)
        for place in places[:20]:
            world.try_spawn_actor(blueprint, place)
            world.tick()
            for actor in worlds.vehicles_in_role(world, role):  # a spawn can report failure and take effect
                return actor
    return None


def echo(world: carla.World, car: carla.Vehicle) -> Echo:
    delays = list(takewhile(bool, (_echo_delay(world, car, control) for control in ECHO_CONTROLS)))
    if len(delays) < len(ECHO_CONTROLS):
        return Echo(None, f"the simulator did not report a known control within {ECHO_FRAMES} frames")
    delay = min(filter(None, delays))  # a single control can arrive after its tick, and so be a frame late
    return Echo(delay, f"the simulator reported known controls after {delay} frame{'s' * (delay > 1)}")


def _echo_delay(world: carla.World, car: carla.Vehicle, control: tuple[float, float, float]) -> int | None:
    car.apply_control(carla.VehicleControl(*control))
    for delay in range(1, ECHO_FRAMES + 1):
        world.tick()
        if all(abs(sent - seen) < 1e-6 for sent, seen in zip(control, worlds.control_of(car))):
            return delay
    return None


def steering_power(world: carla.World, car: carla.Vehicle) -> float | None:
    """Measure the steering curve: twice the steer turns a car 2 ** power times as sharply.

    The control that the simulator reports cannot show this, because it is taken before the curve is applied.
    """
    gentle, double = -_sharpness(world, car, -GENTLE_STEER), _sharpness(world, car, 2 * GENTLE_STEER)
    if min(gentle, double) < 0.01:
        return None
    power = math.log2(double / gentle)
    return round(power) if abs(power - round(power)) < 0.3 else round(power, 1)


def _sharpness(world: carla.World, car: carla.Vehicle, steer: float) -> float:
    """Degrees to the right for each metre, once the wheels have had time to turn."""
    car.apply_control(carla.VehicleControl(steer=steer))
    poses = []
    for _ in range(2 * TURN_TICKS):
        car.set_target_velocity(car.get_transform().get_forward_vector() * WALKING_PACE)
        world.tick()
        poses.append(car.get_transform())
    first, last = poses[TURN_TICKS], poses[-1]
    metres = first.location.distance(last.location)
    return math.remainder(last.rotation.yaw - first.rotation.yaw, 360) / metres if metres > 0.1 else 0
