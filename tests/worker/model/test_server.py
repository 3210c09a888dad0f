import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from loopd.config.agent import Agent
from loopd.process.children import pickled
from loopd.worker.model.messages import ModelFailure
from tests.support import ROOT, client_python, until
from tests.support.models import HERO, TIMEOUTS, ModelServer, agent_file, briefing, drive, route_job

INTERPRETERS = [sys.executable, *map(str, sorted(ROOT.glob(".venvs/py*-carla*/bin/python")))]
IMAGE = np.frombuffer(bytes(range(256)) * 1024, np.uint8).reshape(256, 256, 4)

# It fails in the way that its input names, so that one server serves many cases.
FRAGILE = """
def run_step(self, inputs, timestamp):
    return eval(inputs["order"][1]["code"])
"""


def failure_of(server, code):
    with pytest.raises(ModelFailure) as raised:
        drive(server, readings={"order": {"code": code}})
    return raised.value.ending, str(raised.value)


@pytest.mark.parametrize("python", INTERPRETERS, ids=lambda path: Path(path).parts[-3])
def test_each_interpreter_serves_two_routes_with_fresh_instances(tmp_path, python):
    body = """
    def run_step(self, inputs, timestamp):
        frame, image = inputs["camera"]
        image[0, 0, 1] += 1
        self.steps = getattr(self, "steps", 0) + 1
        return carla.VehicleControl(self.steps, -int(image[0, 0, 1]), frame, True, False, True, 2)
    """
    top = "print('imported')\ndef load(): print('loaded'); return 1\nPlain_setup = lambda self, config: load()"
    file = agent_file(tmp_path, body + "setup = Plain_setup", top)
    with ModelServer(tmp_path, file=file, python=python, keep=["load"]) as server:
        for route in "12":
            controls = drive(server, route, 2, {"camera": IMAGE})
            assert controls == [(1, -2, 101, True, False, True, 2), (2, -2, 102, True, False, True, 2)]
        assert (server.hello.agent, server.hello.pid) == ("tested", server.process.pid)
        assert server.output == "imported\nloaded\n"


def test_it_dials_then_imports_before_the_routes_start_and_a_load_may_outlast_a_tick(tmp_path, reported):
    file = agent_file(tmp_path, top="print('importing'); time.sleep(1.5)")
    with ModelServer(tmp_path, {"tick": 1}, file=file) as server:
        model = server.model()
        until(lambda: server.output == "importing\n")
        model.start(briefing())
        model.finish()
        waits = [(wait["what"], wait["budget"]) for wait in server.events("wait_began")]
    assert waits[:3] == [("redial", TIMEOUTS["redial"]), ("route", None), ("import", None)]
    said = [line.get("what") or line.get("how") or line["topic"] for line in reported()]
    assert said == ["load", "done", "destroy", "done", "destroyed"]


def test_it_waits_for_a_late_daemon_and_dials_again_after_a_drop(tmp_path):
    with ModelServer(tmp_path, listening=False, file=agent_file(tmp_path)) as server:
        until(lambda: server.events("wait_began"))
        server.listen()
        server.accept().close()
        assert drive(server)[0].throttle == 0.5


def test_it_gives_up_on_an_absent_daemon(tmp_path):
    with ModelServer(tmp_path, {"redial": 0.3}, listening=False, file=agent_file(tmp_path)) as server:
        assert server.process.wait(60) == 1
        assert [wait["how"] for wait in server.events("wait_ended")] == ["gave_up"]
        assert "timeouts.redial = 0.3 s" in server.output and "Traceback" not in server.output


def test_nonsense_and_exceptions_are_the_agents_error_with_a_cause(tmp_path):
    causes = {
        "None": "must return a carla.VehicleControl, not None",
        "(0.5, 0, 0)": "must return a carla.VehicleControl, not (0.5, 0, 0)",
        "carla.VehicleControl(steer=float('nan'))": "steer is nan",
        "carla.VehicleControl(brake=float('inf'))": "brake is inf",
        "1 / 0": f"ZeroDivisionError: division by zero ({tmp_path}/agent.py, line 19)",
        "sys.exit(0)": "the agent called sys.exit(0)",
        "open('/no/such/file')": "FileNotFoundError",
    }
    with ModelServer(tmp_path, file=agent_file(tmp_path, FRAGILE)) as server:
        for code, cause in causes.items():
            ending, text = failure_of(server, code)
            assert ending == "agent_error" and cause in text
        assert "Traceback" in server.output


