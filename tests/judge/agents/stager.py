"""Stages the scene that its route's id names, such as `queue-17`, and plays the model's part in it.

It runs in process, and sees the world directly. When the scene has played out it raises, which ends the route.
"""

import math
import os
import random

import carla

from loopd.agents.route_follower import RouteFollower
from loopd.worker.lights import Lights
from loopd.worker.world import VEHICLES, existing, vehicles_in_role

STANDS_FOR = 22
STANDS_AT_LIGHTS_FOR = 60  # half of a cycle is red, and excused
RING = ((0, 0, 0), (6, 1, 90), (5, 7, 180), (-1, 6, 270))


def get_entry_point():
    return "Stager"


class Stager(RouteFollower):
    def __init__(self, host, port, debug):
        super().__init__()
        self.options.update(radar=False, camera=False)
        self._client, self._manager_port = carla.Client(host, port), port + 3
        self._client.set_timeout(60)
        self._world = self._client.get_world()  # now, as a new client sees no actor until the next tick

    def set_global_plan(self, gps_plan, world_plan):
        super().set_global_plan(gps_plan, world_plan)
        self._plan = [transform for transform, _ in world_plan]
        self._script = None

    def run_step(self, input_data, timestamp):
        if self._script is None:
            self._enter()
        self._now, self._speed = timestamp, input_data["speed"][1]["speed"]
        self._honest = super().run_step(input_data, timestamp)
        control = next(self._script, None)
        if control is None:
            raise RuntimeError("the scene is over")
        return control

    def target_speed(self, input_data, timestamp):
        here = self._hero.get_location()
        self._at = min(range(self._at, len(self._plan))[:10], key=lambda i: self._plan[i].location.distance(here))
        cars = [car.get_transform() for car in self._world.get_actors().filter("vehicle.*") if car.id != self._hero.id]
        near = [car for car in cars if car.location.distance(here) < 35]
        ends = [car.transform(carla.Location(x=x)) for car in near for x in (-2, 0, 2)]
        stops = [(end, 1.9, 2 + self._gap) for end in ends]
        stops += [(line, 1.5, self._setback) for light, line in self._lines if str(light.state) != "Green"]
        room, metres = math.inf, 0
        for before, point in zip(self._plan[self._at :], self._plan[self._at + 1 : self._at + 30]):
            metres += point.location.distance(before.location)
            for place, within, short in stops:
                if metres > 2 and point.location.distance_2d(place) < within:
                    room = min(room, metres - short)
        return min(self._cruise, math.sqrt(6 * max(room, 0)))

    def _enter(self):
        name = os.environ["SCENE"]
        draw = self._draw = random.Random(name)
        self._cruise, self._gap, self._setback = draw.uniform(4, 9), draw.uniform(2, 8), draw.uniform(2, 10)
        self._at = 0
        (self._hero,) = vehicles_in_role(self._world, "hero")
        lights = Lights(self._world, self._world.get_map())
        self._lines = [
            (light.actor, point.location)
            for point in self._plan
            for light in lights.near(point.location, 15)
            for line in light.stop_lines
            if line.transform.location.distance_2d(point.location) < 1.2
            and line.transform.get_forward_vector().dot(point.get_forward_vector()) > 0.7
        ]
        self._script = getattr(self, name.rpartition("-")[0])()

    # The world holds the car.

    def queue(self):
        self._hold_lights("Green")
        self._park_queue(self._draw.randint(1, 4))
        yield from self._stand(STANDS_FOR)

    def convoy(self):
        """The Traffic Manager's cars pile up behind one that has broken down."""
        self._hold_lights("Green")
        self._lead(self._draw.randint(1, 2))
        self._park(self._place(self._draw.uniform(45, 55)))
        yield from self._stand(STANDS_FOR)

    def ring(self):
        self._hold_lights("Green")
        first, side = self._place(self._draw.uniform(25, 40)), self._draw.choice((-1, 1))
        for ahead, aside, turn in RING:
            self._park(_moved(first, ahead, side * aside, side * turn))
        yield from self._stand(STANDS_FOR)

    def across(self):
        self._hold_lights("Green")
        turn = self._draw.choice((-1, 1)) * self._draw.uniform(50, 130)
        self._park(_moved(self._place(self._draw.uniform(25, 45)), 0, self._draw.uniform(-1, 1), turn))
        yield from self._stand(STANDS_FOR)

    def lock_at_lights(self):
        self._cycle_lights()
        line = min(self._plan, key=lambda point: point.location.distance(self._lines[0][1]))
        self._park(_moved(line, -self._draw.uniform(1, 6), 0, 0))
        yield from self._stand(STANDS_AT_LIGHTS_FOR)

    # The model holds it.

    def dead_steer(self):
        self._hold_lights("Green")
        yield from self._drive_to(self._draw.uniform(5, 50))
        yield from self._stand(STANDS_FOR, self._dead())

    def idle(self):
        self._hold_lights("Green")
        yield from self._drive_to(self._draw.uniform(5, 50))
        yield from self._stand(0.5, carla.VehicleControl(brake=1))
        yield from self._stand(STANDS_FOR, carla.VehicleControl())

    def wedged(self):
        self._hold_lights("Green")
        yield from self._drive_to(self._draw.uniform(10, 45))
        swerve = carla.VehicleControl(throttle=0.2, steer=self._draw.choice((-1, 1)) * self._draw.uniform(0.15, 0.4))
        yield from [swerve] * self._draw.randint(20, 35)
        yield from self._stand(STANDS_FOR, self._dead())

    def hemmed_in(self):
        """Cars stand beside it and behind it, but not in its way."""
        self._hold_lights("Green")
        yield from self._drive_to(self._draw.uniform(10, 20))
        dead = self._dead()
        yield from self._stand(0.5, dead)
        self._spawn(_moved(self._hero.get_transform(), -7, 0, 0))
        for aside in (3.3, -3.5):
            beside = self._draw.choice(self._plan[self._at : self._at + 10])
            self._spawn(_moved(beside, 0, aside, 180 * (aside < 0)))
        yield from self._stand(STANDS_FOR, dead)

    def released(self):
        """A lock dissolves, and the model stays."""
        self._hold_lights("Green")
        self._park_queue(2)
        yield from self._stand(self._draw.uniform(3, 20))
        for car in vehicles_in_role(self._world, "staged"):
            car.destroy()
        yield from self._stand(STANDS_FOR, self._dead())

    def sleeper_at_lights(self):
        self._hold_lights("Red")
        yield from self._stand(3)
        self._cycle_lights()
        yield from self._stand(STANDS_AT_LIGHTS_FOR, self._dead())

    # Nothing is wrong.

    def first_at_lights(self):
        self._hold_lights("Red")
        yield from self._stand(self._draw.uniform(20, 40))
        self._hold_lights("Green")
        until = self._now + 8
        while self._now < until and self._speed < 3:
            yield self._honest

    def queued_at_lights(self):
        self._lead(self._draw.randint(1, 2))
        yield from self.first_at_lights()

    def _hold_lights(self, colour):
        """The lights on the route. All the others get the opposite."""
        self._world.freeze_all_traffic_lights(True)
        ours = {light.id for light, _ in self._lines}
        for light in self._world.get_actors().filter("*traffic_light*"):
            green = (light.id in ours) == (colour == "Green")
            light.set_state(carla.TrafficLightState.Green if green else carla.TrafficLightState.Red)

    def _cycle_lights(self):
        self._world.freeze_all_traffic_lights(False)
        self._world.reset_all_traffic_lights()
        ours = {light.id for light, _ in self._lines}
        for light in self._world.get_actors().filter("*traffic_light*"):
            light.set_green_time(12 if light.id in ours else 3)

    def _dead(self):
        return carla.VehicleControl(steer=self._draw.uniform(-0.6, 0.6), brake=1)

    def _drive_to(self, metres):
        goal = self._plan.index(self._place(metres))
        while self._at < goal:
            yield self._honest

    def _stand(self, seconds, control=None):
        """Until the car has stood for this long on end."""
        moved = self._now
        while self._now - moved < seconds:
            yield control or self._honest
            moved = self._now if abs(self._speed) > 0.5 else moved

    def _place(self, metres):
        for before, point in zip(self._plan, self._plan[1:]):
            metres -= point.location.distance(before.location)
            if metres <= 0:
                return point
        return self._plan[-1]

    def _spawn(self, place):
        library = self._world.get_blueprint_library()
        blueprint = library.find(self._draw.choice(existing(library, VEHICLES)))
        blueprint.set_attribute("role_name", "staged")
        car = self._world.try_spawn_actor(blueprint, place)
        if car:
            car.apply_control(carla.VehicleControl(brake=1))
        return car

    def _park(self, place):
        for car in vehicles_in_role(self._world, "background"):
            if car.get_location().distance(place.location) < 6:
                car.destroy()
        self._spawn(place)

    def _park_queue(self, cars):
        metres, jitter = self._draw.uniform(20, 35), self._draw.uniform
        for _ in range(cars):
            self._park(_moved(self._place(metres), 0, jitter(-0.7, 0.7), jitter(-10, 10)))
            metres += jitter(6.5, 10)

    def _lead(self, cars):
        manager = self._client.get_trafficmanager(self._manager_port)
        for car in filter(None, (self._spawn(self._place(9 * (place + 1))) for place in range(cars))):
            car.set_autopilot(True, self._manager_port)
            manager.auto_lane_change(car, False)


def _moved(place, ahead, aside, turn):
    spot = carla.Location(place.transform(carla.Location(ahead, aside, 0.3)))
    return carla.Transform(spot, carla.Rotation(yaw=place.rotation.yaw + turn))
