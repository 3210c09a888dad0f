import json
from pathlib import Path
from typing import get_args

import pytest

from loopd.config import agent as config
from loopd.worker.model import conventions
from loopd.worker.model.messages import ModelFailure
from tests.support import client_python, until
from tests.support.models import ModelServer, agent_file, drive

AGENTS = Path(__file__).with_name("agents")
SECOND_GENERATION = "get_ros_version() __init__(str,int,int) set_global_plan(list,list) setup(str) sensors() sensors()"
CALLS = {
    ("Leaderboard1", "leaderboard-1.0"): (
        "__init__(str) setup(str) sensors() set_global_plan(list,list) sensors() run_step(dict,float) destroy()"
    ),
    ("Leaderboard2", "leaderboard-2.x"): f"{SECOND_GENERATION} run_step(dict,float) destroy()",
    ("Bench2Drive", "bench2drive"): f"{SECOND_GENERATION} run_step(dict,float) destroy()",
    ("Garage1", "garage-1"): (
        "__init__(str,str) setup(str,str) sensors() set_global_plan(list,list) sensors() "
        "run_step(dict,float,list) destroy(NoneType)"
    ),
    ("Garage2", "garage-2"): (
        "get_ros_version() __init__(str,str) set_global_plan(list,list) setup(str,str,StandIn) sensors() sensors() "
        "run_step(dict,float,list) destroy(NoneType)"
    ),
}


def probe(folder, base, routes="1", **settings):
    env = {"PROBE_BASE": f"bases.{base}", "PROBE_LOG": "{folder}/calls.jsonl"}
    settings = {"file": AGENTS / "probe.py", "config": "a+b", "python": client_python("0.9.15"), **settings}
    with ModelServer(folder, env=env, **settings) as server:
        for route in routes:
            drive(server, route, readings={"speed": {"speed": 1.0}})
    logs = [(attempt / "calls.jsonl").read_text().splitlines() for attempt in server.attempts]
    return server, [[json.loads(line) for line in log] for log in logs]


def outline(calls):
    def kind(form):
        return form.rpartition(".")[2] if isinstance(form, str) else "list" if "list" in form else "dict"

    return " ".join(f"{call['call']}({','.join(map(kind, call['arguments']))})" for call in calls)


def only(calls, name):
    (call,) = (call for call in calls if call["call"] == name)
    return call


@pytest.mark.parametrize(("base", "name"), CALLS)
def test_the_base_class_decides_the_calls(tmp_path, base, name):
    server, (first, second) = probe(tmp_path, base, routes="12")
    assert [note["data"] for note in server.notes("convention")] == [{"convention": name}] * 2
    assert outline(first) == CALLS[base, name]
    assert outline(second) == CALLS[base, name].replace(" sensors()", "", 1)
    assert only(second, "setup")["config"] == ("a+b+RouteScenario_2_rep0" if name == "bench2drive" else "a+b")
    assert only(second, "set_global_plan")["ends"] == [[10, 20], [10, 139]]
    step = only(second, "run_step")
    assert (step["time"], step["current"]) == (0.05, True)
    assert step["arguments"][0] == {"speed": {"tuple": ["int", {"speed": "numpy.float64"}]}}


def test_the_config_overrules_the_base_class(tmp_path):
    server, (calls,) = probe(tmp_path, "Leaderboard2", convention="bench2drive")
    assert only(calls, "setup")["config"] == "a+b+RouteScenario_1_rep0"
    assert "the config says so" in server.notes("convention")[0]["text"]


@pytest.mark.parametrize("base", ["Leaderboard1", "Bench2Drive", "Garage1"])
def test_a_bypassed_constructor_still_leads_to_one_setup(tmp_path, base):
    server, (calls,) = probe(tmp_path, base, bypass_constructor=True)
    names = [call["call"] for call in calls]
    assert "__init__" not in names and names.count("setup") == 1 and only(calls, "run_step")["current"]
    assert "constructor" not in [wait["what"] for wait in server.events("wait_began")]


def test_a_hanging_constructor_is_left_as_an_open_wait(tmp_path):
    body = "def __init__(self, host, port, debug): time.sleep(600)"
    with ModelServer(tmp_path, file=agent_file(tmp_path, body)) as server:
        server.timeouts["load"] = 0.1
        with pytest.raises(ModelFailure, match=r"timeouts\.load"):
            drive(server)
        wait = until(lambda: [wait for wait in server.events("wait_began") if wait["what"] == "constructor"])[0]
        assert wait["wait"] not in [ended["wait"] for ended in server.events("wait_ended")]


def test_no_control_under_a_base_class_has_a_clear_cause(tmp_path):
    file = agent_file(tmp_path, "def run_step(self, *_): pass", "import bases", "bases.Leaderboard2, Plain")
    with ModelServer(tmp_path, file=file, path=[AGENTS]) as server, pytest.raises(ModelFailure) as raised:
        drive(server)
    assert "run_step must return a carla.VehicleControl, but 'NoneType'" in str(raised.value)


@pytest.mark.parametrize(
    "members",
    [{}, {"__init__": lambda self: None}, {"__init__": lambda self, *args: None}, {"get_hero": lambda self: None}],
)
def test_with_no_base_class_the_convention_is_2x(members):
    agent_class = type("Agent", (), {"set_global_plan": None, **members})
    assert conventions.detect(agent_class)[0].name == "leaderboard-2.x"


def test_the_config_knows_every_convention():
    assert set(get_args(config.Convention)) == set(conventions.CONVENTIONS)
