"""Run by scripts/test-slurm."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import psutil
import pytest

from tests.support import LOOPD, until
from tests.support.gate import Gate
from tests.support.runs import running

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

SETUP = "set -x; export WANDB_API_KEY=CANARY_setup; set +x"
CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser={admin}
SlurmdUser={admin}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=6821
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=6822
PartitionName=main Nodes=n1,n2 Default=YES Hidden=YES
"""


IS_ROOT = os.geteuid() == 0
AS_USER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if IS_ROOT else []


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


@pytest.fixture
def real_slurm(monkeypatch):
    if not shutil.which("slurmctld") or [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("needs slurm-wlm and a network namespace of its own: run scripts/test-slurm")
    with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:

        def serve(*command):
            daemon = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stack.callback(stack.enter_context(daemon).terminate)

        Path(home, "slurm.conf").write_text(CONF.format(home=home, host=socket.gethostname(), admin=getpass.getuser()))
        os.chmod(home, 0o755)
        Path(home, "munge.key").write_bytes(os.urandom(128))
        monkeypatch.setenv("SLURM_CONF", f"{home}/slurm.conf")
        files = (f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed", "log"))
        serve("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        until(Path(home, "munge.socket").exists)
        serve("slurmctld", "-D")
        serve("slurmd", "-D", "-N", "n1")
        serve("slurmd", "-D", "-N", "n2")
        until(lambda: ask("sinfo", "--noheader", "--Node", "--format=%T") == ["idle", "idle"])
        try:
            yield
        finally:
            ask("scancel", "--partition=main")
            until(lambda: not ask("squeue", "--noheader"))


@pytest.fixture
def folder(monkeypatch):
    """The home of a user who is not root, and who runs loopd."""
    with tempfile.TemporaryDirectory() as home:
        if IS_ROOT:
            shutil.chown(home, "nobody")
        os.chmod(home, 0o755)
        Path(home, "logs").mkdir()
        shutil.chown(Path(home, "logs"), Path(home).owner())
        monkeypatch.setenv("HOME", home)
        monkeypatch.chdir(home)
        monkeypatch.setattr("tests.support.runs.LOOPD", [*AS_USER, *LOOPD])
        yield Path(home)


def held_job(run, gate):
    """The job of a slot whose agent stands at the gate."""
    gate.reached("5")
    slot = until(lambda: [attempt.started.slot for attempt in run.state.running() if attempt.task.route == "5"])[0]
    return run.events("note", topic="job", slot=slot)[-1].data["job"]


def test_forty_tasks_through_a_cancellation_a_requeue_a_time_limit_and_a_restart(folder, real_slurm):
    stranger = ask(
        *AS_USER, "sbatch", "--parsable", "--hold", "--job-name=loopd-run1", "--output=/dev/null", "--wrap=true"
    )
    assert ask(*AS_USER, "sinfo", "--noheader") == [] or not IS_ROOT
    gate = Gate(folder, "5")
    tables = {
        "cluster": {"jobs": 2, "gpus": 0, "time_limit": 1, "daemon_host": "127.0.0.1", "poll": 1, "setup": [SETUP]},
        "routes": {"only": ["0", "1", "2", "3", "5"], "seeds": list(range(8))},
        "agents": gate.agents,
    }

    def interruptions(*causes):
        return [event for event in run.events("attempt_ended") if event.cause in causes]

    with running(folder, **tables) as run:
        until(lambda: len(run.events("attempt_ended")) >= 10, timeout=300)
        until((folder / "held-5").exists, timeout=300)
        ask("scancel", held_job(run, gate))
        until(lambda: len(interruptions("preempted")) == 1)
        ask("scontrol", "requeue", held_job(run, gate))
        until(lambda: len(interruptions("preempted")) == 2)
        until(lambda: interruptions("time_limit", "outlasted_job"), timeout=200)
        (folder / "held-5").unlink(missing_ok=True)
        gate.reached("5")
        run.process.kill()
        run.finish()
    gate.open()
    with running(folder, **tables) as run:
        assert run.finish() == 0, run.output

    state = run.state
    print(Counter((attempt.outcome, attempt.ended.cause) for attempt in run.attempts))
    assert "daemon_lost" in {attempt.ended.cause for attempt in run.attempts}
    assert not run.events("note", topic="job", level="warning")
    assert len(state.tasks) == 40
    assert all(
        [one.outcome for one in tries if one.outcome != "interrupted"] == ["scored"] for tries in state.tasks.values()
    )
    assert {note.data.get("node") for note in run.events("note", topic="job")} >= {"n1", "n2"}
    slurm = run.log.with_suffix("") / "slurm"
    assert slurm.stat().st_mode & 0o777 == 0o700
    assert {path.suffix for path in slurm.iterdir()} == {".out", ".cancelled"}
    assert run.log.stat().st_uid != 0 and "CANARY" not in run.log.read_text()
    until(lambda: ask("squeue", "--noheader", "--format=%i") == stranger)
    marked = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
    assert not [env for env in marked if env.get("SLURM_CONF") == os.environ["SLURM_CONF"] and "SLURM_JOB_ID" in env]
