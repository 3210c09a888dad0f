"""Fix an agent, drive only its failures, and see what changed."""

import json

from tests.support import loopd
from tests.support.evaluators import write_routes
from tests.support.runs import Run, write_config

AGENT = """
import os, carla

def get_entry_point():
    return "Net"

class Net:
    setup = set_global_plan = destroy = lambda *_: None
    sensors = lambda _: []

    def run_step(self, _, seconds):
        assert seconds < 0.3 or os.environ["ROUTE"] not in BUGS
        return carla.VehicleControl(throttle=1)
"""


def test_the_daily_loop(tmp_path):
    def run(*arguments, status=0):
        done = loopd(*arguments, cwd=tmp_path, env={"COLUMNS": "200"})
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    (file := tmp_path / "net.py").write_text(f"BUGS = '234'\n{AGENT}")
    routes = write_routes(tmp_path, {name: [] for name in "1234"})
    config = write_config(tmp_path, routes=routes, agents={"net": {"file": file}}, simulator={"renders": False})
    run("start", config, "--route=1-2", "--set=agents.net.env.ROUTE={route}")
    run("start", "--run=run1", "--extend", "--route=3")  # It remembers the rest.
    assert "none of the routes that failed (2, 3)" in run("start", "--failed-in=run1", "--route=1", status=2)

    file.write_text(f"BUGS = '3'\n{AGENT}")
    assert "loopd compare run1 logs/run2.log" in run("start", "--failed-in", "run1")
    told = run("compare", "run1", "run2")
    assert "1 fixed, 1 same. No winner" in told and "official" not in told
    comparison = json.loads(run("compare", "run2", "run1", "--json"))
    assert {(each["route"], each["change"]) for each in comparison["retried"]} == {("2", "fixed"), ("3", "same")}
    assert "a biased sample" in run("report", "run2") and "biased" not in run("report", "run1")

    run("start", "--run=run2")
    assert len(Run(tmp_path / "logs/run2.log").attempts) == 2
    assert "cannot resume" in run("start", "--run=run2", "--set=agents.net.config=other", status=2)
    assert (tmp_path / "logs/run2/options.json").stat().st_mode & 0o077 == 0
