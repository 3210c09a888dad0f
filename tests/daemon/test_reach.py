"""An agent that needs more than a model server has is driven in process, and is never scored for loopd's limit."""

from types import SimpleNamespace

import carla
import pytest

from loopd.contract.causes import Cause
from loopd.daemon.recovery.give_up import reason_to_give_up
from loopd.journal.reader import read_run
from loopd.worker.model.messages import HeroState
from tests.support import client_python, loopd
from tests.support.models import agent_file
from tests.support.runs import start
from tests.support.scripted import Script

CATCHES = """
def __init__(self, host, port, debug):
    super().__init__()
    self.address = host, port

def run_step(self, inputs, timestamp):
    try:
        if timestamp == 0.1:
            carla.Client(*self.address).get_world()
    except Exception:
        return carla.VehicleControl(throttle=1, steer=1)
    return super().run_step(inputs, timestamp)
"""


def curious(folder, top=""):
    file = agent_file(folder, CATCHES, f"from loopd.agents.route_follower import RouteFollower\n{top}", "RouteFollower")
    return {"file": file, "config": '{"camera": false}'}


def endings(run):
    return [(attempt["cause_code"], "access" in attempt["stamp_kinds"]) for attempt in run.report()["attempts"]]


def test_a_caught_reach_voids_the_attempt_and_the_agent_goes_on_in_process(tmp_path):
    tables = {"agents": {"a": curious(tmp_path)}, "recovery": {"attempts": 1}}
    run = start(tmp_path, **tables)
    assert (run.status, endings(run)) == (0, [("reached", False), ("completed", True), ("completed", True)])
    assert "carla.Client needs the simulator" in run.attempts[0].ended.detail

    loopd("void", run.log, "--route", "0", "--reason", "to resume")
    assert endings(start(tmp_path, **tables))[3:] == [("completed", True)]


def test_an_agent_that_the_runners_interpreter_cannot_import_is_halted(tmp_path):
    only_old = "if sys.executable != os.environ['OWN']:\n    import a_package_of_its_own"
    python = client_python("0.9.15")
    run = start(tmp_path, agents={"a": curious(tmp_path, only_old) | {"python": python, "env": {"OWN": python}}})
    assert (run.status, [cause for cause, _ in endings(run)]) == (1, ["reached", "not_in_process"])
    assert "a_package_of_its_own" in run.state.stopped.detail and "Set runner.python" in run.state.stopped.detail


@pytest.mark.parametrize("by_hand", [True, False])
def test_an_agent_that_is_served_by_hand_is_halted(tmp_path, by_hand):
    script = Script(tmp_path / "r.log", agents=("a",)).start()
    script.attempt("1", outcome="infra_fault", cause=Cause.REACHED)
    state, _ = read_run(script.log)
    config = SimpleNamespace(agents={"a": SimpleNamespace(by_hand=by_hand)})
    assert bool(reason_to_give_up(state, state.attempts[1], config)) == by_hand


def test_the_control_of_a_real_hero_can_be_made_again_in_the_model_server():
    control = carla.VehicleControl(0.5, 0.25, manual_gear_shift=True, gear=2)
    still = dict.fromkeys(("get_velocity", "get_acceleration", "get_angular_velocity"), carla.Vector3D)
    actor = SimpleNamespace(
        id=1,
        type_id="vehicle.x",
        attributes={},
        bounding_box=carla.BoundingBox(carla.Location(), carla.Vector3D()),
        get_transform=carla.Transform,
        get_speed_limit=float,
        get_control=lambda: control,
        **still,
    )
    assert carla.VehicleControl(*HeroState.of(actor).control) == control
