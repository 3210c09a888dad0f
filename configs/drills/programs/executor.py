"""A small home-made executor, which knows nothing of loopd. It drives one route, and scores only the distance.

It listens for model.py, and asks it for each control with a line of JSON.
"""

import argparse
import json
import math
import os
import select
import socket
import time
from xml.etree import ElementTree

import carla

STEP = 0.05
MOST_TICKS = 1200
LOOK_AHEAD = 5  # metres


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--host", "--routes", "--route", "--results"):
        parser.add_argument(name, required=True)
    for name in ("--port", "--tm-port", "--model-port"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--wait", type=float, default=120, help="seconds to wait for the model")
    parser.add_argument("--fall-back", action="store_true", help="with no model, let the Traffic Manager drive")
    return parser.parse_args()


def lay_out(town, route):
    """Points a metre apart, along the lanes that lead from each of the route's positions to the next."""
    start, *goals = (carla.Location(*(float(place.get(axis)) for axis in "xyz")) for place in route.iter("position"))
    path = [town.get_waypoint(start)]
    for goal in goals:
        while path[-1].transform.location.distance(goal) > 2 and len(path) < 1000:
            path.append(min(path[-1].next(1), key=lambda lane: lane.next(15)[0].transform.location.distance(goal)))
    return [lane.transform for lane in path]


def meet_model(port, seconds):
    with socket.create_server(("127.0.0.1", port)) as server:
        print("waiting for the model", flush=True)
        if not select.select([server], [], [], seconds)[0]:
            return None
        connection, _ = server.accept()
    print("model connected", flush=True)
    return connection.makefile("rw")


def ask(model, hero, aim):
    pose = hero.get_transform()
    bearing = math.degrees(math.atan2(aim.y - pose.location.y, aim.x - pose.location.x)) - pose.rotation.yaw
    velocity = hero.get_velocity()
    question = {"speed": math.hypot(velocity.x, velocity.y), "bearing": (bearing + 180) % 360 - 180}
    print(json.dumps(question), file=model, flush=True)
    return carla.VehicleControl(**json.loads(model.readline()))


def drive(world, hero, path, model):
    began, reached, ticks = time.monotonic(), 0, 0
    while reached < len(path) - 1 and ticks < MOST_TICKS:
        if model:
            hero.apply_control(ask(model, hero, path[min(reached + LOOK_AHEAD, len(path) - 1)].location))
        world.tick()
        ticks += 1
        reached += hero.get_location().distance(path[reached + 1].location) < 2.5
    completion = 100 * reached / (len(path) - 1)
    return {
        "status": "Completed" if completion == 100 else "Failed - Agent timed out",
        "infractions": {},
        "scores": {"score_route": completion, "score_penalty": 1, "score_composed": completion},
        "meta": {"route_length": len(path), "duration_game": ticks * STEP, "duration_system": time.monotonic() - began},
    }


def main():
    args = arguments()
    route = next(route for route in ElementTree.parse(args.routes).iter("route") if route.get("id") == args.route)
    client = carla.Client(args.host, args.port)
    client.set_timeout(120)
    world = client.load_world(route.get("town"))
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=STEP))
    path = lay_out(world.get_map(), route)
    blueprint = world.get_blueprint_library().filter("vehicle.lincoln.mkz*")[0]
    blueprint.set_attribute("role_name", "hero")
    hero = world.spawn_actor(blueprint, carla.Transform(path[0].location + carla.Location(z=0.3), path[0].rotation))
    world.tick()

    model, manager = meet_model(args.model_port, args.wait), None
    if model is None and not args.fall_back:
        print(f"no model within {args.wait:g} s", flush=True)
        os._exit(1)
    if model is None:
        manager = client.get_trafficmanager(args.tm_port)
        manager.set_synchronous_mode(True)
        hero.set_autopilot(True, args.tm_port)

    record = {"route_id": f"RouteScenario_{args.route}", **drive(world, hero, path, model)}
    with open(args.results, "w") as file:
        json.dump({"_checkpoint": {"records": [record]}}, file)
    if manager:
        manager.shut_down()
    hero.destroy()
    world.apply_settings(carla.WorldSettings())
    os._exit(0)  # The client's destructors can abort.


main()
