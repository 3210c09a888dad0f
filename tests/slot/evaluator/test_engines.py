"""The small evaluator on another CARLA than its own, and without its scenarios."""

import pytest

from loopd.worker.world import release
from tests.support import client_python, loopd
from tests.support.evaluators import OBLIGING, copy_of_small, endings, notes, write_routes
from tests.support.runs import stamps_of, start, write_config
from tests.support.witnessed import ticks_of, witness

LIBRARY = "scenario_runner/srunner/scenariomanager"
SCORED = [("a", "scored", "completed"), ("b", "scored", "completed")]


def on_ue5(folder, scenarios):
    runner = copy_of_small(folder) | {"python": client_python("0.10.0")}
    return {"runner": runner, "routes": write_routes(folder, scenarios), "agents": {"a": {"file": OBLIGING}}}


def stand_ins(attempt):
    return {note.data["wanted"]: note.data["used"] for note in notes(attempt, "engine")}


def test_it_runs_on_ue5_with_stand_ins_that_are_stamped(tmp_path):
    """Like the real ones, this copy uses what newer Pythons and the 0.10 client no longer have."""
    tables = on_ue5(tmp_path, {"a": ["Quiet"], "b": ["Quiet"]})
    routes = tables["runner"]["root"] / "leaderboard/leaderboard/scenarios/route_scenario.py"
    habits = """self.config, self.failure = config, None
        assert pkg_resources.get_distribution("carla").version == "0.10.0" and carla.libcarla.Image is carla.Image
        assert ElementTree.parse(os.environ["ROUTES"]).getroot().getchildren()
        assert CarlaDataProvider.get_world().get_lightmanager().get_all_lights() == []"""
    routes.write_text("import pkg_resources\n" + routes.read_text().replace(habits.partition("\n")[0], habits))
    run = start(tmp_path, **tables)
    assert sorted(endings(run)) == SCORED, run.output
    for attempt in run.attempts:
        assert attempt.driver.verdict == "verified"
        assert stand_ins(attempt) == {
            "vehicle.lincoln.mkz_2020": "vehicle.lincoln.mkz", "street lights": "none", "weather": "none",
        }  # fmt: skip
    assert all("engine" in row["stamp_kinds"] for row in run.report()["attempts"])


def test_a_route_that_needs_a_bicycle_is_refused_with_the_line_that_leaves_it_out(tmp_path):
    tables = on_ue5(tmp_path, {"a": ["Quiet"], "b": ["HazardAtSideLane"], "c": ["Quiet"], "d": ["Quiet"]})
    file = tables["routes"]["file"]
    before, _, after = file.read_text().rpartition('type="Quiet" />')
    file.write_text(f'{before}type="Quiet"><blocker_model value="static.prop.camel"/></scenario>{after}')
    tables["routes"]["skip"] = ["c"]
    run = start(tmp_path, **tables)
    assert (run.status, run.attempts) == (2, [])
    assert "bicycle, for 1 route; static.prop.camel, for 1 route" in run.output
    assert 'skip = ["c", "b", "d"]' in run.output


def test_an_evaluator_for_carla_1_0_holds_its_world_in_simulation_data(tmp_path):
    runner = copy_of_small(tmp_path)
    (runner["root"] / LIBRARY / "carla_data_provider.py").rename(runner["root"] / LIBRARY / "simulation_data.py")
    for file in runner["root"].rglob("*.py"):
        text = file.read_text().replace("CarlaDataProvider", "SimulationData")
        file.write_text(text.replace("carla_data_provider", "simulation_data"))
    routes = write_routes(tmp_path, {"a": ["Quiet"], "b": ["Quiet"]})
    run = start(tmp_path, runner=runner, routes=routes, agents={"a": {"file": OBLIGING}})
    assert sorted(endings(run)) == SCORED, run.output


def test_without_scenarios_the_routes_count_and_say_so(tmp_path):
    routes = write_routes(tmp_path, {"a": ["Broken"], "b": []}) | {"run_scenarios": False}
    tables = {"runner": copy_of_small(tmp_path), "agents": {"a": {"file": OBLIGING}}}
    run = start(tmp_path, routes=routes, **tables)
    assert sorted(endings(run)) == SCORED, run.output
    stamped = {one.task.route: any("runs no scenarios" in text for text in stamps_of(one)) for one in run.attempts}
    assert stamped == {"a": True, "b": False}
    config = write_config(tmp_path, routes=routes | {"run_scenarios": True}, **tables)
    assert "routes.run_scenarios" in loopd("start", config, "--run", "run1", "--logs", run.log.parent).stderr


@pytest.mark.parametrize(("version", "meant"), [("1.0", "1.0.0"), ("0.10.0", "0.10.0"), ("0.9.15-dirty", "0.9.15")])
def test_a_version_has_three_numbers(version, meant):
    assert release(version) == meant


def test_linear_steering_turns_the_car_on_ue5_as_on_ue4(tmp_path):
    def yaws(version, **tables):
        folder = tmp_path / version
        folder.mkdir()
        runner, routes = {"python": client_python(version)}, write_routes(folder, {"a": ()})
        run = start(folder, runner=runner, routes=routes, agents={"a": witness(True, steer=0.1)}, **tables)
        assert {attempt.driver.verdict for attempt in run.attempts} == {"verified"}, run.output
        return {attempt.task.agent: ticks_of(run, attempt)[25].yaw for attempt in run.attempts}

    ue4, ue5 = yaws("0.9.16"), yaws("0.10.0", conditions={"clean": {}, "linear": {"steering": "linear"}})
    assert ue5["a@linear"] == pytest.approx(ue4["a"], abs=0.02)
    assert ue5["a@clean"] == pytest.approx(ue4["a"] / 10, abs=0.05)
