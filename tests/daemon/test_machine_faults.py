"""Whole runs in which the machine fails, or an agent says that it has."""

import json
import shlex
import time
from pathlib import Path

import psutil
import pytest

from loopd.results.reruns import floor
from tests.support import loopd
from tests.support.gate import Gate
from tests.support.runs import running, stamps_of, start

UNLUCKY = Path(__file__).with_name("agents") / "unlucky.py"
NO_MEMORY = "raise RuntimeError('CUDA out of memory. Tried to allocate 20.00 MiB')"
OFF_LANE = {"steer": -0.06, "at": 85}
ALWAYS = {"times": 99}


def fated(folder, fates, **keys):
    """The tables of a run on the routes that `fates` names. A fate comes once, on tick 10, unless it says otherwise."""
    for route, fate in fates.items():
        (folder / f"{route}.json").write_text(json.dumps({"times": 1, "at": 10} | fate))
    agent = {"file": UNLUCKY, "config": str(folder), "env": {"ROUTE": "{route}"}, **keys}
    return {"agents": {"a": agent}, "routes": {"only": list(fates)}}


def of_route(run, route):
    return [attempt for attempt in run.attempts if attempt.task.route == route]


def causes(run, route):
    return [attempt.ended.cause for attempt in of_route(run, route)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    fates = {
        "0": {"do": NO_MEMORY} | OFF_LANE,
        "1": {"do": NO_MEMORY} | ALWAYS,
        "2": {"do": "open('/dev/full', 'wb', 0).write(b'frame')"},
    }
    return start(folder, **fated(folder, fates))


def test_a_full_disk_is_not_counted_and_the_task_gets_a_new_model_server(run):
    first, again = of_route(run, "2")
    assert (first.ended.cause, again.outcome) == ("disk_full", "scored"), run.output
    assert first.outputs["model"] != again.outputs["model"]


def test_running_out_of_memory_on_one_route_every_time_counts_its_first_attempt(run):
    first, *later = of_route(run, "1")
    if later[-1].ended.memory.crowded:
        pytest.skip(later[-1].ended.memory.text)
    assert run.state.counted(first.task).id == first.id and run.status == 0, run.output
    assert (first.outcome, first.ended.outcome) == ("agent_fault", "infra_fault")
    assert floor(run.state, first) == first.record.scores.score_composed < 10


def test_running_out_of_memory_after_an_infraction_leaves_that_score_as_the_floor(run):
    first, again = of_route(run, "0")
    assert (first.ended.cause, again.record.scores.score_composed) == ("out_of_memory", 100)
    assert floor(run.state, again) == pytest.approx(first.record.scores.score_composed) and floor(run.state, again) < 50
    assert any("1 × outside_route_lanes" in stamp for stamp in stamps_of(again))


def test_an_agent_that_takes_its_process_with_it_keeps_its_infractions_and_completion(tmp_path):
    (attempt,) = start(tmp_path, **fated(tmp_path, {"0": {"do": "os._exit(0)"} | OFF_LANE}, in_process=True)).attempts
    scores, last = attempt.record.scores, attempt.infractions[-1]
    assert (attempt.outcome, attempt.record.status) == ("agent_fault", "Failed - Agent crashed")
    assert attempt.record.infractions[last.kind] == [last.message]
    assert 50 < scores.score_route < 70 and scores.score_penalty < 0.8
    assert last.game == pytest.approx(last.tick / 20) and last.speed > 1


@pytest.mark.parametrize(("tick", "counted"), [(1, 0), (10, 2)])
def test_an_agent_that_always_raises_is_halted_and_no_crash_counts_unannounced(tmp_path, tick, counted):
    fate = {"do": "raise ImportError('the GPU library is missing')", "at": tick} | ALWAYS
    run = start(tmp_path, **fated(tmp_path, dict.fromkeys("012", fate)), recovery={"halt_after": 2})
    state = run.state
    assert (run.status, state.stopped.reason, len(run.attempts)) == (1, "halted", 2)
    assert "the GPU library is missing" in state.stopped.detail
    assert len(state.missing()) == 3 - counted
    assert ("loopd void" in state.stopped.detail) == bool(counted)
    if counted:
        assert loopd(*shlex.split(state.stopped.detail.split("`")[1])[1:], cwd=tmp_path).returncode == 0
        assert len(run.state.missing()) == 3


@pytest.mark.long
def test_a_pause_of_all_processes_is_not_counted(tmp_path):
    gate, tick = Gate(tmp_path, "0"), 3
    with running(tmp_path, agents=gate.agents, routes={"only": ["0"]}, timeouts={"tick": tick}) as run:
        gate.reached("0")
        daemon = psutil.Process(run.process.pid)
        tree = [daemon, *daemon.children(recursive=True)]
        for process in tree:
            process.suspend()
        time.sleep(tick)  # This is the pause itself.
        for process in tree:
            process.resume()
        run.await_event("attempt_ended")
        gate.open()
        assert run.finish() == 0
    assert causes(run, "0") == ["stopped_outside", "completed"]


def test_reruns_and_crashes_are_in_the_summary_the_status_and_the_report(run):
    agent, status = run.report()["agents"]["a"], json.loads(loopd("status", run.log, "--json").stdout)["agents"]["a"]
    assert (agent["reruns"], agent["driving_score_floor"]) == (status["reruns"], status["driving_score_floor"])
    assert agent["reruns"] == 2 and agent["driving_score_floor"] < 25 < agent["driving_score"]
    assert "ended by a crash of the agent (1 of 3)" in agent["remarks"]
    said = f"2 reruns, score floor {agent['driving_score_floor']:.2f}, 1 route ended by a crash"
    assert all(said in " ".join(text.split()) for text in (run.output, loopd("status", run.log).stdout))


@pytest.mark.parametrize("stop", ["os.kill(os.getpid(), 9)", "os.kill(os.getppid(), 2); time.sleep(60)"])
def test_a_kill_or_ctrl_c_after_an_infraction_leaves_its_penalty_in_the_floor(tmp_path, stop):
    tables = fated(tmp_path, {"0": {"do": stop} | OFF_LANE})
    start(tmp_path, **tables)
    agent = start(tmp_path, **tables).report()["agents"]["a"]
    assert (agent["driving_score"], agent["reruns"]) == (100, 1)
    assert 50 < agent["driving_score_floor"] < 75
