"""Runs one route under the user's own Leaderboard or Bench2Drive checkout, with no file of it changed.

The evaluator's methods are wrapped in memory. `adapt` holds every wrapper that changes what it does; the rest only
watch. The score is in the evaluator's own results file, and what that cannot say is in `facts`.
"""

from __future__ import annotations

import os
import sys
import traceback
from contextlib import suppress

from loopd.contract.causes import Cause
from loopd.contract.jobs import Checkout, RouteJob
from loopd.contract.results import RESULTS_FILE, ROUTE_FILE
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.evaluator import adapt, agent, gnss, ledger, overrides, phases, scenarios, tracing
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules
from loopd.worker.evaluator.facts import Facts


def main(job: RouteJob) -> None:
    facts = Facts(job.folder)
    try:
        with facts.on_error(Cause.EVALUATOR_FAILED):
            _evaluate(job, facts)
    except Exception:
        traceback.print_exc()
    report.exit_now()


def _evaluate(job: RouteJob, facts: Facts) -> None:
    agent.export_environment(job)
    with report.waiting(Wait.IMPORT, "child", job.timeouts.launch):
        modules = EvaluatorModules(job.checkout)
    traffic_managers = adapt.install(modules, job, facts)
    overrides.install(modules, job.runner, facts)
    gnss.install(modules, job.runner.correct_gnss)
    ledger.install(modules, job, facts)
    tracer = tracing.Tracer(modules, job.folder, facts)
    scenarios.install(modules, facts, tracer)
    agent_file = agent.install(modules, job, facts, tracer)
    phases.install(modules, job.timeouts, facts)
    sys.argv = [modules.main.__file__, *_arguments(job, modules.checkout, agent_file)]
    with suppress(SystemExit):  # The outcome is read from the results file, not from the exit status.
        modules.main.main()
    # Otherwise the simulator keeps listing the manager, and the next route's client spends 4 s trying to reach it.
    for manager in traffic_managers.values():
        manager.shut_down()


def _arguments(job: RouteJob, checkout: Checkout, agent_file: str) -> list[str]:
    flags = {
        "routes": os.path.join(job.folder, ROUTE_FILE),
        "checkpoint": os.path.join(job.folder, RESULTS_FILE),
        "agent": agent_file,
        "agent-config": job.agent.config,
        "track": job.runner.track,
        "host": job.host,
        "port": job.port,
        "timeout": job.timeouts.simulator,
    }
    port, seed = job.traffic_manager_port, job.seed
    if checkout.scenarios_file:
        flags.update(trafficManagerPort=port, trafficManagerSeed=seed, scenarios=checkout.scenarios_file)
    else:
        live = os.path.join(job.folder, "live_results.txt")
        flags.update({"traffic-manager-port": port, "traffic-manager-seed": seed, "debug-checkpoint": live})
    return [f"--{name}={value}" for name, value in flags.items()]
