"""Conditions under the unmodified evaluators, on real routes and maps, among their traffic and scenarios."""

import pytest

from tests.support import real_data
from tests.support.evaluators import bench2drive_routes, comparable, notes, real_runner, starts_of_version_1_routes
from tests.support.runs import start
from tests.support.witnessed import FAULTY, HOLD, QUEUE, attempts_of, drives_of, periods_of, seen_by, witness

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

CONDITIONS = {
    "clean": {},
    "zero": {"latency": 0},
    "queue": QUEUE,
    "hold": HOLD,
    "faulty": HOLD | FAULTY | {"latency": 0.2, "speed": {"noise": 0.1}, "weather": "HardRainNight"},
}
SENSORS = ["camera", "gps", "speed", "imu"]


def drive(folder, evaluator, agents, simulator=(), only=("24330", "25968"), **tables):
    runner = real_runner(evaluator)
    if evaluator == "BENCH2DRIVE":
        tables["routes"] = bench2drive_routes() | {"only": only}
    if evaluator == "LEADERBOARD_1_0":
        tables["routes"] = starts_of_version_1_routes(folder)
    agents = {name: agent | {"python": runner["python"]} for name, agent in agents.items()}
    simulator = {"maps": real_data() / "maps", **dict(simulator)}
    return start(folder, runner=runner, agents=agents, simulator=simulator, **tables)


def pilot(in_process=False, **options):
    return witness(in_process, sensors=SENSORS, follows=True, **options)


@pytest.fixture(scope="module", params=["BENCH2DRIVE", "LEADERBOARD_2_0", "LEADERBOARD_1_0"])
def evaluator(request):
    return request.param


@pytest.fixture(scope="module")
def run(tmp_path_factory, evaluator):
    return drive(tmp_path_factory.mktemp("conditions"), evaluator, {"a": pilot()}, conditions=CONDITIONS)


def records_of(run, agent):
    return [comparable(attempt.record) for attempt in attempts_of(run, agent)]


def test_a_latency_gives_the_controls_and_the_record_of_an_agent_that_has_it_written_in(run, evaluator, tmp_path):
    written = {mode: pilot(written=[mode, 3]) for mode in ("queue", "hold")}
    plain = drive(tmp_path, evaluator, {"a": pilot(), **written})
    assert {(one.outcome, one.driver.verdict) for one in run.attempts} == {("scored", "verified")}
    for condition, twin in {"clean": "a", "zero": "a", "queue": "queue", "hold": "hold"}.items():
        assert drives_of(run, f"a@{condition}") == drives_of(plain, twin), condition
        assert records_of(run, f"a@{condition}") == records_of(plain, twin), condition
    assert drives_of(plain, "a") != drives_of(plain, "queue") != drives_of(plain, "hold")


@pytest.mark.parametrize("skip_pictures", [True, False])
def test_the_drive_is_the_same_in_process_and_with_every_picture(run, evaluator, tmp_path, skip_pictures):
    conditions = {name: CONDITIONS[name] for name in ("queue", "hold", "faulty")}
    agents, simulator = {"a": pilot(True, prefix="other-")}, {"skip_pictures": skip_pictures}
    other = drive(tmp_path, evaluator, agents, simulator, conditions=conditions)
    assert periods_of(run, "a@faulty") == [[4], [4]]
    assert periods_of(other, "a@faulty") == [[4 if skip_pictures else 1]] * 2
    for name in (f"a@{condition}" for condition in conditions):
        assert drives_of(other, name) == drives_of(run, name), name
        assert [each["seen"] for each in seen_by(other, name)] == [each["seen"] for each in seen_by(run, name)], name


def test_one_foreign_tick_is_caught_under_each_latency(evaluator, tmp_path):
    faults, conditions = {"faults": ["hijack@60:always"]}, {"queue": QUEUE, "hold": HOLD}
    run = drive(tmp_path, evaluator, {"a": pilot()}, faults, conditions=conditions, recovery={"attempts": 1})
    assert {(one.task.agent, one.ended.cause) for one in run.attempts} == {
        ("a@queue", "foreign"),
        ("a@hold", "foreign"),
    }


def test_a_scenario_may_change_a_control_that_came_late(tmp_path):
    """ControlLoss draws from a generator that nothing seeds, so its routes cannot be compared tick for tick."""
    run = drive(tmp_path, "BENCH2DRIVE", {"a": pilot()}, only=["24340"], conditions={"queue": QUEUE, "hold": HOLD})
    assert [(one.driver.verdict, bool(notes(one, "altered"))) for one in run.attempts] == [("verified", True)] * 2
