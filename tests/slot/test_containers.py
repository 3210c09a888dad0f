import sys

import psutil
import pytest

from loopd.preflight.checks import missing_stop
from loopd.results.live.alerts import alerts
from tests.support import loopd, until
from tests.support.engine import engine
from tests.support.runs import running, start, write_config

QUICK = {"kill": 0.5}


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (["docker", "run", "--name=c{port}", "image"], '[simulator]: stop = ["docker", "rm", "-f", "c{port}"]'),
        (["sudo", "-n", "podman", "container", "run", "image"], '["sudo", "-n", "podman", "rm", "-f", "carla-{port}"]'),
        (["sh", "-c", "cd x && docker --context a run --name 'n' i"], '["docker", "--context", "a", "rm", "-f", "n"]'),
        (["/my tools/docker", "run", "image"], 'Put "--name", "carla-{port}" after "run"'),
        (["apptainer", "run", "docker://carlasim/carla", "run", "x"], None),
        (["/opt/docker/CarlaUE4.sh", "run", "x"], None),
    ],
)  # fmt: skip
def test_a_container_needs_a_stop(command, line):
    assert line in missing_stop(command) if line else missing_stop(command) is None


def test_doctor_launches_no_container_that_it_could_not_stop(tmp_path):
    with engine(tmp_path) as mock:
        done = loopd("doctor", write_config(tmp_path, simulator=mock.simulator | {"stop": None}))
        assert done.returncode == 2 and f'stop = ["{mock.client}", "rm", "-f", "carla-{{port}}"]' in done.stdout
        assert not (mock.folder / "calls").exists()


def test_each_launch_is_stopped_once(tmp_path):
    with engine(tmp_path) as mock:
        run = start(tmp_path, simulator=mock.simulator | {"restart_every": 1}, timeouts=QUICK)
        assert (run.status, mock.calls, mock.containers) == (0, ["run", "rm", "run", "rm"], {})


@pytest.mark.long
def test_a_survivor_is_an_alert_and_keeps_its_gpu_until_it_ends(tmp_path):
    with engine(tmp_path) as mock:
        (mock.folder / "broken").touch()
        tables = {"simulator": mock.simulator | {"restart_every": 1}, "timeouts": QUICK}
        with running(tmp_path, **tables) as run:
            run.await_event("note", topic="launch_failed")
        (alert,) = (alert for alert in alerts(run.state, live=False) if alert.kind == "survivor")
        assert "the engine is busy" in alert.text and mock.calls.count("run") == 1

        (mock.folder / "broken").unlink()
        run = start(tmp_path, **tables)
        assert (run.status, mock.containers, alerts(run.state, live=False)) == (0, {}, [])


@pytest.mark.long
@pytest.mark.parametrize("reaper_too", [False, True])
def test_the_stop_runs_after_the_daemon_was_killed(tmp_path, reaper_too):
    with engine(tmp_path) as mock:
        tables = {"simulator": mock.simulator, "timeouts": QUICK, "routes": {"only": ["0"]}}
        with running(tmp_path, **tables) as run:
            run.await_event("attempt_started")
            children = psutil.Process(run.process.pid).children()
            (reaper,) = (child for child in children if "loopd.process.orphan_reaper" in child.cmdline())
            if reaper_too:
                reaper.kill()
            run.process.kill()
        if not reaper_too:
            until(lambda: not mock.containers)
        assert start(tmp_path, **tables).status == 0
        assert (mock.calls, mock.containers) == (["run", "rm", "run", "rm"], {})


def test_a_launcher_that_backgrounds_its_server_is_told_so(tmp_path):
    command = ["sh", "-c", f"{sys.executable} -m loopd sim --port {{port}} &"]
    done = loopd("doctor", write_config(tmp_path, simulator={"kind": "managed", "command": command}))
    assert done.returncode == 2 and "in the foreground" in done.stdout
