import resource
import subprocess

import pytest

from loopd.contract.causes import Cause
from loopd.journal.values import Task
from loopd.practice.town import Towns
from tests.support import LOOPD, loopd
from tests.support.fake_slots import NO_LOAD, World
from tests.support.gate import Gate
from tests.support.runs import SHORT_ROUTES, Run, running, start, write_config


def test_a_route_that_kills_the_simulator_is_set_aside_and_stays_in_the_denominator(tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps" / "Deadly.xodr").write_text(Towns(None).load("Practice").opendrive)
    routes = tmp_path / "routes.xml"
    routes.write_text(SHORT_ROUTES.read_text().replace('id="0" town="Practice"', 'id="0" town="Deadly"'))
    run = start(
        tmp_path,
        simulator={"maps": "maps", "faults": ["fatal-town=Deadly"]},
        routes={"file": routes},
        agents=Gate(tmp_path).agents,
        recovery={"attempts": 2},
    )
    assert (run.status, run.state.stopped.reason) == (1, "finished")
    assert sorted((one.task.route, one.outcome) for one in run.attempts) == [
        *[("0", "infra_fault")] * 2,
        ("1", "scored"),
    ]
    assert "2 attempts failed, the last with simulator_died" in run.state.set_aside[Task("gated", "0", 0)].reason
    totals = run.report()["agents"]["gated"]
    assert (totals["planned"], totals["counted"], totals["driving_score"]) == (2, 1, 50)


def test_a_wrong_checkpoint_halts_the_run_and_is_named(tmp_path):
    agent = tmp_path / "agent.py"
    agent.write_text(
        "from loopd.agents.route_follower import RouteFollower\n"
        "def get_entry_point(): return 'Loader'\n"
        "class Loader(RouteFollower):\n"
        "    def setup(self, config): open(config)\n"
    )
    run = start(
        tmp_path,
        routes={"only": None, "seeds": list(range(50))},
        agents={"loader": {"file": agent, "config": "weights.ckpt"}},
        recovery={"halt_after": 2, "patience": None, "notify": ["touch", "{reason}"]},
    )
    assert (run.status, run.state.stopped.reason) == (1, "halted")
    assert "No such file or directory: 'weights.ckpt'" in run.state.stopped.detail
    assert len(run.attempts) <= 3
    assert (tmp_path / "halted").exists()
    for told in (loopd("why", run.log), loopd("timeline", run.log)):
        assert (told.returncode, "weights.ckpt" in told.stdout) == (1, True)


def test_a_slot_that_keeps_failing_is_retired_and_the_other_goes_on(tmp_path):
    launcher = tmp_path / "launch.sh"
    launcher.write_text(f'[ "$2" = 0 ] || {{ echo "error: GPU $2 is lost"; exit 1; }}\n{LOOPD[0]} sim --port "$1"')
    gate = Gate(tmp_path, "0")
    command = ["sh", "launch.sh", "{port}", "{gpu}"]
    settings = {"kind": "managed", "command": command, "slots": 2, "gpus": [0, 1]}
    with running(tmp_path, simulator=settings, agents=gate.agents) as run:
        retired = run.await_event("slot_changed", state="retired")
        gate.open()
        assert run.finish() == 0
    assert (retired.slot, retired.detail.endswith("GPU 1 is lost")) == (1, True)


def test_a_log_that_cannot_be_written_halts_the_run_and_resumes(tmp_path):
    def cap_the_size_of_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, resource.RLIM_INFINITY))

    config = write_config(tmp_path, agents=Gate(tmp_path).agents)
    full = subprocess.run(
        [*LOOPD, "start", config], cwd=tmp_path, preexec_fn=cap_the_size_of_files, capture_output=True, text=True
    )
    assert (full.returncode, "Traceback" in full.stderr) == (1, False)
    assert "The log cannot be written" in full.stdout
    assert loopd("start", config, "--run", "run1", cwd=tmp_path).returncode == 0
    assert "agent_fault" not in {attempt.outcome for attempt in Run(tmp_path / "logs" / "run1.log").attempts}


@pytest.mark.long
def test_a_silent_simulator_is_not_blamed_on_an_agent_in_process(tmp_path):
    agent = tmp_path / "expert.py"
    agent.write_text(
        "import socket, carla\n"
        "from loopd.agents.route_follower import RouteFollower\n"
        "def get_entry_point(): return 'Expert'\n"
        "class Expert(RouteFollower):\n"
        "    def run_step(self, *_):\n"
        "        silent = socket.create_server(('127.0.0.1', 0))\n"
        "        client = carla.Client(*silent.getsockname())\n"
        "        client.set_timeout(0.1)\n"
        "        client.get_world()\n"
    )
    run = start(tmp_path, agents={"expert": {"file": agent, "in_process": True}}, recovery={"attempts": 1})
    assert [(one.outcome, one.ended.cause) for one in run.attempts] == [("infra_fault", "simulator_lost")] * 2


def test_interruptions_are_free():
    preempted = {"cause": Cause.PREEMPTED}
    assert World("A", lambda at: preempted if at.time < 9 else None, attempts=1).run().missing == []


def test_a_task_that_outlasts_two_whole_jobs_is_set_aside():
    world = World("A", lambda at: {"cause": Cause.OUTLASTED_JOB}).run()
    assert list(map(str, world.state.set_aside.values())) == ["interrupted twice for the same cause, outlasted_job"]


def test_a_void_is_not_retried_when_its_cause_repeats():
    causes = iter([Cause.FOREIGN, Cause.SYNC_LOST, Cause.FOREIGN])
    world = World("A", lambda at: {"cause": next(causes)}, attempts=9).run()
    assert (world.tries["0"], list(map(str, world.state.set_aside.values()))) == (
        3,
        ["void twice for the same cause, foreign"],
    )


def test_one_bad_route_does_not_halt_the_run():
    world = World("A", lambda at: NO_LOAD, attempts=9).run()
    assert (world.tries["0"], world.halted) == (9, "")
