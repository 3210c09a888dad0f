"""Recognising a checkout, reading its results, and what preflight says before any route is driven."""

import shutil

import pytest

from loopd.config.fingerprint import Part, PartKey
from loopd.config.plan import load_plan
from loopd.contract.results import Findings
from loopd.errors import InputError
from loopd.preflight.checks import runner_problems
from loopd.slot.runners.evaluator import EvaluatorRunner
from tests.support import loopd
from tests.support.evaluators import OBLIGING, SMALL, copy_of_small, write_routes
from tests.support.runs import write_config

MANAGER = "leaderboard/leaderboard/scenarios/scenario_manager.py"
SCRIPT = "leaderboard/leaderboard/leaderboard_evaluator.py"
CRITERIA = "scenario_runner/srunner/scenariomanager/scenarioatomics/atomic_criteria.py"


@pytest.fixture
def root(tmp_path):
    return copy_of_small(tmp_path)["root"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def configure(root, types=("Quiet",), **keys):
    runner = {"kind": "evaluator", "traffic": None, "root": root, "carla_root": root} | keys
    routes = write_routes(root.parent, {"1": types})
    return write_config(root.parent, runner=runner, routes=routes, agents={"a": {"file": OBLIGING}})


def runner_for(root, **keys):
    return EvaluatorRunner(load_plan(configure(root, **keys)))


def refusal(root, **keys):
    (problem,) = (problem for problem in runner_problems(runner_for(root, **keys)) if not problem.warning)
    return problem.text


def test_the_rule_set_follows_the_checkout(root):
    assert runner_for(root).rules.name == "bench2drive"


def test_an_unknown_fork_runs_and_is_warned_of(root):
    (problem,) = runner_problems(runner_for(root))
    assert problem.warning
    assert problem.text.startswith("A fork of Bench2Drive: it differs in leaderboard/")


def test_a_choice_of_scripts_is_asked_for_and_is_part_of_the_fingerprint(root):
    plain = runner_for(root).fingerprint()
    shutil.copy(root / SCRIPT, root / SCRIPT.replace(".py", "_local.py"))
    assert "leaderboard_evaluator.py, leaderboard_evaluator_local.py. Set entry" in refusal(root)
    assert "Did you mean" in refusal(root, entry="leaderboard_evaluater_local.py")
    local = runner_for(root, entry="leaderboard/leaderboard_evaluator_local").fingerprint()
    assert local[PartKey(Part.EVALUATOR_SCRIPT)] == "leaderboard_evaluator_local.py"
    assert runner_for(root, entry="leaderboard_evaluator.py").fingerprint().keys() == plain.keys()


def test_a_root_above_the_evaluators_lists_them_and_each_finds_its_own_scenario_runner(root):
    below = root / "3rd_party"
    for suffix in ("", "_autopilot"):
        for part in ("leaderboard", "scenario_runner"):
            shutil.copytree(root / part, below / f"{part}{suffix}")
    shutil.rmtree(root / "leaderboard")
    assert refusal(root).endswith(f"uses: {below}/leaderboard, {below}/leaderboard_autopilot.")
    checkout = runner_for(below / "leaderboard_autopilot", carla_root=root).checkout
    assert checkout.homes["srunner"] == below / "scenario_runner_autopilot"


@pytest.mark.parametrize(
    ("part", "key"), [("leaderboard", "root"), ("scenario_runner", "scenario_runner_root"), ("PythonAPI", "carla_root")]
)
def test_a_missing_part_names_its_key(root, monkeypatch, part, key):
    monkeypatch.delenv("SCENARIO_RUNNER_ROOT", raising=False)
    shutil.rmtree(root / part)
    assert refusal(root).startswith(f"runner.{key}: there is no ")


def test_missing_weather_presets_are_refused_unless_work_dir_has_them(root, monkeypatch):
    monkeypatch.delenv("WORK_DIR", raising=False)
    (root / "leaderboard/data/weather.xml").unlink()
    assert "weather.xml is missing" in refusal(root)
    monkeypatch.setenv("WORK_DIR", str(SMALL))
    assert runner_for(root).checkout.weather_home() == SMALL


def test_a_damaged_source_file_is_named(root):
    edit(root / MANAGER, "class ScenarioManager:", "<<<<<<< HEAD")
    assert "SyntaxError: invalid syntax (scenario_manager.py, line" in refusal(root)


def test_doctor_refuses_an_empty_scenario_folder(root):
    (root / "scenario_runner/srunner/scenarios/small_scenarios.py").unlink()
    done = loopd("doctor", configure(root), cwd=root.parent)
    assert done.returncode != 0
    assert "holds no scenarios. Restore the folder" in " ".join((done.stdout + done.stderr).split())


def test_a_scenario_type_that_the_checkout_lacks_is_refused(root):
    text = refusal(root, types=["ControlLos"])
    assert "route '1' has a scenario of the type 'ControlLos'" in text
    assert "ControlLoss" in text


def test_a_missing_requirement_names_the_interpreter(root):
    edit(root / CRITERIA, "class RouteCompletionTest", "import py_trees_of_another_age\nclass RouteCompletionTest")
    text = refusal(root)
    assert "No module named 'py_trees_of_another_age'" in text
    assert "Set runner.python" in text


def test_a_key_of_another_evaluator_is_refused(root):
    assert "runner.scenarios has no meaning under Bench2Drive" in refusal(root, scenarios=root / "towns.json")


def test_the_fingerprint_holds_all_of_a_route(root):
    runner = runner_for(root)
    before = runner.fingerprint()
    edit(root.parent / "routes.xml", 'type="Quiet"', 'type="Quiet" speed="9"')
    after = EvaluatorRunner(load_plan(runner.plan.path)).fingerprint()
    assert before[Part.ROUTE_XML, "1"] != after[Part.ROUTE_XML, "1"]


@pytest.mark.parametrize(
    ("parsed", "words"),
    [
        ('weather=[] if route.get("id") == "2" else [1]', "its <weathers> holds no <weather>"),
        ('lane={"1": 0}[route.get("id")]', "KeyError: '2'"),
    ],
)
def test_a_later_route_on_which_the_evaluator_would_crash_is_named(root, parsed, words):
    edit(root / "leaderboard/leaderboard/scenarios/route_scenario.py", "**route.attrib,", f"**route.attrib, {parsed},")
    config = configure(root)
    write_routes(root.parent, {"1": ["Quiet"], "2": ["Quiet"]})
    (problem,) = runner_problems(EvaluatorRunner(load_plan(config)))
    assert f"it would crash on route '2': {words}" in problem.text
    assert all(each.warning for each in runner_problems(EvaluatorRunner(load_plan(config)), begun=["1", "2"]))


def test_a_script_that_takes_no_routes_is_sent_to_the_command_runner(root):
    edit(root / SCRIPT, "--routes", "--experiment")
    assert 'which has no flag --routes or runs no scenario. Run it with kind = "command"' in refusal(root)


def test_a_version_1_checkout_without_the_public_scenarios_is_asked_for_its_own(root):
    edit(root / SCRIPT, '"--routes", ', '"--routes", "--scenarios", ')
    with pytest.raises(InputError, match=r"runner\.scenarios: it is not set"):
        _ = runner_for(root, rules="leaderboard-1.0").worker_settings


@pytest.mark.parametrize("version", ["0.9.10", "0.9.10.1"])
def test_the_carla_of_longest6_is_not_refused(root, version):
    assert runner_for(root).simulator_problems(Findings(client=version, server=version)) == []
