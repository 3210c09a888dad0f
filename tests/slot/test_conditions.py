"""Conditions with real processes, under the native runner and the small evaluator."""

import contextlib
import json
import os
import statistics
import subprocess
import sys

import pytest

from loopd.contract.conditions import whole_ticks
from loopd.contract.lines import STEP, Control
from loopd.journal.facts import ControlRate
from loopd.worker.model.recording import Recording
from tests.support import client_python, loopd
from tests.support.evaluators import copy_of_small, endings, write_routes
from tests.support.runs import stamps_of, start, write_config
from tests.support.witnessed import (
    FAULTY,
    HOLD,
    QUEUE,
    WITNESS,
    attempts_of,
    drives_of,
    periods_of,
    seen_by,
    ticks_of,
    witness,
)

CONDITIONS = {"clean": {}, "queue": QUEUE, "hold": HOLD, "faulty": HOLD | FAULTY | {"latency": 0.2}}


def short(folder, runner="native", routes="ab", **tables):
    """Routes of 6 m."""
    folder.mkdir(exist_ok=True)
    tables |= {"runner": copy_of_small(folder)} if runner == "evaluator" else {}
    return start(
        folder, routes=write_routes(folder, dict.fromkeys(routes, ["Quiet"] * (runner == "evaluator"))), **tables
    )


@pytest.fixture(scope="module", params=["native", "evaluator"])
def runs(request, tmp_path_factory):
    """With overlap and skipped pictures; with neither; and with no condition."""
    folder = tmp_path_factory.mktemp(request.param)
    written = {mode: witness(True, written=[mode, 3]) for mode in ("queue", "hold")}
    quick = {"agents": {"a": witness()}, "conditions": CONDITIONS, "recording": {"ticks": 20}}
    slow = {
        "agents": {"a": witness(True, prefix="other-")},
        "conditions": {name: CONDITIONS[name] for name in ("hold", "faulty")},
        "simulator": {"skip_pictures": False},
    }
    plain = {"agents": {"a": witness(True), **written}}
    named = {"quick": quick, "slow": slow, "plain": plain}
    routes = {"quick": "ab", "slow": "a", "plain": "a"}
    return {name: short(folder / name, request.param, routes[name], **tables) for name, tables in named.items()}


def test_every_drive_is_verified(runs):
    for run in runs.values():
        assert {(one.outcome, one.driver.verdict) for one in run.attempts} == {("scored", "verified")}, run.output


@pytest.mark.parametrize(("condition", "twin"), [("clean", "a"), ("queue", "queue"), ("hold", "hold")])
def test_a_latency_drives_as_an_agent_that_has_it_written_in(runs, condition, twin):
    assert drives_of(runs["quick"], f"a@{condition}")[:1] == drives_of(runs["plain"], twin)


@pytest.mark.parametrize(("condition", "period"), [("hold", 3), ("faulty", 4)])
def test_the_drive_is_the_same_without_overlap_or_skipped_pictures(runs, condition, period):
    name = f"a@{condition}"
    assert (periods_of(runs["quick"], name), periods_of(runs["slow"], name)) == ([[period]] * 2, [[1]])
    assert drives_of(runs["quick"], name)[:1] == drives_of(runs["slow"], name)
    assert seen_by(runs["quick"], name)[0]["seen"] == seen_by(runs["slow"], name)[0]["seen"]


def test_the_agent_gets_faulty_readings_and_keeps_its_own_draws(runs):
    clean, faulty = (seen_by(runs["quick"], f"a@{name}")[0]["seen"] for name in ("clean", "faulty"))
    assert [each["draws"] for each in faulty] == [each["draws"] for each in clean[: len(faulty)]]
    assert max(each["black"] for each in clean) < 48 * 24 <= min(each["black"] for each in faulty)
    assert 0.1 < 111_000 * abs(faulty[0]["gps"][0] - clean[0]["gps"][0]) < 25


def test_a_recording_holds_what_the_agent_was_given(runs):
    run = runs["quick"]
    with (run.folder(attempts_of(run, "a@faulty")[0]) / "recording.bin").open("rb") as file:
        recorded = [observation.readings["gps"].tolist() for observation, _ in Recording(file).ticks()]
    assert recorded == [each["gps"] for each in seen_by(run, "a@faulty")[0]["seen"]]


