import json
import signal
import socket
import stat
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from loopd.control import channel
from loopd.control.requests import Drain, Resize, Skip, Stop, Void
from loopd.errors import InputError
from loopd.journal.reader import is_live
from tests.support import loopd, until
from tests.support.gate import Gate, are_gone, children_of
from tests.support.runs import Run, running, start, write_config


def test_a_detached_run_is_watched_resized_and_stopped(tmp_path):
    logs = tmp_path / ("far " * 40) / "logs"
    gate = Gate(tmp_path, "2", "3", "0", "1")
    config = write_config(tmp_path, routes={"only": ["0", "1", "2", "3"]}, agents=gate.agents)
    started = loopd("start", config, "--detach", "--logs", logs, env={"HF_TOKEN": "hush", "CARLA_ROOT": "/carla"})
    run = Run(logs / "run1.log")
    try:
        assert started.returncode == 0, started.stdout + started.stderr
        second = loopd("start", "--run", "run1", "--logs", logs)
        assert (second.returncode, "another daemon" in second.stderr) == (2, True)
        control = Path(run.state.daemon.socket)
        assert [stat.S_IMODE(path.stat().st_mode) for path in (control.parent, control)] == [0o700, 0o600]
        with socket.socket(socket.AF_UNIX) as caller:
            caller.connect(str(control))
            caller.sendall(b"nonsense\n")
            assert json.loads(caller.makefile().readline())["done"] is False

        assert loopd("slots", run.log, 0).returncode == 2
        assert loopd("slots", run.log, 2).returncode == 0
        until(lambda: len(run.state.running()) == 2)
        status = json.loads(loopd("status", run.log, "--json").stdout)
        assert (status["status"], [slot["slot"] for slot in status["slots"]]) == ("running", [0, 1])
        for command in (["slots", run.log, 1], ["slots", run.log, 2], ["stop", run.log, "--after-routes"]):
            assert loopd(*command).returncode == 0
        gate.open()
        until(lambda: not is_live(run.log))
    finally:
        loopd("stop", run.log)
    assert [attempt.outcome for attempt in run.attempts] == ["scored", "scored"]
    assert run.state.stopped.reason == "stopped"
    assert [event.state for event in run.events("slot_changed", slot=1)][:4] == ["open", "draining"] * 2
    assert sorted(run.state.slots) == [0, 1]
    assert run.state.daemon.environment["CARLA_ROOT"] == "/carla"
    assert b"hush" not in run.log.read_bytes()


def test_a_void_during_the_run_reruns_the_task_and_stop_interrupts(tmp_path):
    gate = Gate(tmp_path, "5")
    with running(tmp_path, routes={"only": ["2", "5"]}, agents=gate.agents) as run:
        gate.reached("5")
        assert loopd("void", run.log, "--route", 2, "--reason", "wrong weights").returncode == 0
        gate.hold("2")
        (tmp_path / "hold-5").unlink()
        gate.reached("2")
        children = children_of(run).values()
        assert loopd("stop", run.log).returncode == 0
        assert are_gone(children)
        assert run.finish() == 1
    assert [(one.task.route, one.outcome) for one in run.attempts] == [
        ("2", "void"),
        ("5", "scored"),
        ("2", "interrupted"),
    ]

    assert loopd("accept", run.log, "--route", 2, "--reason", "they were right").returncode == 0
    assert [attempt["counted"] for attempt in run.report()["attempts"]] == [True, True, False]
    assert "they were right" in loopd("report", run.log).stdout


def test_a_request_that_a_paused_daemon_did_not_answer_is_never_carried_out(tmp_path, monkeypatch):
    gate = Gate(tmp_path, "5")
    with running(tmp_path, routes={"only": ["2", "5"]}, agents=gate.agents) as run:
        gate.reached("5")
        skip = Skip(tasks=[run.attempts[-1].task], reason="too slow")
        run.process.send_signal(signal.SIGSTOP)
        try:
            until(lambda: psutil.Process(run.process.pid).status() == psutil.STATUS_STOPPED)
            with monkeypatch.context() as patch:
                patch.setattr(channel, "PATIENCE", 0.05)
                for request in (
                    skip,
                    Void(attempts=[1], reason="wrong"),
                    Drain(slot=0),
                    Resize(slots=2),
                    Stop(now=True),
                ):
                    with pytest.raises(InputError, match="Nothing was changed"):
                        channel.send(run.log, request)
        finally:
            run.process.send_signal(signal.SIGCONT)
        with pytest.raises(InputError, match="Slot 7 is not open"):  # The daemon has by now read the others.
            channel.send(run.log, Drain(slot=7))
        assert [event.state for event in run.events("slot_changed")] == ["open"]
        gate.open()
        assert run.finish() == 0
    assert [attempt.outcome for attempt in run.attempts] == ["scored", "scored"]
    assert not run.state.skipped()


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two daemons, started together with one logs folder between them."""
    folder = tmp_path_factory.mktemp("twins")
    gate = Gate(folder, "5")
    notify = ["sh", "-c", 'echo "$0" > "$1.notified"', "{summary}", "{run}"]
    tables = {"routes": {"only": ["2", "5"]}, "agents": gate.agents, "recovery": {"notify": notify}}
    with running(folder, name="a", **tables) as first, running(folder, name="b; $x", **tables) as second:
        until(lambda: all(len(run.events("attempt_started")) == 2 for run in (first, second)))
        gate.open()
        assert (first.finish(), second.finish()) == (0, 0)
    return folder, tables, first, second


def test_two_daemons_on_one_host_share_no_port(twins):
    *_, first, second = twins
    ours, theirs = ({*dict(run.events("ports_leased")[-1].ports).values()} for run in (first, second))
    assert (len(ours), ours & theirs) == (5, set())
    assert [attempt.outcome for attempt in first.attempts + second.attempts] == ["scored"] * 4


def test_the_notify_command_gets_its_words_as_they_are(twins):
    folder, *_ = twins
    assert (folder / "b; $x.notified").read_text() == "b; $x finished: 2 of 2 counted.\n"


def test_a_void_without_a_daemon_is_rerun_by_the_next_start(twins):
    folder, tables, run, _ = twins
    assert loopd("void", run.log, "--reason", "no selection").returncode == 2
    assert loopd("void", run.log, "--slot", 7, "--reason", "no such slot").returncode == 2
    since = datetime.fromtimestamp(run.attempts[1].ended.utc - 0.01, UTC).isoformat()
    assert loopd("void", run.log, "--since", since, "--reason", "the GPU was shared").returncode == 0
    assert start(folder, name="a", **tables).status == 0
    assert [(one["route"], one["outcome"]) for one in run.report()["attempts"]] == [
        ("2", "scored"),
        ("5", "void"),
        ("5", "scored"),
    ]
    swap = loopd("accept", run.log, "--route", 5, "--reason", "it was better")
    assert (swap.returncode, "never swapped" in swap.stderr) == (2, True)
