import carla
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider
from srunner.scenariomanager.timer import GameTime


class Quiet:
    def __init__(self, hero, config):
        self.hero, self.config = hero, config

    def update(self):
        pass


class FarAhead(Quiet):
    """The hero never comes near enough for it to be built."""


class Broken(Quiet):
    def __init__(self, hero, config):
        raise RuntimeError("the spawn point is taken")


class ParkedLorry(Quiet):
    def __init__(self, hero, config):
        super().__init__(hero, config)
        CarlaDataProvider.request_new_actor("vehicle.lorry", carla.Transform(carla.Location(60, -1.75)), "scenario")


class ControlLoss(Quiet):
    def update(self):
        if 0.5 < GameTime.get_time() < 1:
            CarlaDataProvider.control.steer += 0.05
            self.hero.apply_control(CarlaDataProvider.control)


class Takeover(Quiet):
    """Drives with a control of its own, as no official scenario does."""

    def update(self):
        self.hero.apply_control(carla.VehicleControl(throttle=0.37))
