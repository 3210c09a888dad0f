"""The unmodified Leaderboards: under loopd, on their own, and beside the native runner."""

import json
import subprocess

import pytest

from loopd.formats.results import MIN_SPEED, read_results
from tests.support import ROOT, real_data
from tests.support.evaluators import ERRING, comparable, endings, notes, real_runner, starts_of_version_1_routes, stock
from tests.support.route_child import BLIND, bundled_route, drive
from tests.support.runs import start
from tests.support.simulator import simulator

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

DEMO = ROOT / "routes" / "demo.xml"


def erring(runner, **options):
    return {"a": {"file": ERRING, "python": runner["python"], "config": json.dumps(options)}}


def stock_record(runner, folder, port, route, **options):
    command = stock(runner, folder, port, DEMO, route, json.dumps(options))
    subprocess.run(**command, stdout=subprocess.DEVNULL, check=True)
    (record,) = read_results(folder / "results.json").records
    return record


def assert_two_are_scored(run, rules):
    assert [(attempt.outcome, attempt.driver.verdict) for attempt in run.attempts] == [("scored", "verified")] * 2, (
        run.output
    )
    assert run.state.header.rules == rules
    assert all(attempt.record.scores.score_route > 0 for attempt in run.attempts)


@pytest.mark.parametrize("version", ["2.0", "2.1"])
def test_version_2_scores_two_routes(tmp_path, version):
    runner = real_runner(f"LEADERBOARD_{version.replace('.', '_')}")
    assert_two_are_scored(start(tmp_path, runner=runner, agents=erring(runner)), f"leaderboard-{version}")


@pytest.mark.parametrize("in_process", [False, True])
def test_version_1_scores_two_routes(tmp_path, in_process):
    """The start of two real routes, among the Leaderboard's hundred cars and its public scenarios."""
    runner = real_runner("LEADERBOARD_1_0")
    run = start(
        tmp_path,
        simulator={"maps": real_data() / "maps"},
        runner=runner,
        routes=starts_of_version_1_routes(tmp_path),
        agents={"a": erring(runner)["a"] | {"in_process": in_process}},
    )
    assert_two_are_scored(run, "leaderboard-1.0")
    assert any(notes(attempt, "scenarios")[0].data["ran"] for attempt in run.attempts)


def test_the_record_is_that_of_the_stock_evaluator(tmp_path):
    """The agent is blind, among the evaluator's traffic, so that the records hold infractions with ids and places."""
    runner, routes = real_runner("LEADERBOARD_2_0"), ["0", "1"]
    run = start(tmp_path, runner=runner, routes={"file": DEMO, "only": routes}, agents=erring(runner, **BLIND))
    ours = {attempt.task.route: comparable(attempt.record) for attempt in run.attempts}
    theirs = {}
    for route in routes:
        with simulator("0.9.15") as port:
            theirs[route] = comparable(stock_record(runner, tmp_path, port, route, **BLIND))
    assert ours == theirs
    assert all(record["scores"]["score_composed"] < 100 for record in ours.values())


@pytest.mark.parametrize(
    ("route", "options", "kinds"),
    [
        ("1", {}, set()),
        ("0", BLIND | {"speed": 4}, {"red_light"}),
        ("1", BLIND | {"shift": [1.01, 4.01, -3.5]}, {"outside_route_lanes", "stop_infraction"}),
        ("1", BLIND | {"straight_after": 1.01}, {"route_dev", "outside_route_lanes"}),
        ("1", BLIND | {"shift": [1.01, 999, 2.9]}, {"collisions_layout", "vehicle_blocked"}),
    ],
    ids=["clean", "red light", "wrong lane and stop sign", "deviation", "pole"],
)
def test_the_native_criteria_agree_with_the_evaluators(tmp_path, route, options, kinds):
    """With no traffic, both see one drive. Minimum speed is measured against traffic, and so is left out.

    The agent's times fall between ticks, since the evaluator's clock drifts in the last digits.
    """
    runner = real_runner("LEADERBOARD_2_0")
    with simulator("0.9.15") as port:
        theirs = stock_record(runner, tmp_path, port, route, alone=True, **options)
        ours = drive(
            port, bundled_route("demo", route), tmp_path, agent=ERRING, options=options, python=runner["python"]
        )
    infractions = {kind: messages for kind, messages in theirs.infractions.items() if messages and kind != MIN_SPEED}
    assert infractions.keys() >= kinds
    assert ours.infractions == infractions
    assert ours.result["duration_game"] == pytest.approx(theirs.meta.duration_game, abs=0.051)
    assert ours.result["completion"] == pytest.approx(theirs.scores.score_route)
    assert ours.result["route_length"] == pytest.approx(theirs.meta.route_length, abs=1e-3)


@pytest.mark.parametrize(
    ("fault", "causes"), [("crash", {"simulator_died"}), ("freeze", {"simulator_lost", "child_hung"})]
)
@pytest.mark.parametrize("kind", ["native", "evaluator"])
def test_a_lost_simulator_is_seen_as_under_the_native_runner_and_the_route_is_rerun(tmp_path, kind, fault, causes):
    runner = real_runner("LEADERBOARD_2_0")
    run = start(
        tmp_path,
        simulator={"faults": [f"{fault}@50"]},
        runner=runner if kind == "evaluator" else {"python": runner["python"]},
        routes={"only": ["0"]},
        timeouts={"simulator": 10},
    )
    (_, outcome, cause), second = endings(run)
    assert (outcome, second) == ("infra_fault", ("0", "scored", "completed"))
    assert cause in causes
    given_up = [wait.began.budget for wait in run.waits(run.attempts[0]) if wait.ended and wait.ended.how == "gave_up"]
    assert given_up == ([10] if fault == "freeze" else [])
