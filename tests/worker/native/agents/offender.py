"""The route follower with one vice, which the route's id names. It runs in process, to put obstacles in its own way."""

import json
import os
from pathlib import Path

import carla

from loopd.agents.route_follower import RouteFollower
from loopd.worker.world import vehicles_in_role

OBSTACLES = {"car": "vehicle.audi.tt", "walker": "walker.pedestrian.0001", "barrier": "static.prop.streetbarrier"}
METRES_TO_THE_RIGHT = {"pavement": 3.2, "wrong-way": -3.5, "wide": 2.6, "brushes-the-sign": 1.65}
THROTTLES = {"parked": 0.0, "creeping": 0.042}  # the latter settles at 0.3 m/s
STEERS = {"never-turns": 0.0, "circling": -1.0}
CLEARED_AT = 5.0  # seconds; by then the car has pushed against the obstacle for many ticks


def get_entry_point():
    return "Offender"


class Offender(RouteFollower):
    def __init__(self, host, port, debug):
        super().__init__()
        self.client = carla.Client(host, port)
        self.world = self.client.get_world()
        self.vice = os.environ["VICE"]
        self.options.update(radar=False, camera=self.vice.startswith("obeys"))
        self.obstacle = None
        self.weathers = []

    def set_global_plan(self, gps_plan, world_plan):
        super().set_global_plan(gps_plan, world_plan)
        self.ahead = world_plan[14][0]
        self.pilot._path += 1j * self.pilot.heading * METRES_TO_THE_RIGHT.get(self.vice, 0)

    def run_step(self, input_data, timestamp):
        control = super().run_step(input_data, timestamp)
        if self.vice in OBSTACLES:
            self.obstruct(timestamp)
        elif self.vice in THROTTLES:
            control.throttle = THROTTLES[self.vice]
        elif self.vice in STEERS:
            control = carla.VehicleControl(0.3, STEERS[self.vice])
        elif self.vice == "weather":
            weather = self.world.get_weather()
            self.weathers.append((weather.cloudiness, weather.fog_density, weather.sun_altitude_angle))
        return control

    def obstruct(self, timestamp):
        if self.obstacle is None:
            self.obstacle = self.world.spawn_actor(
                self.world.get_blueprint_library().find(OBSTACLES[self.vice]), self.ahead
            )
        elif timestamp == CLEARED_AT:
            self.obstacle.destroy()

    def destroy(self):
        heroes = len(vehicles_in_role(self.world, "hero"))
        Path(os.environ["FOLDER"], "diary.json").write_text(json.dumps({"weathers": self.weathers, "heroes": heroes}))
