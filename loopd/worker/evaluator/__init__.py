"""Runs one route under the user's own Leaderboard or Bench2Drive checkout, with no file of it changed.

The evaluator's methods are wrapped in memory. `adapt` holds every wrapper that changes what it does; the rest only
watch. The score is in the evaluator's own results file, and what that cannot say is in `facts`.
"""

from __future__ import annotations

import os
import sys
import traceback
from contextlib import suppress
from typing import Any

from loopd.worker import report
from loopd.worker.evaluator import adapt, agent, gnss, ledger, overrides, phases, scenarios, tracing
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules
from loopd.worker.evaluator.facts import Facts


def main(job: dict[str, Any]) -> None:
    facts = Facts(job["folder"])
    try:
        with facts.blaming("evaluator_failed"):
            _evaluate(job, facts)
    except Exception:
        traceback.print_exc()
    facts.leave()


def _evaluate(job: dict[str, Any], facts: Facts) -> None:
    agent.export_environment(job)
    with report.waiting("import", "child", job["timeouts"]["launch"]):
        modules = EvaluatorModules(job["evaluator"])
    traffic_managers = adapt.install(modules, job, facts)
    overrides.install(modules, job["runner"], facts)
    gnss.install(modules, job["runner"]["correct_gnss"])
    scenarios.install(modules, facts)
    ledger.install(modules, job, facts)
    tracer = tracing.install(modules, job, facts)
    agent_file = agent.install(modules, job, facts, tracer)
    phases.install(modules, job["timeouts"], facts)
    sys.argv = [modules.main.__file__, *_arguments(job, agent_file)]
    with suppress(SystemExit):  # Its exit status says less than its results file.
        modules.main.main()
    # The simulator would go on listing it, and the next route's client would spend 4 s on dialling it.
    for manager in traffic_managers.values():
        manager.shut_down()


def _arguments(job: dict[str, Any], agent_file: str) -> list[str]:
    evaluator = job["evaluator"]
    flags = {
        "routes": evaluator["route_file"],
        "checkpoint": evaluator["results_file"],
        "agent": agent_file,
        "agent-config": job["agent"]["config"],
        "track": job["runner"]["track"],
        "host": job["host"],
        "port": job["port"],
        "timeout": job["timeouts"]["simulator"],
    }
    port, seed = job["traffic_manager_port"], job["seed"]
    if evaluator["scenarios_file"]:
        flags.update(trafficManagerPort=port, trafficManagerSeed=seed, scenarios=evaluator["scenarios_file"])
    else:
        live = os.path.join(job["folder"], "live_results.txt")
        flags.update({"traffic-manager-port": port, "traffic-manager-seed": seed, "debug-checkpoint": live})
    return [f"--{name}={value}" for name, value in flags.items()]
