import carla
import py_trees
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


class Roadworks(Quiet):
    """Puts a barrier and dirt beside the road, has its own junction traffic, and suspends the blocked test for 2 s."""

    def __init__(self, hero, config):
        super().__init__(hero, config)
        for x, prop in ((24, "streetbarrier"), (28, "dirtdebris01")):
            blueprint = CarlaDataProvider.get_world().get_blueprint_library().find(f"static.prop.{prop}")
            CarlaDataProvider.get_world().spawn_actor(blueprint, carla.Transform(carla.Location(x, 6)))
        self.board = py_trees.blackboard.Blackboard()
        self.board.set("AC_SwitchActorBlockedTest", False, overwrite=True)
        self.board.set("BA_ChangeJunctionBehavior", 9, overwrite=True)

    def update(self):
        if round(GameTime.get_time(), 2) == 2:
            self.board.set("AC_SwitchActorBlockedTest", True, overwrite=True)


class ControlLoss(Quiet):
    def update(self):
        if 0.5 < GameTime.get_time() < 1:
            CarlaDataProvider.control.steer += 0.05
            self.hero.apply_control(CarlaDataProvider.control)


class Takeover(Quiet):
    """Drives with a control of its own, as no official scenario does."""

    def update(self):
        self.hero.apply_control(carla.VehicleControl(throttle=0.37))


class HazardAtSideLane(Quiet):
    """Bench2Drive's scenario of this name has bicycles."""
