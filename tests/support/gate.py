"""Holding a run in the middle of a route, so that a test can act on it there."""

from pathlib import Path

import psutil

from tests.support import ROOT, until

AGENT = ROOT / "tests" / "daemon" / "agents" / "gated.py"


class Gate:
    def __init__(self, folder: Path, *held):
        self._folder = folder
        self.agents = {"gated": {"file": AGENT, "config": str(folder), "env": {"ROUTE": "{route}"}}}
        self.hold(*held)

    def hold(self, *routes):
        for route in routes:
            (self._folder / f"hold-{route}").touch()

    def reached(self, *routes):
        """Wait until an agent stands at each."""
        for route in routes:
            until((self._folder / f"held-{route}").exists)
            (self._folder / f"held-{route}").unlink()

    def open(self):
        for hold in self._folder.glob("hold-*"):
            hold.unlink()


def children_of(run):
    """The simulators, model servers and route children that the log says are running, by role."""
    return {process.started.role: psutil.Process(process.started.pid) for process in run.state.processes.values()}


def are_gone(processes):
    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))
