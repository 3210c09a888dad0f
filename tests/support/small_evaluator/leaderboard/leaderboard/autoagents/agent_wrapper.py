import carla
import numpy as np
from leaderboard.autoagents import autonomous_agent  # noqa: F401
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider

DECODERS = {
    "sensor.other.gnss": lambda fix: np.array([fix.latitude, fix.longitude, fix.altitude]),
    "sensor.camera.rgb": lambda image: np.array(image.raw_data).reshape(image.height, image.width, 4),
}


class AgentError(Exception):
    pass


def validate_sensor_configuration(sensors):
    if not {sensor["type"] for sensor in sensors} <= DECODERS.keys():
        raise ValueError("only GNSS and cameras are allowed")


class AgentWrapper:
    def __init__(self, agent):
        self._agent = agent

    def __call__(self):
        return self._agent()

    def setup_sensors(self, hero):
        world = CarlaDataProvider.get_world()
        self._sensors = [self._spawn(world, hero, wanted) for wanted in self._agent.sensors()]
        for _ in range(10):
            world.tick()

    def _spawn(self, world, hero, wanted):
        blueprint, interface = world.get_blueprint_library().find(wanted["type"]), self._agent.sensor_interface
        if "width" in wanted:
            blueprint.set_attribute("image_size_x", str(wanted["width"]))
            blueprint.set_attribute("image_size_y", str(wanted["height"]))
        else:
            blueprint.set_attribute("noise_lat_bias", "0.0")
        sensor = world.spawn_actor(blueprint, carla.Transform(carla.Location(z=wanted["z"])), hero)
        interface.register_sensor(wanted["id"], wanted["type"], sensor)
        sensor.listen(lambda data: interface.update_sensor(wanted["id"], DECODERS[wanted["type"]](data), data.frame))
        return sensor
