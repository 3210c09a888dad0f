import json

import pytest

from tests.support import loopd
from tests.support.scripted import Script, fallback, healthy


def test_a_live_run_in_json(tmp_path):
    with healthy(tmp_path / "run1.log").held():
        done = loopd("status", "--json", "--logs", tmp_path)
    run = json.loads(done.stdout)
    driving, loading = run["slots"]
    assert (done.returncode, run["status"], run["counted"], run["planned"]) == (0, "running", 2, 6)
    assert 0 < run["eta"][0] < run["eta"][1]
    assert driving["task"] == {"agent": "follower", "route": "3", "seed": 0}
    assert [driving[key] for key in ("phase", "speed", "completion", "stall")] == ["driving", 5, 50, "model"]
    assert driving["wall_game"] == pytest.approx(2)
    assert (loading["phase"], loading["driver"]) == ("loading model", "unverified")
    assert [(wait["slot"], wait["what"]) for wait in run["waits"]] == [(1, "load")]


def test_an_alert_exits_1_though_the_run_goes_on(tmp_path):
    with fallback(tmp_path / "run1.log").held():
        done = loopd("status", "run1", "--logs", tmp_path)
    assert done.returncode == 1
    assert "▸ running" in done.stdout
    assert "!! ALERT Foreign driver" in done.stdout


@pytest.mark.parametrize(("routes", "status"), [("12", 0), ("1", 1)])
def test_a_run_that_has_ended_exits_1_if_it_misses_results(tmp_path, routes, status):
    script = Script(tmp_path / "run1.log").start()
    for route in routes:
        script.attempt(route)
    done = loopd("status", script.stop().log)
    assert done.returncode == status
    assert f"{len(routes)} of 2 tasks counted" in done.stdout
