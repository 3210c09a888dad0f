"""Usage: PORT TOWN SEED DRIVERS. Prints as JSON, for each car, its driver and each tick's speed and applied control.

DRIVERS is `manager`, for the real Traffic Manager, or `models`, for controllers like those that models end in.
"""

import json
import math
import os
import random
import sys
from collections import deque

import carla

from loopd.worker import world as worlds
from loopd.worker.observe import speed_of

CARS, TICKS = 12, 400


def clip(value, low, high):
    return min(max(value, low), high)


def clipped_pid(draw):
    """As waypoint models do: a PID on the clipped shortfall of speed, and a brake that is on or off."""
    errors = deque([0.0], maxlen=20)

    def pedals(speed, target):
        error = clip(target - speed, 0, 0.25)
        push = 5 * error + 0.5 * sum(errors) / len(errors) + error - errors[-1]
        errors.append(error)
        return (0, 1) if target < 0.4 or speed > 1.1 * target else (clip(push, 0, 0.75), 0)

    return pedals


def proportional(gain, most_throttle, most_brake):
    def pedals(speed, target):
        push = gain * (target - speed)
        return clip(push, 0, most_throttle), clip(-push, 0, most_brake)

    return pedals


def jittery(draw):
    smooth = proportional(0.6, 1, 1)
    return lambda speed, target: smooth(speed, target + draw.gauss(0, 0.3))


MODELS = {
    "clipped PID": clipped_pid,
    "smooth, in km/h": lambda draw: proportional(3.6, 0.75, 0.3),
    "jittery": jittery,
    "the manager's limits": lambda draw: proportional(draw.uniform(0.3, 1), 0.85, 0.7),
}


def model(car, town, pedals, draw):
    """Follows lanes, and changes its mind about the speed every few seconds."""
    aim, steer = town.get_waypoint(car.get_location()), 0.0
    while True:
        target = draw.choice((0, 1, 1, 1)) * draw.uniform(3, 9)
        for _ in range(draw.randint(60, 160)):
            pose = car.get_transform()
            while aim.transform.location.distance(pose.location) < 5 and aim.next(1):
                aim = draw.choice(aim.next(1))
            way = aim.transform.location - pose.location
            bearing = (math.degrees(math.atan2(way.y, way.x)) - pose.rotation.yaw + 180) % 360 - 180
            steer = clip(clip(bearing / 50, steer - 0.1, steer + 0.1), -0.8, 0.8)
            throttle, brake = pedals(speed_of(car), target)
            yield car.apply_control(carla.VehicleControl(throttle, steer, brake))


def main(port, name, seed, drivers):
    draw, client = random.Random(seed), worlds.connect("127.0.0.1", int(port), 60)
    worlds.synchronise(client.get_world())
    world = client.load_world(name, reset_settings=False)
    town, library = world.get_map(), world.get_blueprint_library()
    pool, places = worlds.existing(library, worlds.VEHICLES), draw.sample(town.get_spawn_points(), CARS)
    cars = list(filter(None, (world.try_spawn_actor(library.find(draw.choice(pool)), place) for place in places)))
    world.tick()
    manager, names, models = None, [], []
    if drivers == "manager":
        manager = worlds.own_traffic_manager(client, int(port) + 3)
        manager.set_synchronous_mode(True)
        manager.set_random_device_seed(draw.randrange(2**31))
    for number, car in enumerate(cars):
        if manager:
            names.append("Traffic Manager")
            car.set_autopilot(True, manager.get_port())
            manager.vehicle_percentage_speed_difference(car, draw.uniform(-30, 50))
        else:
            names.append(list(MODELS)[number % len(MODELS)])
            models.append(model(car, town, MODELS[names[-1]](draw), draw))

    traces = [[] for _ in cars]
    for _ in range(TICKS):
        world.tick()
        for car, trace in zip(cars, traces):
            trace.append((round(speed_of(car), 3), worlds.control_of(car)))
        for each in models:
            next(each)
    if manager:
        manager.shut_down()
    print(json.dumps(list(zip(names, traces))), flush=True)
    os._exit(0)


main(*sys.argv[1:])
