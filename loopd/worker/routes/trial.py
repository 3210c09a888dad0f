"""Tries a route under the user's evaluator, as an attempt would: is its scenario built and triggered, with no error?

The evaluator is imported once. Each trial is a fork of that process, so that no trial can affect the next one.
"""

from __future__ import annotations

import json
import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.results import EVALUATOR_FACTS, ROUTE_FILE
from loopd.worker import evaluator, report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, after
from loopd.worker.evaluator.trial_agent import OVER
from loopd.worker.routes import sliding_agent

_NOT_THE_SITES_FAULT = (Cause.SIMULATOR_LOST, Cause.FOREIGN_MANAGER, Cause.LOAD_FAILED, Cause.INVALID_SENSORS)


class TrialsBroken(Exception):
    """The trial failed for a reason that another site would not fix."""


class Trials:
    def __init__(self, job: RouteJob) -> None:
        self._job, self._folder = job, Path(job.folder)
        evaluator.agent.export_environment(job)
        modules = EvaluatorModules(job.checkout)
        self.types = set(modules.routes.RouteScenario.get_all_scenario_classes(None))
        after(modules.routes.RouteScenario, "__init__")(sliding_agent.ROUTES.append)
        # At a route's end the manager waits for a thread that sleeps for a second at a time.
        managers = vars(sys.modules[modules.manager.__module__])
        if managers.get("time") is time:
            managers["time"] = SimpleNamespace(**{**vars(time), "sleep": lambda seconds: time.sleep(min(seconds, 0.1))})

    def failure(self, xml: str) -> str | None:
        """What went wrong with the one route of this file, if anything did."""
        status = self._run(xml) and self._run(xml)  # The client can crash by chance.
        if status:
            return "the evaluator crashed or hung twice"
        facts = json.loads((self._folder / EVALUATOR_FACTS).read_text())
        if facts["ending"] in _NOT_THE_SITES_FAULT:
            raise TrialsBroken(f"{facts['ending']}: {facts['detail']}")
        if facts["scenarios_missing"]:
            return f"the scenario was not built: {facts['scenarios_missing'][0][1]}"
        if facts["ending"] and OVER not in facts["detail"]:
            return f"the evaluator failed: {facts['detail']}"
        return None if (self._folder / sliding_agent.TRIGGERED).exists() else "the scenario was not triggered"

    def _run(self, xml: str) -> int:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        (self._folder / ROUTE_FILE).write_text(xml, encoding="utf-8")
        child = os.fork()
        if not child:
            try:
                signal.alarm(int(self._job.timeouts.world_load + self._job.timeouts.simulator))
                with open(os.devnull, "wb") as nowhere:
                    report.send_to(nowhere)
                    random.seed(0)
                    np.random.seed(0)
                    evaluator.main(self._job)
            finally:
                report.exit_now(1)
        return os.waitpid(child, 0)[1]
