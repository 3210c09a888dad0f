"""Whole runs in which something that has worked fails for a while."""

import json
import os
import resource
import shutil
from pathlib import Path

import pytest

from tests.support import LOOPD, loopd, until
from tests.support.gate import Gate, are_gone, children_of
from tests.support.runs import running, start
from tests.support.small_disk import running_on_a_small_disk, use_up_bytes, use_up_inodes

PATIENT = {"patience": None, "attempts": 1, "notify": ["sh", "-c", "echo $LOOPD_REASON >> told"]}


def fragile_launcher(folder):
    (folder / "sim.sh").write_text(
        f'[ -e down ] && {{ echo "error: no device"; exit 1; }}\nexec {LOOPD[0]} sim --port $1'
    )
    return {"kind": "managed", "command": ["sh", "sim.sh", "{port}"], "restart_every": 1}


def test_a_launch_that_has_worked_is_waited_out_in_plain_sight(tmp_path):
    gate = Gate(tmp_path, "0", "1")
    with running(tmp_path, simulator=fragile_launcher(tmp_path), agents=gate.agents, recovery=PATIENT) as run:
        run.await_event("drive_began")
        (tmp_path / "down").touch()
        gate.open()
        run.await_event("note", topic="outage")
        (alert,) = json.loads(loopd("status", run.log, "--json").stdout)["alerts"]
        (tmp_path / "down").unlink()
        assert run.finish() == 0, run.output
    assert (alert["kind"], "no device" in alert["text"]) == ("outage", True)
    assert (tmp_path / "told").read_text().split() == ["waiting", "finished"]
    assert "outage" in loopd("timeline", run.log, "--json").stdout


def test_a_log_that_cannot_be_written_pauses_the_run_and_loses_no_line(tmp_path):
    gate = Gate(tmp_path, "0")
    with running(tmp_path, routes={"only": ["0"]}, agents=gate.agents, recovery=PATIENT | {"attempts": 2}) as run:
        gate.reached("0")
        limits = resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (run.log.stat().st_size + 20, limits[1]))
        os.kill(next(one.started.pid for one in run.state.processes.values() if one.started.role == "model"), 9)
        until((tmp_path / "told").exists)
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, limits)
        gate.open()
        run.await_event("wait_began", what="disk")
        assert run.finish() == 0, run.output
    assert all(json.loads(line) for line in run.log.read_text().splitlines())


@pytest.mark.parametrize("fill", [use_up_bytes, use_up_inodes])
def test_a_full_disk_pauses_the_run_until_there_is_room(tmp_path, fill):
    gate, recovery = Gate(tmp_path, "0"), PATIENT | {"free_megabytes": 20}
    with running_on_a_small_disk(tmp_path, routes={"only": ["0"]}, agents=gate.agents, recovery=recovery) as run:
        gate.reached("0")
        child = children_of(run)["child"]
        (ballast := run.log.with_name("ballast")).mkdir()
        fill(ballast)
        until((tmp_path / "told").exists)
        until(lambda: are_gone([child]))
        shutil.rmtree(ballast)
        gate.open()
        run.process.wait(100)
    assert [attempt.ended.cause for attempt in run.attempts] == ["disk_low", "completed"], run.output
    assert (run.status, (tmp_path / "told").read_text().split()) == (0, ["waiting", "finished"])


@pytest.mark.long
def test_sockets_that_a_cleaner_removes_are_made_again(tmp_path):
    gate = Gate(tmp_path, "0", "1")
    with running(tmp_path, agents=gate.agents) as run:
        run.await_event("drive_began")
        shutil.rmtree(Path(run.state.daemon.socket).parent)
        until(lambda: len(run.events("note", topic="socket")) >= 2)
        assert loopd("slots", run.log, "1").returncode == 0
        gate.open()
        assert run.finish() == 0, run.output
    assert [attempt.outcome for attempt in run.attempts] == ["scored"] * 2


def test_an_attempt_whose_folder_cannot_be_made_does_not_end_the_daemon(tmp_path):
    gate = Gate(tmp_path, "0")
    with running(tmp_path, routes={"only": ["0"], "seeds": [0, 1]}, agents=gate.agents) as run:
        gate.reached("0")
        (run.log.with_suffix("") / "attempts" / "0002-gated-route0-seed1").touch()
        gate.open()
        assert run.finish() == 0, run.output
    assert [attempt.ended.cause for attempt in run.attempts] == ["completed", "loopd_error", "completed"]
    assert "Traceback" not in run.output
    assert loopd("why", run.log, "--attempt=2").stderr == ""


@pytest.mark.long
def test_a_route_that_dies_at_one_place_is_named(tmp_path):
    run = start(tmp_path, routes={"only": ["0"]}, simulator={"faults": ["crash@40:always"]}, recovery={"attempts": 2})
    assert "route 0 ended 2 times with simulator_died at the same place" in loopd("why", run.log).stdout
