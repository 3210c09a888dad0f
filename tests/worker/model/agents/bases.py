"""A small base class for each convention."""

import enum

from srunner.scenariomanager.carla_data_provider import CarlaDataProvider
from srunner.scenariomanager.timer import GameTime

Track = enum.Enum("Track", ["SENSORS", "MAP"])


class SensorInterface:
    def get_data(self, frame):
        raise TimeoutError("no sensor has sent anything")


class Equipped:
    def equip(self):
        self.track, self.sensor_interface = Track.SENSORS, SensorInterface()

    def __call__(self, *sensors):
        inputs = self.sensor_interface.get_data(GameTime.get_frame())
        control = self.run_step(inputs, GameTime.get_time(), *sensors)
        control.manual_gear_shift = False
        return control


class Leaderboard1(Equipped):
    def __init__(self, config):
        self.equip()
        self.setup(config)

    def set_global_plan(self, gps, world):
        self._global_plan = gps


class Leaderboard2(Equipped):
    def __init__(self, carla_host, carla_port, debug=False):
        self.equip()

    set_global_plan = Leaderboard1.set_global_plan
    get_ros_version = staticmethod(lambda: -1)


class Bench2Drive(Equipped):
    def __init__(self, carla_host, carla_port, debug=False):
        self.equip()
        self.get_hero()

    set_global_plan = Leaderboard1.set_global_plan
    get_ros_version = staticmethod(lambda: -1)

    def get_hero(self):
        actors = CarlaDataProvider.get_world().get_actors()
        self.hero_actor = next(actor for actor in actors if actor.attributes["role_name"] == "hero")


class Garage1(Equipped):
    def __init__(self, config, route_index=None):
        self.equip()
        self.setup(config, route_index)

    set_global_plan = Leaderboard1.set_global_plan


class Garage2(Equipped):
    def __init__(self, config, route_index=None):
        self.equip()

    set_global_plan = Leaderboard1.set_global_plan
    get_ros_version = staticmethod(lambda: -1)