def test_the_trace_and_the_log_say_how_late_each_answer_was(runs):
    run = runs["quick"]
    held, queued, clean = (attempts_of(run, f"a@{name}")[1] for name in ("hold", "queue", "clean"))
    ticks = ticks_of(run, held)
    assert [(tick.asked_at, tick.control) for tick in ticks[:3]] == [(0, Control(0, 0, 1))] * 3
    assert [tick.frame - tick.asked_at for tick in ticks[3:9]] == [3, 4, 5] * 2
    for attempt, answers_a_second in ((held, 20 / 3), (queued, 20)):
        (rate,) = attempt.stated(ControlRate)
        assert (rate.answers / rate.seconds, rate.mean_delay) == pytest.approx((answers_a_second, 0.15))
    assert set(stamps_of(held)) - set(stamps_of(clean)) == {'condition hold: latency = 0.15, latency_mode = "hold"'}


def test_one_foreign_tick_is_caught_under_each_latency(tmp_path):
    conditions, faults = {"queue": QUEUE, "hold": HOLD}, ["hijack@25:always"]
    tables = {"agents": {"a": witness()}, "simulator": {"faults": faults}, "recovery": {"attempts": 1}}
    run = short(tmp_path, routes="a", conditions=conditions, **tables)
    assert [(one.ended.cause, one.driver.foreign_ticks[0]) for one in run.attempts] == [("foreign", 14)] * 2


@pytest.mark.parametrize("runner", ["native", pytest.param("evaluator", marks=pytest.mark.long)])
def test_a_failure_arrives_when_the_answer_would_have(tmp_path, runner):
    agents = {"served": witness(), "inside": witness(True)}
    conditions = {"at": QUEUE | {"config": {"raise_at": [1, 10]}}}
    run = short(tmp_path, runner, "a", agents=agents, conditions=conditions, recovery={"attempts": 1})
    for name in agents:
        (first,), (later,) = (attempts_of(run, f"{name}@at-{step}") for step in (1, 10))
        assert (first.outcome, first.ended.cause) == ("infra_fault", "no_first_control")
        assert (later.ended.cause, later.ended.ticks) == ("agent_error", 12)
        assert "the planner" in later.ended.detail


def test_cameras_render_every_frame_where_they_ignore_their_sensor_tick(tmp_path):
    tables = {"agents": {"a": witness()}, "conditions": {"hold": HOLD}}
    run = short(tmp_path, simulator={"faults": ["no-sensor-tick"]}, **tables)
    assert (run.status, periods_of(run, "a@hold")) == (0, [[1], [1]])
    assert "Cameras will render every frame" in run.output


@pytest.mark.long
def test_a_camera_that_loses_its_rhythm_costs_an_attempt_and_no_score(tmp_path):
    tables = {"agents": {"a": witness()}, "conditions": {"hold": HOLD}}
    run = short(tmp_path, routes="a", simulator={"faults": ["early-picture@28"]}, **tables)
    assert endings(run) == [("a", "infra_fault", "picture_missed"), ("a", "scored", "completed")]
    assert periods_of(run, "a@hold") == [[3], [1]]


def test_a_fault_for_a_sensor_that_the_agent_lacks_is_refused_before_the_run(tmp_path):
    conditions = {"noisy": {"gnss": {"noise": 1}}, "blind": {"camera": {"mask": 1}, "config": '{"sensors": ["gps"]}'}}
    run = short(tmp_path, agents={"a": witness()}, conditions=conditions)
    assert (run.status, run.log.exists()) == (2, False)
    assert "a@blind cannot be tested: its condition sets camera, but the agent has no sensor.camera" in run.output
    assert "a@noisy cannot" not in run.output


def test_an_agent_that_needs_a_simulator_to_load_is_checked_at_its_first_attempt(tmp_path):
    needy = tmp_path / "needy.py"
    needy.write_text(WITNESS.read_text().replace("np.random.seed(1)", "assert len(self.plans[0]) > 2"))
    run = short(tmp_path, agents={"a": witness() | {"file": needy}}, conditions={"noisy": {"speed": {"noise": 0.1}}})
    assert [ending[1:] for ending in endings(run)] == [("infra_fault", "sensor_missing")]
    assert "its first attempt will check its sensors" in run.output


def test_a_wholly_masked_camera_is_not_taken_for_a_blind_simulator(tmp_path):
    run = short(tmp_path, routes="a", agents={"a": witness()}, conditions={"dark": {"camera": {"mask": 1}}})
    assert endings(run) == [("a", "scored", "completed")]
    assert {each["black"] for each in seen_by(run, "a@dark")[0]["seen"]} == {160 * 80}


