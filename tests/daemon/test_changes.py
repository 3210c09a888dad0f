"""One score comes from one model."""

import json
import re
import sys

import pytest

from loopd.journal.reader import run_folder
from loopd.results.live.alerts import alerts
from loopd.results.sources.runs import sets_of_run
from tests.support import client_python, loopd
from tests.support.evaluators import OBLIGING, copy_of_small, write_routes
from tests.support.models import agent_file
from tests.support.results import record
from tests.support.runs import running, start

TOP = "import json\nfrom loopd.agents.route_follower import RouteFollower"
OVERWRITTEN = """
def setup(self, config):
    super().setup(config if "+" in config else '{"camera": false}')
    self.path = config.split("+")[0]
    open(self.path).read()

def destroy(self):
    open(self.path, "w").write("B")  # as a training job would
"""
HOLDS_ONE_SLOT = """
def setup(self, config):
    is_first = not os.path.exists("held")
    os.makedirs("held", exist_ok=True)
    while is_first and not os.path.exists("gate"):
        time.sleep(0.05)
"""


def causes(run):
    return [attempt.ended.cause for attempt in run.attempts]


def overwritten(folder, top=TOP, base="RouteFollower", **settings):
    (folder / "best.pth").write_text("A")
    return {"a": {"file": agent_file(folder, OVERWRITTEN, top, base), "config": str(folder / "best.pth"), **settings}}


def test_overwritten_weights_halt_the_agent_until_they_are_restored_or_accepted(tmp_path):
    agents, weights = overwritten(tmp_path), str(tmp_path / "best.pth")
    run = start(tmp_path, agents=agents)
    assert (run.status, causes(run), len(run.state.set_aside)) == (1, ["completed", "model_changed"], 1), run.output
    assert [weights in alert.text for alert in alerts(run.state, live=False) if alert.kind == "changed"] == [True]
    refused = start(tmp_path, agents=agents)
    assert refused.status == 2 and f"{weights} changed" in refused.output and "--changes" in refused.output

    (tmp_path / "best.pth").write_text("A")
    assert causes(start(tmp_path, agents=agents))[2:] == ["completed"]

    loopd("void", run.log, "--attempt", 3, "--reason", "to resume")
    assert weights in loopd("accept", run.log, "--changes", "--reason", "a better epoch").stdout
    assert start(tmp_path, agents=agents).status == 0
    stamped = [attempt for attempt in run.report()["attempts"] if "accepted" in attempt["stamp_kinds"]]
    assert len(stamped) == 1 and "a better epoch" in str(stamped[0]["stamps"])


@pytest.mark.parametrize("runner", ["evaluator", pytest.param("native", marks=pytest.mark.long)])
def test_an_agent_in_process_is_watched_too(tmp_path, runner):
    if runner == "native":
        run = start(tmp_path, agents=overwritten(tmp_path, in_process=True))
    else:
        top = f"sys.path.append({str(OBLIGING.parent)!r})\nfrom obliging import Obliging"
        tables = {"runner": copy_of_small(tmp_path), "routes": write_routes(tmp_path, {"a": ["Quiet"], "b": ["Quiet"]})}
        run = start(tmp_path, agents=overwritten(tmp_path, top, "Obliging", in_process=True), **tables)
    assert causes(run) == ["completed", "model_changed"], run.output


@pytest.mark.long
def test_a_shell_variable_that_the_code_names_refuses_a_resume_and_can_be_accepted(tmp_path):
    body = "def setup(self, config): super().setup(config); os.getenv('CRUISE'); os.getenv('TERM'); dict(os.environ)"
    file = agent_file(tmp_path, body, TOP, "RouteFollower")
    tables = {"agents": {"a": {"file": file, "config": '{"camera": false}'}}, "routes": {"only": ["0"]}}
    run = start(tmp_path, env={"CRUISE": "fast", "TERM": "a", "OTHER": "a"}, **tables)
    assert '"fast"' not in run.log.read_text()
    loopd("void", run.log, "--route", 0, "--reason", "to resume")
    refused = start(tmp_path, env={"CRUISE": "slow"}, **tables)
    assert refused.status == 2 and re.findall(r"\$\w+", refused.output) == ["$CRUISE"]
    loopd("accept", run.log, "--changes", "--reason", "meant")
    assert start(tmp_path, env={"CRUISE": "slow"}, **tables).status == 0


