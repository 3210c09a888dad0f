"""`loopd routes`."""

import os
import signal
import subprocess
import time

import carla
import psutil
import pytest

from loopd.config.load import load_config
from loopd.contract.generation import Placement
from loopd.formats.routes import read_routes
from loopd.generation.maps import map_file
from loopd.generation.placement import placement_rules
from loopd.worker.routes.sites import Survey
from tests.support import LOOPD, loopd, real_data
from tests.support.evaluators import copy_of_small, real_runner
from tests.support.runs import write_config

SCENARIOS = """
import py_trees

class T_Junction:
    def __init__(self, hero, config):
        self.config = config

    def update(self):
        py_trees.blackboard.Blackboard().set("ScenarioRouteNumber0", True, overwrite=True)

class VehicleTurningRoute(T_Junction):
    pass

class HardBreakRoute(T_Junction):
    pass

class BlockedIntersection(T_Junction):
    def __init__(self, hero, config):
        raise ValueError("no room for the blocker")

class PedestrianCrossing(T_Junction):
    def update(self):
        pass
"""


def routes(config, name, *options, town="Practice", count=12):
    to = config.with_name(name)
    return loopd("routes", config, "--town", town, "--count", count, "--to", to, *options, timeout=900), to


def small_config(folder):
    """The small evaluator, changed to drive the first 2 m of any route, with a few of Bench2Drive's types."""
    runner = copy_of_small(folder)
    for name, old, new in (
        ("route_scenario.py", "*config.keypoints,", "*config.keypoints[:2],"),
        ("atomic_criteria.py", "self._end - self._start", "self._end - self._start or 1"),
    ):
        (file,) = runner["root"].rglob(name)
        file.write_text(file.read_text().replace(old, new))
    (runner["root"] / "scenario_runner/srunner/scenarios/published.py").write_text(SCENARIOS)
    return write_config(folder, runner=runner)


def test_each_placement_needs_only_features_that_are_listed():
    rules = placement_rules()
    needs = {need.format(direction="left") for rule in rules.types.values() for need in rule.needs}
    assert needs - rules.features.keys() == set()


def test_native_routes_are_distinct_of_the_lengths_asked_for_and_follow_from_the_seed(tmp_path):
    config = write_config(tmp_path, routes={"file": "not-written-yet.xml"})
    (done, first), (_, again) = (routes(config, name, "--metres=60-90", "--seed=1") for name in ("a.xml", "b.xml"))
    assert done.returncode == 0, done.stderr
    made = read_routes(first)
    assert len({route.path for route in made}) == 12
    assert all(60 <= route.length <= 90 and not route.scenarios for route in made)
    assert first.read_bytes() == again.read_bytes()
    assert first.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "option", "words"),
    [
        ("taken.xml", "--seed=0", "taken.png exists"),
        ("new.xml", "--metres=200-100", "Write it like 100-200"),
        ("new.xml", "--town=Practise", "Did you mean 'Practice'?"),
        ("new.xml", "--scenarios=Accident", "has no evaluator"),
    ],
)
def test_bad_input_is_refused_with_its_fix(tmp_path, name, option, words):
    (tmp_path / "taken.png").touch()
    done, file = routes(write_config(tmp_path), name, option)
    assert (done.returncode, words in done.stderr, file.exists()) == (2, True, False), done.stderr


def test_an_evaluator_tries_each_scenario(tmp_path):
    types = "--scenarios=T_Junction,VehicleTurningRoute,Accident,HardBreakRoute"
    done, file = routes(small_config(tmp_path), "new.xml", types, "--both-engines", "--metres=60-80", count=1)
    assert done.returncode == 0, done.stderr
    assert [scenario.type for route in read_routes(file) for scenario in route.scenarios] == ["T_Junction"]
    assert "Accident: the evaluator has no such type" in done.stdout
    assert "HardBreakRoute: " in done.stdout  # whether or not its turn came
    assert "VehicleTurningRoute: it needs a bicycle" in done.stdout


@pytest.mark.long
def test_another_seed_gives_other_routes(tmp_path):
    files = [routes(write_config(tmp_path), f"{seed}.xml", f"--seed={seed}")[1] for seed in (0, 1)]
    first, second = ({route.path for route in read_routes(file)} for file in files)
    assert len(first - second) > 6


@pytest.mark.parametrize("project", ["CarlaUE4", "CarlaUnreal"])
def test_a_town_is_found_among_the_maps_that_carla_ships(tmp_path, monkeypatch, project):
    shipped = tmp_path / project / "Content/Carla/Maps/OpenDrive/Town10HD_Opt.xodr"
    shipped.parent.mkdir(parents=True)
    shipped.touch()
    monkeypatch.setenv("CARLA_ROOT", str(tmp_path))
    assert map_file("Town10HD", load_config(write_config(tmp_path)), None) == shipped


@pytest.mark.long
def test_a_scenario_that_is_skipped_or_never_triggered_is_left_out(tmp_path):
    done, file = routes(small_config(tmp_path), "new.xml", "--scenarios=BlockedIntersection,PedestrianCrossing")
    assert (done.returncode, file.exists()) == (1, False)
    assert "no room for the blocker" in done.stdout
    assert "the scenario was not triggered" in done.stdout


@pytest.mark.long
def test_ctrl_c_leaves_no_process_and_no_file(tmp_path):
    options = "--town=Practice", "--count=20", "--scenarios=T_Junction", f"--to={tmp_path / 'new.xml'}"
    with subprocess.Popen([*LOOPD, "routes", small_config(tmp_path), *options], stderr=subprocess.PIPE) as process:
        assert b"of 20 routes" in process.stderr.readline()
        family = psutil.Process(process.pid).children(recursive=True)
        os.kill(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert len(family) >= 3
    assert psutil.wait_procs(family, timeout=5)[1] == []
    assert not (tmp_path / "new.xml").exists()


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("town", "count", "types"), [("Town10HD", 200, 30), ("Town01", 30, 15), ("Town02", 30, 15), ("Town07", 30, 15)]
)
def test_bench2drive_gets_many_types_on_a_real_town_and_the_same_file_again(tmp_path, town, count, types):
    config = write_config(tmp_path, runner=real_runner("BENCH2DRIVE"), simulator={"maps": real_data() / "maps"})
    began = time.monotonic()
    done, file = routes(config, "new.xml", "--both-engines", town=town, count=count)
    print(f"{time.monotonic() - began:.0f} s", done.stdout)
    assert done.returncode == 0, done.stderr
    made = read_routes(file)
    assert len({route.scenarios[0].type for route in made}) >= types
    assert len({(route.path, route.scenarios[0].type) for route in made}) == count
    assert routes(config, "again.xml", "--both-engines", town=town, count=count)[1].read_bytes() == file.read_bytes()


def test_a_light_that_its_junction_does_not_list_is_no_site_for_a_scenario():
    town = carla.Map("Town10HD", (real_data() / "maps/Town10HD_Opt.xodr").read_text())
    sites = Survey(town).sites(Placement())
    neither = [site for site in sites if site.features.isdisjoint({"lights", "no_lights"})]
    assert [site.points[-2].junction_id for site in neither] == [468, 468]
    assert sum("lights" in site.features for site in sites) == 48
