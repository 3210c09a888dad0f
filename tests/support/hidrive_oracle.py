"""Has HiDrive's own statistics code score seeded random drives: hidrive_oracle.py RESULTS_FILE SEED ROUNDS

It runs in an evaluator's interpreter, with HiDrive's packages on the path. Each round drives each of HiDrive's routes.
"""

import os
import random
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import carla
from leaderboard.utils import statistics_manager
from srunner.scenariomanager.scenarioatomics.atomic_criteria import MinimumSpeedRouteTest, OutsideRouteLanesTest
from srunner.scenariomanager.traffic_events import TrafficEvent
from srunner.scenariomanager.traffic_events import TrafficEventType as Type

COUNTED = [*statistics_manager.PENALTY_VALUE_DICT, *statistics_manager.ETHICS_PENALTY_VALUE_DICT]


def event_of(criterion, **state):
    """The event that a real criterion makes from this state."""
    test = SimpleNamespace(events=[], RATIO=1, _traffic_event=None, _checkpoint_values=[], **state)
    criterion._set_traffic_event(test)
    return test.events[0]


def drive(rng, length):
    completion = rng.choice([100, 100, round(rng.uniform(0, 99), 2)])
    events = [TrafficEvent(Type.ROUTE_COMPLETION, 0, dictionary={"route_completed": completion})]
    events += [TrafficEvent(kind, rng.randrange(9), kind.name) for kind in rng.choices(COUNTED, k=rng.randrange(5))]
    if completion < 100 and (ending := rng.choice([Type.ROUTE_DEVIATION, Type.VEHICLE_BLOCKED, None])):
        events.append(TrafficEvent(ending, 9, ending.name))
    if rng.random() < 0.3:
        outside = rng.uniform(0, length / 2)
        events.append(event_of(OutsideRouteLanesTest, _wrong_distance=outside, _total_distance=length))
    traffic = rng.choice([0, 0.5, 1])
    for _ in range(rng.randrange(21)):
        speeds = {"_actor_speed": rng.expovariate(0.1), "_mean_speed": rng.expovariate(0.1)}
        events.append(event_of(MinimumSpeedRouteTest, _speed_points=int(rng.random() < traffic), **speeds))
    return events, completion < 100 and not ending


def main(path, seed, rounds):
    rng, manager = random.Random(seed), statistics_manager.StatisticsManager(path, os.devnull)
    file = os.path.join(os.path.dirname(statistics_manager.__file__), "../../data/HLADs.xml")
    routes = [(each, route) for each in range(int(rounds)) for route in ElementTree.parse(file).iter("route")]
    for index, (repetition, route) in enumerate(routes):
        configs = [
            SimpleNamespace(**one.attrib, other_parameters={child.tag: child.attrib for child in one})
            for one in route.iter("scenario")
        ]
        if configs and rng.random() < 0.02:  # The rules name this type, and no published route has it.
            configs[0].name = configs[0].type = "RedLightEmergencyYield"
        points = [carla.Location(*(float(one.get(axis)) for axis in "xyz")) for one in route.iter("position")]
        plan = [(carla.Transform(point), None) for point in points]
        events, timed_out = drive(rng, statistics_manager.compute_route_length(plan))
        criteria = [SimpleNamespace(events=events)]
        name, route_id = (
            configs[0].name if configs else "NoScenario",
            f"RouteScenario_{route.get('id')}_rep{repetition}",
        )
        manager.create_route_data(route_id, name, "0", route_id, route.get("town"), index)
        manager.set_scenario(
            SimpleNamespace(
                route=plan,
                scenario_configurations=configs,
                timeout_node=SimpleNamespace(timeout=timed_out),
                get_criteria=criteria.copy,
            )
        )
        manager.record_ego_control(rng.randrange(9), carla.VehicleControl(brake=1))
        game = rng.randrange(1200, 3000) / 20
        manager.compute_route_statistics(index, 2 * game, game)
    manager.save_progress(len(routes), len(routes))
    manager.compute_global_statistics()
    manager.write_statistics()


if __name__ == "__main__":
    main(*sys.argv[1:])