@pytest.mark.parametrize("runner", ["native", "evaluator"])
def test_weather_and_ablations_reach_the_drive(tmp_path, runner):
    conditions = {
        "night": {"weather": "HardRainNight", "env": {"ABLATION": "0"}},
        "fog": {"weather": {"fog_density": 60}, "config": {"prefix": "x"}},
    }
    run = short(tmp_path, runner, "a", agents={"a": witness(True, weather=True)}, conditions=conditions)
    (night,), (fog,) = seen_by(run, "a@night"), seen_by(run, "a@fog")
    assert (night["weather"], night["variable"]) == ({"sun_altitude_angle": -90, "fog_density": 100}, "0")
    assert fog["weather"] == {"sun_altitude_angle": 70 if runner == "native" else 0, "fog_density": 60}
    assert (fog["options"], fog["variable"]) == ({"weather": True, "prefix": "x"}, None)


def test_a_simulator_with_no_weather_refuses_a_weather(tmp_path):
    tables = {"runner": {"python": client_python("0.10.0")}, "conditions": {"fog": {"weather": "WetNoon"}}}
    done = loopd("doctor", write_config(tmp_path, **tables), "--logs", tmp_path)
    assert done.returncode == 2
    assert "conditions.fog: this simulator's weather cannot be changed" in done.stdout


@pytest.mark.long
def test_measured_drives_take_turns_and_their_delays_can_be_repeated(tmp_path):
    agents = {"a": witness(sleep=0.055)}
    measured = {"own": {"latency": "measured", "latency_mode": "hold"}}
    first = short(tmp_path / "first", agents=agents, conditions=measured, simulator={"slots": 2})
    one, other = sorted((ticks_of(first, attempt) for attempt in first.attempts), key=lambda ticks: ticks[0].mono)
    assert one[-1].mono < other[0].mono
    delays = first.folder(attempts_of(first, "a@own")[0]) / "delays.txt"
    assert min(map(float, delays.read_text().split()[1:])) >= 0.05

    repeated = {"own": {"latency_file": delays, "latency_mode": "hold"}}
    again = short(tmp_path / "again", routes="a", agents={"a": witness()}, conditions=repeated)
    assert drives_of(again, "a@own") == drives_of(first, "a@own")[:1]


@pytest.mark.long
@pytest.mark.timeout(900)
def test_measured_delays_are_the_same_on_a_crowded_machine(tmp_path):
    """Each step works for 60 ms, and holds a lock for 60 ms more, which stands for the GPU."""
    agents = {"a": witness(work=0.06, sleep=0.06, gpu=str(tmp_path / "gpu"))}
    tables = {"agents": agents, "conditions": {"clean": {}, "own": {"latency": "measured", "latency_mode": "hold"}}}
    alone = short(tmp_path / "alone", **tables)
    with contextlib.ExitStack() as stack:
        for _ in range(2 * os.cpu_count()):
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        crowded = short(tmp_path / "crowded", routes="abcd", simulator={"slots": 4}, **tables)

    def delays(run):
        files = (run.folder(attempt) / "delays.txt" for attempt in attempts_of(run, "a@own"))
        return [float(word) for file in files for word in file.read_text().split()[1:]]

    def wall_seconds(run, name):
        return statistics.median(tick.model_seconds for one in attempts_of(run, name) for tick in ticks_of(run, one))

    for name, run in {"alone": alone, "crowded": crowded}.items():
        seconds, clean = delays(run), wall_seconds(run, "a@clean")
        print(f"{name}: {len(seconds)} delays of {min(seconds)} to {max(seconds)} s; a clean step takes {clean} s")
    ticks = {whole_ticks(seconds, STEP) for seconds in delays(alone) + delays(crowded)}
    assert max(ticks) - min(ticks) <= 1
    assert wall_seconds(crowded, "a@clean") > 2 * wall_seconds(alone, "a@clean")


@pytest.mark.long
def test_a_run_gains_conditions_and_drives_its_pinned_code_under_them(tmp_path):
    file = tmp_path / "agent.py"
    file.write_text(WITNESS.read_text())
    agents, routes = {"a": witness() | {"file": file}}, write_routes(tmp_path, {"a": ()})
    run = start(tmp_path, agents=agents, routes=routes)
    file.write_text(WITNESS.read_text().replace("0.75 +", "0.5 +"))
    config = write_config(tmp_path, agents=agents, routes=routes, conditions={"clean": {}, "lag": {"latency": 0}})
    command = "start", config, "--run", "run1", "--logs", run.log.parent
    assert "use --extend" in loopd(*command).stderr
    assert loopd(*command, "--extend").returncode == 0
    assert run.state.header.agents == ["a", "a@lag"]
    assert drives_of(run, "a@lag") == drives_of(run, "a")

    write_config(tmp_path, agents=agents, routes=routes, conditions={"lag": {"latency": 0.1}})
    estimate = json.loads(loopd("estimate", config, "--from", f"a={run.log}:a", "--json").stdout)
    assert estimate["agents"]["a@lag"]["measured_routes"] == 1
    assert "agents.a@lag.condition was" in loopd(*command).stderr
