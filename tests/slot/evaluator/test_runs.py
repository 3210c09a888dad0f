"""Whole runs of the small evaluator."""

import json
import re

import pytest

from loopd.formats.results import read_results
from loopd.journal.trace import latest_ticks
from tests.support import loopd
from tests.support.evaluators import OBLIGING, contents, copy_of_small, endings, notes, write_routes
from tests.support.runs import stamps_of, start

ROUTES = {
    "control-loss": ["ControlLoss", "Roadworks"],
    "some-skipped": ["Broken", "ParkedLorry"],
    "all-skipped": ["Broken"],
    "never-reached": ["FarAhead"],
    "taken-over": ["Takeover"],
    "raises": ["Quiet"],
    "greedy": ["Quiet"],
}
ONCE = {"attempts": 1}


def seen_by_agent(run, attempt):
    return json.loads(next(run.folder(attempt).rglob("metric_info.json")).read_text())


def only(run, route):
    (attempt,) = (attempt for attempt in run.attempts if attempt.task.route == route)
    return attempt


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("evaluator")


@pytest.fixture(scope="module")
def tables(folder):
    return {
        "runner": copy_of_small(folder) | {"correct_gnss": False},
        "routes": write_routes(folder, ROUTES),
        "agents": {"a": {"file": OBLIGING}},
        "recovery": ONCE,
    }


@pytest.fixture(scope="module")
def files_before(tables):
    return contents(tables["runner"]["root"])


@pytest.fixture(scope="module")
def run(folder, tables, files_before):
    return start(folder, env={"PYTHONDONTWRITEBYTECODE": ""}, **tables)


def test_each_way_to_end_has_its_outcome(run):
    assert set(endings(run)) == {
        ("control-loss", "scored", "completed"),
        ("some-skipped", "void", "scenarios_skipped"),
        ("all-skipped", "void", "scenarios_skipped"),
        ("never-reached", "void", "scenarios_skipped"),
        ("taken-over", "void", "foreign"),
        ("raises", "agent_fault", "agent_error"),
        ("greedy", "infra_fault", "invalid_sensors"),
    }, run.output
    assert run.status == 1


def test_the_evaluators_record_is_the_score(run):
    for route in ("control-loss", "raises"):
        attempt = only(run, route)
        assert read_results(run.folder(attempt) / "results.json").records == [attempt.record]
    assert 0 < only(run, "raises").record.scores.score_composed < 100


def test_a_failure_names_its_cause(run):
    assert "ZeroDivisionError: the planner" in only(run, "raises").cause
    assert "only GNSS and cameras are allowed" in only(run, "greedy").cause
    assert "Broken_1 was not built: setup error: the spawn point is taken" in only(run, "all-skipped").cause


def test_the_checkout_is_left_as_it_was_and_launches_nothing(run, tables, files_before):
    assert contents(tables["runner"]["root"]) == files_before


def test_each_adaptation_is_logged(run):
    logged = {note.data["adaptation"] for note in notes(only(run, "control-loss"), "adaptation")}
    assert logged == {"watchdogs", "early_save", "server", "traffic_manager", "first_cycle"}


def test_the_model_runs_outside_the_evaluator(run):
    assert not seen_by_agent(run, only(run, "control-loss"))["in_evaluator"]


def test_a_scenarios_change_to_the_control_is_logged_and_verified(run):
    attempt = only(run, "control-loss")
    assert attempt.driver.verdict == "verified"
    assert [note.data for note in notes(attempt, "altered")] == [{"tick": 11}]
    assert not notes(only(run, "some-skipped"), "altered")


def test_without_an_override_a_scenario_has_its_own_junction_traffic(run):
    assert "junction cars: 9" in (run.folder(only(run, "control-loss")) / "child.out").read_text()


def test_skipped_scenarios_and_substitutes_are_stamped(run):
    stamps = stamps_of(only(run, "some-skipped"))
    assert "Skipped scenarios: Broken_1" in stamps
    assert "vehicle.audi.tt stood in for vehicle.lorry" in stamps
    kinds = [note.topic for note in only(run, "control-loss").notes if note.level == "stamp"]
    assert not {"scenarios", "blueprint"} & set(kinds)
    assert kinds.count("fork") == 1


def test_reversed_gnss_is_left_alone_on_request_and_stamped(run):
    attempt = only(run, "control-loss")
    assert [note.level for note in notes(attempt, "gnss")] == ["stamp"]
    assert seen_by_agent(run, attempt)["metres_off_plan"] > 3
    assert any("reverses GNSS latitude" in note.text for note in run.events("note", topic="preflight"))


