"""A file system with no locks, such as Lustre with noflock."""

import os
import signal

import pytest

from tests.support import loopd, until
from tests.support.gate import Gate
from tests.support.runs import Run, write_config

NO_LOCKS = """
import errno, fcntl

# Some of conda's Pythons lack these two names.
LOCKING = vars(fcntl).pop("F_OFD_GETLK", 36), vars(fcntl).pop("F_OFD_SETLK", 37)

def refusing(descriptor, command, *others, real=fcntl.fcntl):
    if command in LOCKING:
        raise OSError(errno.ENOLCK, "No locks available")
    return real(descriptor, command, *others)

fcntl.fcntl = refusing
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(NO_LOCKS)
    return lambda *words: loopd(*words, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")})


def test_a_run_has_one_daemon_at_a_time_and_resumes_after_a_kill(tmp_path, command):
    gate, run = Gate(tmp_path, "2"), Run(tmp_path / "logs" / "run1.log")
    start = "start", write_config(tmp_path, routes={"only": ["2"]}, agents=gate.agents), "--run", "run1"
    assert command(*start, "--detach").returncode == 0
    try:
        gate.reached("2")
        assert "another daemon is running" in command(*start).stderr
    finally:
        os.kill(run.state.daemon.pid, signal.SIGKILL)
    gate.open()
    until(lambda: command(*start).returncode == 0)
    assert [attempt.outcome for attempt in run.attempts] == ["interrupted", "scored"]
    assert command("report", "run1").returncode == 0


def test_an_owner_on_another_host_is_named_with_the_way_out(tmp_path, command):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "run1.log").touch()
    (tmp_path / "logs" / ".run1.log.owner.1").symlink_to("login2 77 5")
    said = " ".join(command("start", "--run", "run1").stderr.split())
    assert "process 77 on login2" in said and ".run1.log.owner.1" in said
