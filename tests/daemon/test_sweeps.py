"""Runs that grow, and races, with real processes."""

import json
import shutil
import signal

import pytest

from loopd.config.fingerprint import digest
from loopd.journal.events import AgentStopped
from loopd.journal.reader import LogReader
from loopd.journal.state import RunState
from loopd.sampling.race import decisions
from loopd.sampling.sequence import steps
from tests.support import ROOT, loopd, until
from tests.support.gate import Gate
from tests.support.graded import sweep, train
from tests.support.results import record, write_checkpoint
from tests.support.runs import Run, running, write_config
from tests.test_stored_runs import SETTINGS


def start(folder, *options, name="run1", **tables):
    return loopd("start", write_config(folder, **tables), "--run", name, *options, cwd=folder)


def test_a_released_run_gains_a_route_and_redoes_nothing(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored", tmp_path / "logs")
    run, larger = Run(tmp_path / "logs" / "v1.log"), SETTINGS | {"routes": {"only": ["0", "1", "5"]}}
    # The stored run was driven by a route follower from before the release.
    follower = digest((ROOT / "loopd" / "agents" / "route_follower.py").read_bytes())
    run.log.write_text(run.log.read_text().replace("sha256:99dc91fc9e124f8f", follower))
    assert "use --extend" in start(tmp_path, name="v1", **larger).stderr
    dropped = start(tmp_path, "--extend", name="v1", **SETTINGS | {"routes": {"only": ["0", "1"]}})
    assert (dropped.returncode, "route 5 was removed" in dropped.stderr) == (2, True)

    assert start(tmp_path, "--extend", name="v1", **larger).returncode == 0
    assert loopd("start", "--run", "v1", cwd=tmp_path).returncode == 0
    assert [attempt.task.route for attempt in run.attempts[5:]] == ["1"]
    agent = run.report()["agents"]["follower"]
    assert (agent["planned"], agent["counted"]) == (3, 3)
    assert any(said.startswith("gained 1 route (1) at") and "after 2 results" in said for said in agent["remarks"])
    (listed,) = json.loads(loopd("runs", "--json", cwd=tmp_path).stdout)["runs"]
    assert listed.items() >= {"name": "v1", "status": "finished", "routes": 3, "counted": 3}.items()


@pytest.mark.long
def test_a_live_run_gains_an_agent_and_a_route_and_opens_the_slot_that_it_had_no_use_for(tmp_path):
    gate = Gate(tmp_path, "0")
    tables = {"simulator": {"slots": 2}, "routes": {"only": ["0"]}, "agents": gate.agents}
    with running(tmp_path, **tables) as run:
        gate.reached("0")
        tables |= {"routes": {"only": ["0", "5"]}, "agents": gate.agents | SETTINGS["agents"]}
        assert "cannot be changed while" in start(tmp_path, "--extend", "--race", **tables).stderr
        done = start(tmp_path, "--extend", **tables)
        assert (done.returncode, done.stdout) == (0, "run1 has gained 1 agent (follower) and 1 route (5).\n")
        run.await_event("attempt_ended")
        gate.open()
        assert run.finish() == 0
    assert sorted(attempt.task for attempt in run.attempts) == sorted(run.state.tasks)
    assert len(run.attempts) == 4


def test_an_agent_is_stopped_against_a_file_has_no_score_and_can_be_finished(tmp_path):
    tables, run = sweep(tmp_path, 9), Run(tmp_path / "logs" / "run1.log")
    train(tmp_path, good=1)
    write_checkpoint(tmp_path / "paper.json", [record(route, 0) for route in range(9)])
    done = start(tmp_path, "--against", "paper.json", **tables)
    assert (done.returncode, "driving score" in done.stdout) == (0, False)
    assert "7 of 9 tasks counted, stopped by the race after 7 tasks: better than paper; estimate" in done.stdout
    assert [attempt.task[1:] for attempt in run.attempts] == steps(run.state)[:7]

    train(tmp_path, later=1)  # A resume neither minds a new checkpoint nor takes it up.
    assert (start(tmp_path, **tables).returncode, len(run.attempts)) == (0, 7)
    assert start(tmp_path, "--finish", **tables).returncode == 0
    assert {name: agent["driving_score"] for name, agent in run.report()["agents"].items()} == {"net-good": 100}


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_five_agents_race_through_a_kill_and_gain_a_sixth(tmp_path):
    tables = sweep(tmp_path, 30, slots=2)
    train(tmp_path, epoch1=0, epoch2=0.15, epoch3=0.3, epoch4=0.45, epoch5=1)

    def await_stops(number):
        until(lambda: len(run.events("agent_stopped")) >= number, 600)

    with running(tmp_path, options=["--race"], **tables) as run:
        await_stops(1)
        run.process.send_signal(signal.SIGKILL)
        run.finish()
    with running(tmp_path, **tables) as run:
        await_stops(2)
        train(tmp_path, epoch6=0.05)
        assert "gained 1 agent (net-epoch6)" in start(tmp_path, "--extend", **tables).stdout
        run.process.wait(900)
        assert run.finish() == 0

    logged = run.events("agent_stopped")
    assert sorted(stop.agent for stop in logged) == [f"net-epoch{n}" for n in (1, 2, 3, 4, 6)]
    reader = LogReader(run.log)
    state, again = RunState(reader.header), []
    for event in reader.read():
        if not isinstance(event, AgentStopped):
            state.apply(event)
            for stop in decisions(state):
                state.apply(stop)
                again.append(stop)
    assert [(stop.agent, str(stop)) for stop in again] == [(stop.agent, str(stop)) for stop in logged]
    assert all(sum(attempt.may_count for attempt in attempts) <= 1 for attempts in state.tasks.values())
    scores = {name: agent["driving_score"] for name, agent in run.report()["agents"].items()}
    assert {name: score for name, score in scores.items() if score is not None} == {"net-epoch5": 100}
