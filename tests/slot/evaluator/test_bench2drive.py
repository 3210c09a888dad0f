"""The unmodified Bench2Drive, on real routes and maps."""

import json
import shutil
import subprocess

import pytest

from loopd.journal.trace import read_trace
from tests.support import loopd, real_data
from tests.support.evaluators import ERRING, bench2drive_routes, contents, endings, notes, real_runner
from tests.support.runs import Run, start, write_config

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

CONTROL_LOSS = ("24340", "24784", "24841")


def tables(runner, only=None, slots=1, **agent):
    return {
        "simulator": {"maps": real_data() / "maps", "slots": slots},
        "runner": runner,
        "routes": bench2drive_routes() | ({"only": only} if only else {}),
        "agents": {"a": {"file": ERRING, "python": runner["python"], "config": '{"overtake": true}', **agent}},
    }


@pytest.fixture(scope="module")
def runner():
    return real_runner("BENCH2DRIVE")


@pytest.fixture(scope="module")
def files_before(runner):
    return contents(runner["root"])


@pytest.fixture(scope="module")
def run(tmp_path_factory, runner, files_before):
    folder = tmp_path_factory.mktemp("bench2drive")
    settings = tables(runner, slots=2)
    settings["simulator"]["faults"] = ["late-controls=30", "map-files"]
    config = write_config(folder, **settings)
    loopd("start", config, "--logs", folder, env={"PYTHONDONTWRITEBYTECODE": ""}, timeout=1700)
    return Run(folder / "run1.log")


def test_17_routes_are_scored_and_verified_with_their_scenario_or_void_with_the_reason(run):
    last = {attempt.task.route: attempt for attempt in run.attempts}
    scored = {route: attempt for route, attempt in last.items() if attempt.outcome == "scored"}
    assert len(last) == 17
    assert len(scored) >= 15, endings(run)
    for attempt in scored.values():
        (note,) = notes(attempt, "scenarios")
        assert (attempt.driver.verdict, note.data["ran"]) == ("verified", [attempt.record.scenario_name])
    drivers = [attempt.driver for attempt in scored.values()]
    assert sum(driver.late for driver in drivers) > 0.1 * sum(driver.judged for driver in drivers)
    assert all(notes(scored[route], "altered") for route in CONTROL_LOSS)
    for route in last.keys() - scored.keys():
        assert (last[route].outcome, last[route].ended.cause) == ("void", "scenarios_skipped")
    assert {attempt.started.slot for attempt in run.attempts} == {0, 1}


def test_no_file_of_the_checkout_changes(run, runner, files_before):
    assert contents(runner["root"]) == files_before


def test_the_benchmarks_own_tools_read_the_export_and_agree(run, runner, tmp_path):
    def tool(name, *arguments):
        command = [runner["python"], "-B", runner["root"] / "tools" / name, *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    loopd("export", run.log, "--to", tmp_path)
    folder, ours = tmp_path / "a" / "seed0", run.report()["agents"]["a"]
    tool("merge_route_json.py", "-f", folder)
    merged = json.loads((folder / "merged.json").read_text())
    assert merged["eval num"] == ours["counted"]
    assert merged["driving score"] * 220 == pytest.approx(ours["driving_score"] * 17)
    assert merged["success rate"] * 220 == pytest.approx(ours["success_rate"] / 100 * 17)
    assert "Driving Smoothness" in tool(
        "efficiency_smoothness_benchmark.py", "-f", folder / "merged.json", "-m", folder
    )


def test_an_agent_in_process_is_verified_under_overrides(tmp_path, runner):
    overrides = {"junction_cars": 3, "junction_percent": 30, "blocked_seconds": 2, "blocked_speed": 0.2}
    agent = {"in_process": True, "config": '{"stand_after": 1}'}
    run = start(tmp_path, **tables(runner | overrides, ["28035"], **agent))
    assert endings(run) == [("28035", "scored", "blocked")], run.output
    (attempt,) = run.attempts
    assert attempt.driver.verdict == "verified"
    assert attempt.record.meta.duration_game < 10
    assert {key: value for note in notes(attempt, "override") for key, value in note.data.items()} == overrides


@pytest.mark.parametrize(("override", "stood"), [({"blocked_seconds": 5}, (5, 6)), ({}, (90, 200))])
def test_only_blocked_seconds_keeps_the_blocked_test_on_during_a_scenario(tmp_path, runner, override, stood):
    run = start(tmp_path, **tables(runner | override, ["24240"], config='{"stand_after": 8}'))
    (attempt,) = run.attempts
    ticks = list(read_trace(run.folder(attempt))[1])
    last_moved = max(tick.game for tick in ticks if tick.speed >= 0.1)
    assert stood[0] <= ticks[-1].game - last_moved <= stood[1], run.output


def test_a_scenarios_props_are_in_the_trace(tmp_path, runner):
    run = start(tmp_path, **tables(runner, ["24211"]))
    ticks = read_trace(run.folder(run.attempts[0]))[1]
    assert {"vehicle", "prop"} <= {one.kind for tick in ticks if tick.around for one in tick.around.neighbours}


def test_simlingos_copy_scores_with_a_stamp(tmp_path, runner):
    presets = {"WORK_DIR": str(runner["root"])}
    run = start(tmp_path, env=presets, **tables(real_runner("SIMLINGO_BENCH2DRIVE"), ["24211", "24224"]))
    assert [attempt.outcome for attempt in run.attempts] == ["scored", "scored"], run.output
    assert all(notes(attempt, "fork") for attempt in run.attempts)


@pytest.fixture
def scenarios(tmp_path, runner):
    """The scenario folder of a copy of the checkout's ScenarioRunner."""
    package = runner["root"] / "scenario_runner" / "srunner"
    return shutil.copytree(package, tmp_path / "copy" / "srunner", ignore=shutil.ignore_patterns("data")) / "scenarios"


def test_doctor_refuses_an_empty_scenario_folder(tmp_path, runner, scenarios):
    shutil.rmtree(scenarios)
    scenarios.mkdir()
    config = write_config(tmp_path, **tables(runner | {"scenario_runner_root": scenarios.parents[1]}))
    done = loopd("doctor", config, cwd=tmp_path)
    assert done.returncode != 0
    assert "holds no scenarios" in " ".join((done.stdout + done.stderr).split())


def test_a_scenario_that_fails_to_build_voids_a_perfect_score(tmp_path, runner, scenarios):
    with (scenarios / "object_crash_vehicle.py").open("a") as file:
        file.write("\nDynamicObjectCrossing._initialize_actors = lambda *_: 1 / 0\n")
    changed = runner | {"scenario_runner_root": scenarios.parents[1]}
    run = start(tmp_path, **tables(changed, ["24211"]), recovery={"attempts": 1})
    assert endings(run) == [("24211", "void", "scenarios_skipped")], run.output
    assert run.attempts[0].record.scores.score_composed == 100
    assert "division by zero" in run.attempts[0].cause
