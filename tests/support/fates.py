"""Ending a model server in the middle of a route: by the agent's own doing, or by a signal from the test."""

import os

from tests.support import ROOT, until


class Fates:
    """Seed N meets the Nth fate. On `wait`, the agent stands until `strike` is called."""

    def __init__(self, folder, *fates):
        self._pid = folder / "pid"
        self.agent = {"file": ROOT / "tests/support/agents/doomed.py", "config": str(folder), "env": {"SEED": "{seed}"}}
        self.routes = {"only": ["0"], "seeds": list(range(len(fates)))}
        for seed, fate in enumerate(fates):
            (folder / f"fate-{seed}").write_text(fate)

    def await_victim(self):
        until(lambda: self._pid.exists() and self._pid.read_text().endswith("\n"))
        pid = int(self._pid.read_text())
        self._pid.unlink()
        return pid

    def strike(self, number):
        os.kill(self.await_victim(), number)