def test_a_slow_answer_is_a_timeout_and_never_reaches_the_next_route(tmp_path):
    file = agent_file(tmp_path, FRAGILE + "def destroy(self): print('destroyed')")
    gate = tmp_path / "gate"
    with ModelServer(tmp_path, file=file) as server:
        server.timeouts["tick"] = 0.2
        late = f"[time.sleep(0.01) for _ in iter(lambda: os.path.exists('{gate}'), True)] and carla.VehicleControl(1)"
        assert failure_of(server, late) == ("agent_timeout", "the model did not answer within timeouts.tick = 0.2 s")
        gate.touch()
        server.timeouts["tick"] = 60
        assert drive(server, readings={"order": {"code": "carla.VehicleControl(2)"}})[0].throttle == 2
        assert server.output == "destroyed\n" * 2
        assert [note["level"] for note in server.notes("connection")] == ["info"]


def test_a_frozen_server_cannot_hold_the_child_in_a_large_send(tmp_path):
    with ModelServer(tmp_path, {"load": 0.3}, file=agent_file(tmp_path)) as server:
        model = server.model()
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(ModelFailure) as raised:
            model.start(briefing(opendrive="x" * 2**24))
    assert raised.value.ending == "load_timeout"


def test_a_crash_is_a_lost_model(tmp_path):
    with ModelServer(tmp_path, file=agent_file(tmp_path, FRAGILE)) as server:
        assert failure_of(server, "os._exit(3)")[0] == "model_lost"


@pytest.mark.parametrize(
    ("top", "body", "cause"),
    [
        ("import leaderboard", "", "agent.py, line 3). Add the folder that holds the leaderboard package"),
        ("import einops_of_mine", "", "agent.py, line 3). Install it in /"),
        ("def broken(:", "", "agent.py, line 3)"),
        ("", "def setup(self, config): raise OSError('no weights')", "OSError: no weights"),
        ("", "def setup(self, config): open('model/best.pth')", "'model/best.pth', in the working folder /"),
        ("", "def sensors(self): pass", "sensors() must return a list of dicts, not None"),
        ("", "del globals()['get_entry_point']", "has no get_entry_point()"),
        ("", "globals()['get_entry_point'] = lambda: 'Agnet'", "returned 'Agnet', not the name of a class"),
        ("", "del Plain.run_step", "lacks run_step()"),
        ("", "get_ros_version = staticmethod(lambda: 2)", "ROS agent"),
    ],
)
def test_a_failed_load_names_its_cause(tmp_path, top, body, cause):
    with ModelServer(tmp_path, file=agent_file(tmp_path, body, top)) as server:
        ending, text = failure_of(server, "")
    assert ending == ("invalid_sensors" if "sensors" in body else "load_failed") and cause in text


def test_an_error_in_destroy_is_only_a_note(tmp_path, reported):
    with ModelServer(tmp_path, file=agent_file(tmp_path, "def destroy(self): del self.model")) as server:
        assert drive(server) == drive(server, "2")
    notes = [line for line in reported() if line.get("topic") == "destroy"]
    assert len(notes) == 2 and "AttributeError" in notes[0]["text"]
    assert [line["event"] for line in reported()].count("asking") == 2


def test_time_is_split_between_model_and_transport(tmp_path):
    with ModelServer(tmp_path, file=agent_file(tmp_path, FRAGILE)) as server:
        model = server.model()
        model.start(briefing())
        answer = model.step(1, 0.05, {"order": {"code": "time.sleep(0.1) or carla.VehicleControl()"}}, HERO)
        model.finish()
    assert answer.model_seconds >= 0.1 and answer.transport_seconds > 0


def test_in_process_the_agent_gets_its_own_copies_and_the_real_client(tmp_path):
    body = """
    def run_step(self, inputs, timestamp):
        inputs["camera"][1][:] = 7
        carla.Client("127.0.0.1", 1)
        return carla.VehicleControl(os.getpid())
    """
    job = pickled(route_job(tmp_path, Agent(file=agent_file(tmp_path, body))))
    child = f"""if True:
        import os, pickle, numpy as np
        from loopd.worker.model.client import open_model
        from loopd.worker.model.messages import HeroState, RouteInfo
        model, image = open_model(pickle.loads({job!r})), np.zeros((4, 4, 4), "u1")
        model.start(RouteInfo("1", "Town01", "name", [], [], "", HeroState()))
        print(model.step(1, 0.05, {{"camera": image}}, HeroState()).control.throttle == os.getpid(), image.max())
        model.finish()
    """
    done = subprocess.run([client_python("0.9.15"), "-c", child], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "True 0\n", done.stderr
