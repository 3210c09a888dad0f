"""The contract as a user meets it: through `loopd start`."""

import socket
from pathlib import Path

import pytest

from loopd.journal.trace import read_trace
from tests.support import ROOT, client_python, loopd
from tests.support.runs import SHORT_ROUTES, start, write_config

AGENTS = Path(__file__).with_name("agents")
UNRULY = {"file": AGENTS / "unruly.py"}


def endings(run, agent):
    attempts = [attempt for attempt in run.attempts if attempt.task.agent == agent]
    assert len(attempts) == 2, run.output
    return attempts, {(attempt.outcome, attempt.ended.cause) for attempt in attempts}


@pytest.fixture(scope="module")
def ue5(tmp_path_factory):
    """Agents that hold the 0.9.15 client, on a simulator which that client could not talk to."""
    agent = UNRULY | {"python": client_python("0.9.15")}
    agents = {
        "nonsense": agent | {"config": "nonsense", "env": {"ROUTE": "{route}"}},
        "dialling": agent | {"env": {"DIAL": "1"}, "bypass_constructor": True},
    }
    return start(tmp_path_factory.mktemp("ue5"), runner={"python": client_python("0.10.0")}, agents=agents)


def test_an_old_client_drives_ue5_past_its_bypassed_constructor(ue5):
    attempts, ended = endings(ue5, "dialling")
    assert ended == {("scored", "completed")}
    assert {attempt.driver.verdict for attempt in attempts} == {"verified"}
    assert {note.data["version"] for note in ue5.events("note", topic="simulator")} == {"0.10.0"}


def test_nonsense_is_the_agents_fault_and_counts_with_its_partial_score(ue5):
    (nan, numbers), ended = endings(ue5, "nonsense")
    assert ended == {("agent_fault", "agent_error")}
    assert "steer is nan" in nan.ended.detail
    assert "must return a carla.VehicleControl, not (1.0, 0.0, 0.0)" in numbers.ended.detail
    counted = [attempt for attempt in ue5.report()["attempts"] if attempt["agent"] == "nonsense" and attempt["counted"]]
    assert [0 < attempt["score"] < 100 for attempt in counted] == [True, True]


@pytest.mark.long
def test_a_hanging_constructors_diagnosis_suggests_the_bypass(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        agents = {"dialling": UNRULY | {"env": {"DIAL": str(silent.getsockname()[1])}}}
        run = start(tmp_path, agents=agents, timeouts={"load": 2}, recovery={"attempts": 1})
    attempts, ended = endings(run, "dialling")
    assert (run.status, ended) == (1, {("infra_fault", "load_timeout")})
    assert all("set bypass_constructor" in attempt.ended.detail for attempt in attempts)


def test_doctor_names_what_a_profile_lacks_and_runs_none_of_the_agent(tmp_path):
    file = tmp_path / "code/leaderboard/team_code/mot_b2d_agent.py"
    file.parent.mkdir(parents=True)
    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\ndef get_entry_point(): return 'MOTAgent'")
    agents = {"automot": {"profile": "automot", "checkout": "code", "checkpoint": "weights"}}
    done = loopd("doctor", write_config(tmp_path, agents=agents))
    assert done.returncode == 2 and not (tmp_path / "ran").exists()
    assert f"needs {tmp_path}/weights/model.safetensors" in " ".join((done.stdout + done.stderr).split())


def interpreters():
    """Each that is here. The one that most published agents use is tried by default."""
    found = {python.parts[-3]: python for python in sorted(ROOT.glob(".venvs/py*-carla*/bin/python"))}
    return [pytest.param(found[name], id=name, marks=() if "py3.8-" in name else pytest.mark.long) for name in found]


@pytest.mark.parametrize("python", interpreters())
def test_route_child_and_model_server_need_only_numpy_and_carla(tmp_path, python):
    run = start(
        tmp_path,
        runner={"python": python, "traffic": 2},
        agents={"follower": {"file": "loopd:route_follower", "python": python}},
    )
    attempts, ended = endings(run, "follower")
    assert ended == {("scored", "completed")}
    assert {attempt.driver.verdict for attempt in attempts} == {"verified"}
    workers = [event for event in run.events("process_started") if event.role in ("child", "model")]
    assert [event.program for event in workers] == [str(python)] * 4


@pytest.mark.long
def test_ten_kept_routes_load_once_and_drive_as_ten_cold_ones(tmp_path):
    def agent(name, keep):
        return {"file": AGENTS / "weighty.py", "keep": keep, "env": {"LOADS": str(tmp_path / name)}}

    agents = {"cold": agent("cold", []), "warm": agent("warm", ["load_weights"])}
    run = start(tmp_path, routes={"file": SHORT_ROUTES, "only": list("01234"), "seeds": [0, 1]}, agents=agents)
    controls = {name: {} for name in agents}
    for attempt in run.attempts:
        task = attempt.task
        assert attempt.outcome == "scored"
        controls[task.agent][task.route, task.seed] = [tick.control for tick in read_trace(run.folder(attempt))[1]]
    assert len(controls["cold"]) == 10 and controls["warm"] == controls["cold"]
    assert {name: (tmp_path / name).read_text().count("loaded") for name in agents} == {"cold": 10, "warm": 1}
