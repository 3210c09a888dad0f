"""The published routes on the real maps."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import carla
import numpy as np
import pytest

from loopd.formats.routes import read_routes
from loopd.worker.native.planner import plan_route
from tests.support import real_data
from tests.support.runs import start
from tests.worker.native.layout import driven

MAPS = {"Town01": "Town01", "Town02": "Town02", "Town07": "Town07", "Town10HD": "Town10HD_Opt"}

# Runs where CARLA's own planner can be imported. It reads [[map file, keypoints], ...], and writes the plans.
OFFICIAL_PLANNER = """
import functools, json, sys, carla
from agents.navigation.global_route_planner import GlobalRoutePlanner
planner = functools.lru_cache(None)(lambda file: GlobalRoutePlanner(carla.Map("Town", open(file).read()), 1.0))
def plan(file, keypoints):
    planner(file)._previous_decision, planner(file)._intersection_end_node = -1, -1
    for start, end in zip(keypoints, keypoints[1:]):
        for waypoint, option in planner(file).trace_route(carla.Location(*start), carla.Location(*end)):
            yield waypoint.transform.location.x, waypoint.transform.location.y, int(option)
json.dump([list(plan(*route)) for route in json.load(sys.stdin)], sys.stdout)
"""


def map_file(town):
    return real_data() / "maps" / f"{MAPS[town]}.xodr"


@cache
def town_map(town):
    return carla.Map(town, map_file(town).read_text())


def on_our_maps(name):
    return [route for route in read_routes(real_data() / "routes" / name) if route.town in MAPS]


def published_lengths():
    results = json.loads((real_data() / "results" / "blue_simlingo_run1.json").read_text())
    return {one["route_id"].split("_")[1]: one["meta"]["route_length"] for one in results["_checkpoint"]["records"]}


def drive(folder, name, routes, rules):
    chosen = {"file": real_data() / "routes" / name, "only": [route.id for route in routes]}
    runner = {"kind": "native", "rules": rules, "traffic": 6}
    return driven(start(folder, simulator={"maps": real_data() / "maps"}, runner=runner, routes=chosen))


def test_bench2drive_s_routes_have_their_published_lengths():
    routes, published = on_our_maps("bench2drive220.xml"), published_lengths()
    assert len(routes) == 17
    for route in routes:
        assert plan_route(town_map(route.town), route.keypoints).length == pytest.approx(published[route.id], abs=0.001)


@pytest.mark.long
def test_every_plan_is_that_of_carla_s_own_planner():
    if not {"LOOPD_EVALUATOR_PYTHON", "CARLA_ROOT"} <= set(os.environ):
        pytest.skip("LOOPD_EVALUATOR_PYTHON and CARLA_ROOT do not say where CARLA's planner can run")
    names = "bench2drive220", "bench2drive_0.0.4_val", "lb1_devtest", "lb1_training", "lb1_testing", "longest6"
    routes = [route for name in names for route in on_our_maps(f"{name}.xml")]
    plans = subprocess.check_output(
        [os.environ["LOOPD_EVALUATOR_PYTHON"], "-B", "-c", OFFICIAL_PLANNER],
        input=json.dumps([(str(map_file(route.town)), route.keypoints) for route in routes]).encode(),
        cwd=Path(os.environ["CARLA_ROOT"], "PythonAPI", "carla"),
    )
    assert len(routes) == 54
    for route, official in zip(routes, json.loads(plans), strict=True):
        ours = [(point.x, point.y, point.option) for point in plan_route(town_map(route.town), route.keypoints).points]
        np.testing.assert_allclose(ours, official, atol=0.001, err_msg=f"{route.town}, route {route.id}")


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_route_follower_completes_bench2drive_s_routes(tmp_path_factory):
    drives = {}
    for town in MAPS:
        routes = [route for route in on_our_maps("bench2drive220.xml") if route.town == town]
        drives |= drive(tmp_path_factory.mktemp(town), "bench2drive220.xml", routes, "bench2drive")
    assert len(drives) == 17
    lengths = {name: one.record.meta.route_length for name, one in drives.items()}
    assert lengths == pytest.approx({name: published_lengths()[name] for name in drives}, abs=0.002)
    assert sum(one.record.scores.score_route == 100 for one in drives.values()) >= 15


@pytest.mark.long
def test_the_route_follower_completes_a_route_of_leaderboard_1(tmp_path):
    (one,) = drive(tmp_path, "lb1_devtest.xml", on_our_maps("lb1_devtest.xml"), "leaderboard-1.0").values()
    assert (one.record.route_id, one.record.status) == ("RouteScenario_0", "Completed")
