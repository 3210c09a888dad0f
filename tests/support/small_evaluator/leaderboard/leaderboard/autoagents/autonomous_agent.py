from enum import Enum

from leaderboard.envs.sensor_interface import SensorInterface
from srunner.scenariomanager.timer import GameTime


class Track(Enum):
    SENSORS = "SENSORS"


class AutonomousAgent:
    def __init__(self, carla_host, carla_port, debug=False):
        self.track, self.sensor_interface = Track.SENSORS, SensorInterface()

    def get_hero(self):
        """loopd knows Bench2Drive's base class by this method."""

    def set_global_plan(self, gps_plan, world_plan):
        self._global_plan = gps_plan

    def __call__(self):
        print("=== [Agent] -- Wallclock")
        return self.run_step(self.sensor_interface.get_data(GameTime.get_frame()), GameTime.get_time())