def test_the_export_holds_the_counted_records_and_the_agents_files(run, folder):
    done = loopd("export", run.log, "--to", folder / "export")
    assert done.returncode == 1
    assert "2 of 7 routes, 2 with metric_info.json" in done.stdout
    records = read_results(folder / "export/a/seed0/results.json").records
    assert [record.route for record in records] == ["control-loss", "raises"]
    assert all((folder / "export/a/seed0" / record.save_name / "metric_info.json").exists() for record in records)


def test_a_resume_with_other_scenario_code_is_refused(run, tmp_path, folder, tables):
    runner = copy_of_small(tmp_path)
    with (runner["root"] / "scenario_runner/srunner/scenarios/small_scenarios.py").open("a") as file:
        file.write("EASIER = True\n")
    resumed = start(folder, **tables | {"runner": runner})
    assert resumed.status == 2
    assert "the evaluator's package srunner changed" in resumed.output
    assert "runner.root" not in resumed.output


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    """An agent in the evaluator, with overrides and a working directory of its own."""
    folder = tmp_path_factory.mktemp("in_process")
    routes = {"stands": ["FarAhead", "Roadworks"]} | {
        name: ["Quiet"] for name in ("hangs", "unready", "asks", "drives")
    }
    return start(
        folder,
        runner=copy_of_small(folder) | {"blocked_seconds": 0.5, "junction_cars": 3},
        routes=write_routes(folder, routes),
        agents={"a": {"file": OBLIGING, "in_process": True, "cwd": folder}},
        timeouts={"tick": 5},
        recovery=ONCE,
    )


def test_an_agent_in_process_has_the_same_outcomes(in_process):
    assert set(endings(in_process)) == {
        ("stands", "scored", "blocked"),
        ("hangs", "agent_fault", "agent_timeout"),
        ("unready", "infra_fault", "load_failed"),
        ("asks", "infra_fault", "simulator_lost"),
        ("drives", "scored", "completed"),
    }, in_process.output
    assert only(in_process, "hangs").record.status == "Failed - Agent crashed"
    assert only(in_process, "drives").driver.verdict == "verified"
    assert seen_by_agent(in_process, only(in_process, "drives"))["in_evaluator"]


def test_overrides_hold_against_a_scenario_and_are_stamped(in_process):
    attempt = only(in_process, "stands")
    assert attempt.record.meta.duration_game < 1
    assert set(re.findall(r"junction cars: (\d+)", (in_process.folder(attempt) / "child.out").read_text())) == {"3"}
    assert "A blocked car ends its route after 0.5 s, even during a scenario; the rules say 60" in stamps_of(attempt)
    assert "Each source at a junction has at most 3 cars; the rules say 6" in stamps_of(only(in_process, "drives"))


def test_a_scenarios_props_are_in_the_trace_unless_cars_drive_over_them(in_process):
    first = latest_ticks(in_process.folder(only(in_process, "stands")))[0]
    assert [(one.kind, one.x, one.y, one.half_length) for one in first.around.neighbours] == [("prop", 24, 6, 0.6)]


def test_gnss_is_corrected_by_default_and_stamped(in_process):
    attempt = only(in_process, "drives")
    assert seen_by_agent(in_process, attempt)["metres_off_plan"] < 0.1
    assert [note.level for note in notes(attempt, "gnss")] == ["stamp"]


def test_a_crash_is_the_simulators_and_a_file_that_changes_voids_the_attempts_after_it(tmp_path):
    run = start(
        tmp_path,
        simulator={"faults": ["crash@25"]},
        runner=copy_of_small(tmp_path),
        routes=write_routes(tmp_path, {"meddles": ["Quiet"]}),
        agents={"a": {"file": OBLIGING, "in_process": True}},
        recovery={"attempts": 2},
    )
    assert [ending[1:] for ending in endings(run)] == [("infra_fault", "simulator_died"), ("void", "evaluator_changed")]


def test_an_override_that_has_no_effect_voids_the_attempt(tmp_path):
    run = start(
        tmp_path,
        runner=copy_of_small(tmp_path) | {"junction_percent": 30},
        routes=write_routes(tmp_path, {"fine": ["Quiet"]}),
        agents={"a": {"file": OBLIGING, "in_process": True}},
        recovery=ONCE,
    )
    assert endings(run) == [("fine", "void", "override_failed")], run.output
    assert "runner.junction_percent = 30 has no effect" in run.attempts[0].cause
