import carla
import numpy as np
from leaderboard.autoagents import autonomous_agent  # noqa: F401
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider


class AgentError(Exception):
    pass


def validate_sensor_configuration(sensors):
    if [sensor["type"] for sensor in sensors] != ["sensor.other.gnss"]:
        raise ValueError("only one GNSS is allowed")


class AgentWrapper:
    def __init__(self, agent):
        self._agent = agent

    def __call__(self):
        return self._agent()

    def setup_sensors(self, hero):
        (wanted,) = self._agent.sensors()
        world, interface = CarlaDataProvider.get_world(), self._agent.sensor_interface
        blueprint = world.get_blueprint_library().find(wanted["type"])
        blueprint.set_attribute("noise_lat_bias", "0.0")
        self._sensor = world.spawn_actor(blueprint, carla.Transform(), hero)
        interface.register_sensor(wanted["id"], wanted["type"], self._sensor)
        self._sensor.listen(
            lambda fix: interface.update_sensor(
                wanted["id"], np.array([fix.latitude, fix.longitude, fix.altitude]), fix.frame
            )
        )
        for _ in range(10):
            world.tick()
