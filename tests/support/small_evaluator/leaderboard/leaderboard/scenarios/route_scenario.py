import importlib
import inspect
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import carla
import numpy as np
import py_trees
from agents import RoadOption
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider
from srunner.scenariomanager.scenarioatomics.atomic_criteria import ActorBlockedTest, RouteCompletionTest

from loopd.worker.geo import Origin


class RouteParser:
    @staticmethod
    def parse_routes_file(path):
        return [
            SimpleNamespace(
                **route.attrib,
                keypoints=[[float(point.get(axis)) for axis in "xyz"] for point in route.iter("position")],
                scenario_configs=[SimpleNamespace(**scenario.attrib) for scenario in route.iter("scenario")],
            )
            for route in ElementTree.parse(path).iter("route")
        ]


class BackgroundBehavior:
    """It has only one of the two settings that loopd can override."""

    def __init__(self):
        self._junction_sources_max_actors = 6

    def update(self):
        cars = py_trees.blackboard.Blackboard().get("BA_ChangeJunctionBehavior")
        if cars is not None:
            self._junction_sources_max_actors = cars
            print(f"junction cars: {self._junction_sources_max_actors}")


class RouteScenario:
    """It is its own behaviour tree, in which a node that returns text ends the route."""

    def __init__(self, config):
        self.config, self.failure = config, None
        places = np.linspace(*config.keypoints, 10).tolist()
        origin = Origin.of(CarlaDataProvider.get_map().to_opendrive())
        self.route = [(carla.Transform(carla.Location(*place)), RoadOption.LANEFOLLOW) for place in places]
        fixes = [origin.gps(x, y) for x, y, _ in places]
        self.gps_route = [({"lat": lat, "lon": lon, "z": 0}, RoadOption.LANEFOLLOW) for lat, lon in fixes]
        hero = CarlaDataProvider.request_new_actor("vehicle.lincoln.mkz_2020", self.route[0][0], "hero")
        self.ego_vehicles, self.list_scenarios, self.missing_scenario_configurations = [hero], [], []
        for number, scenario in enumerate(config.scenario_configs):
            scenario.route_var_name = f"ScenarioRouteNumber{number}"
            self._build(scenario)
        self.completion = RouteCompletionTest(hero, places)
        self._others = [ActorBlockedTest(hero, min_speed=0.1, max_time=60), BackgroundBehavior()]

    def get_all_scenario_classes(self):
        folder = Path(os.environ["SCENARIO_RUNNER_ROOT"], "srunner", "scenarios")
        sys.path.insert(0, str(folder))
        modules = [importlib.import_module(path.stem) for path in folder.glob("*.py")]
        return {name: kind for module in modules for name, kind in inspect.getmembers(module, inspect.isclass)}

    def _build(self, config):
        if config.type == "FarAhead":
            self.missing_scenario_configurations.append(config)
            return
        try:
            self.list_scenarios.append(self.get_all_scenario_classes()[config.type](self.ego_vehicles[0], config))
        except Exception as error:
            print(f"\033[93mSkipping scenario '{config.name}' due to setup error: {error}")

    def iterate(self):
        return [*self.list_scenarios, self.completion, *self._others]

    def tick_once(self):
        self.failure = next((word for node in self.iterate() if (word := node.update()) is not None), None)