@pytest.mark.long
def test_a_change_is_accepted_while_the_run_goes_on(tmp_path):
    (other := tmp_path / "other").mkdir()
    waiting = {"file": agent_file(other, HOLDS_ONE_SLOT, TOP, "RouteFollower"), "cwd": other}
    with running(tmp_path, agents={"b": waiting} | overwritten(tmp_path), simulator={"slots": 2}) as run:
        run.await_event("attempt_ended", cause="model_changed")
        assert loopd("accept", run.log, "--changes", "--reason", "meant").returncode == 0
        (other / "gate").touch()
        assert (run.finish(), run.state.missing()) == (0, [])


@pytest.mark.long
def test_another_version_of_the_simulator_is_a_change(tmp_path):
    run = start(tmp_path, runner={"python": client_python("0.9.15")}, routes={"only": ["0"]})
    loopd("void", run.log, "--route", 0, "--reason", "to resume")
    resumed = start(tmp_path, routes={"only": ["0"]})
    assert (resumed.status, run.attempts[1].ended.ticks) == (1, 0)
    assert "the simulator's version was 0.9.15, and is now 0.9.16" in resumed.output


@pytest.mark.long
def test_the_model_of_a_command_is_watched_from_outside(tmp_path):
    (tmp_path / "best.pth").write_text("A")
    text = json.dumps({"_checkpoint": {"records": [record("ID").model_dump(mode="json")]}})
    code = f"import sys, time; time.sleep(2); open(sys.argv[1], 'w').write({text!r}.replace('ID', sys.argv[2]))"
    command = [sys.executable, "-c", f"{code}; open('best.pth', 'w').write('B')", "{results}", "{route}"]
    runner = {"kind": "command", "traffic": None, "command": command}
    run = start(tmp_path, runner=runner, agents={"a": {"config": "best.pth"}})
    assert causes(run) == ["completed", "model_changed"], run.output


def test_without_keep_each_route_has_a_new_model_server_that_imports_while_the_town_loads(tmp_path):
    body = "routes = []\ndef setup(self, config): super().setup(config); assert not self.routes; self.routes.append(1)"
    agent = {"file": agent_file(tmp_path, body, TOP, "RouteFollower"), "config": '{"camera": false}'}
    run = start(tmp_path, agents={"a": agent})
    assert causes(run) == ["completed"] * 2
    lives = [event.event for event in run.events() if getattr(event, "role", None) == "model"]
    assert lives == ["process_started", "process_ended"] * 2
    for attempt in run.attempts:
        waits = {wait.began.what: wait for wait in run.waits(attempt)}
        assert waits["import"].began.mono < waits["load"].began.mono


def test_a_replay_leaves_a_routes_output_alone_and_is_not_exported(tmp_path):
    body = """
    def setup(self, config): load(); super().setup(config); self.steps = []
    def run_step(self, inputs, timestamp): self.steps.append(timestamp); return super().run_step(inputs, timestamp)
    def destroy(self):
        os.system(f"echo {len(self.steps)} > $SAVE_PATH/steps")
        for path in (f"{os.environ['ROUTE']}.steps", os.environ["OUT"] + "/metric_info.json"):
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            open(path, "w").write(str(len(self.steps)))
    """
    env = {"SAVE_PATH": f"{tmp_path}/out/{{route}}", "ROUTE": "{route}", "OUT": "{folder}/out"}
    file = agent_file(tmp_path, body, f"{TOP}\ndef load(): return 1", "RouteFollower")
    agent = {"file": file, "config": '{"camera": false}', "keep": ["load"], "check_ticks": 5, "cwd": tmp_path}
    run = start(tmp_path, agents={"a": agent | {"env": env}})
    assert list(run_folder(run.log).glob("attempts/*/check-warm/out/metric_info.json")), run.output
    (results,) = sets_of_run(run.log)
    for key, result in results.counted.items():
        files = tmp_path / "out" / key.route / "steps", tmp_path / f"{key.route}.steps", results.metrics_file(result)
        assert [int(file.read_text()) for file in files] == [result.attempt.ended.ticks] * 3


def test_the_results_of_a_bundled_agent_say_so(tmp_path):
    run = start(tmp_path, agents={"mine": {"config": '{"camera": false}'}}, routes={"only": ["0"]})
    assert "bundled agent route_follower" in str(run.report()["agents"]["mine"]["remarks"])
