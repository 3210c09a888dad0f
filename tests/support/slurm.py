"""A small stand-in for Slurm's programs, as a fixture."""

import json
import os
import shlex
import subprocess
import sys

import psutil
import pytest

from tests.support import ROOT, until

PROGRAMS = ROOT / "tests" / "remote" / "cluster" / "programs"


class SmallSlurm:
    SHIFTED = f"export PYTHONPATH={shlex.quote(str(PROGRAMS))}"

    def __init__(self, home):
        self.home = home

    def table(self, **settings):
        return {"daemon_host": "127.0.0.1", "poll": 0.2, **settings}

    def cause(self, *troubles):
        for trouble in troubles:
            (self.home / trouble).touch()

    def end(self, trouble):
        (self.home / trouble).unlink()

    @property
    def jobs(self):
        return {int(path.stem): json.loads(path.read_text()) for path in self.home.glob("*.json")}

    def process(self, job):
        return psutil.Process(until(lambda: self.jobs.get(job, {}).get("pid")))

    def run_again(self, job):
        """As after a requeue that was not cancelled in time. Returns its output."""
        env = {**os.environ, "SLURM_JOB_ID": str(job), "SLURMD_NODENAME": "n2"}
        return subprocess.run(["bash", "-c", self.jobs[job]["script"]], env=env, capture_output=True, text=True).stderr

    def is_empty(self):
        return not any(facts["state"] in ("PENDING", "RUNNING") for facts in self.jobs.values())


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    home = tmp_path / "slurm"
    home.mkdir()
    for name in ("sbatch", "squeue", "scancel", "srun"):
        command = shlex.join([sys.executable, "-S", str(PROGRAMS / "small_slurm.py"), name])
        (home / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (home / name).chmod(0o755)
    monkeypatch.setenv("SMALL_SLURM", str(home))
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    small = SmallSlurm(home)
    yield small
    until(small.is_empty)
