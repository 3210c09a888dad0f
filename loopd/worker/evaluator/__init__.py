"""Runs one route under the user's own Leaderboard or Bench2Drive checkout, without changing any of its files.

The evaluator's methods are wrapped in memory. `adapt` holds every wrapper that changes the evaluator's behaviour; the
other wrappers only observe. The score is in the evaluator's own results file, and `facts` records what that file cannot
say.
"""

from __future__ import annotations

import os
import sys
import traceback
from contextlib import suppress

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.placeholders import fill_text
from loopd.contract.results import RESULTS_FILE, ROUTE_FILE
from loopd.contract.words import StampKind, Wait
from loopd.worker import report
from loopd.worker.evaluator import (
    adapt,
    agent,
    conditions,
    flags,
    gnss,
    junction,
    ledger,
    other_engines,
    overrides,
    phases,
    proxy,
    scenarios,
    tracing,
    variables,
)
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules
from loopd.worker.evaluator.facts import Facts
from loopd.worker.model.client import open_model
from loopd.worker.model.exiting import end_in_process
from loopd.worker.world import idle_client, use_own_file_cache


def main(job: RouteJob) -> None:
    facts = Facts(job.folder)
    try:
        with facts.on_error(Cause.EVALUATOR_FAILED):
            _evaluate(job, facts)
    except Exception:
        traceback.print_exc()
    end_in_process(job.agent)


def _evaluate(job: RouteJob, facts: Facts) -> None:
    agent.export_environment(job)
    # A model server starts to import its agent when it is told the route, so tell it before importing the evaluator.
    model = None if job.agent.in_process else open_model(job)
    _stamp_variables(job)
    with report.waiting(Wait.IMPORT, "child", job.timeouts.launch):
        modules = EvaluatorModules(job.checkout)
    use_own_file_cache(idle_client())
    other_engines.install(modules, job)
    facts.add(imported=modules.imported())
    traffic_managers = adapt.install(modules, job, facts)
    overrides.install(modules, job.runner, facts)
    gnss.install(modules, job.runner.correct_gnss)
    ledger.install(modules, job, facts)
    junction.install(modules)
    tracer = tracing.Tracer(modules, job.folder, facts)
    scenarios.install(modules, job, facts, tracer)
    conditions.install(modules, job, facts, tracer)
    agent_file = agent.install(modules, job, facts, tracer, model)
    phases.install(modules, job.timeouts, facts)
    _give_flags(job, modules, agent_file)
    with suppress(SystemExit):  # The outcome is read from the results file, not from the exit status.
        modules.main.main()
    # Otherwise the simulator keeps listing the manager, and the next route's client spends 4 s trying to reach it.
    for manager in traffic_managers.values():
        manager.shut_down()


def _stamp_variables(job: RouteJob) -> None:
    def stamp(variable: str) -> None:
        report.note(StampKind.FORK, f"The evaluator read {variable}", "stamp", variable=variable)

    assert job.checkout
    variables.watch(job.checkout, stamp)
    report.note("variables", "Each environment variable that the evaluator reads is stamped")


def _give_flags(job: RouteJob, modules: EvaluatorModules, agent_file: str) -> None:
    values = flags.values_for(
        routes=os.path.join(job.folder, ROUTE_FILE),
        checkpoint=os.path.join(job.folder, RESULTS_FILE),
        debug_checkpoint=os.path.join(job.folder, "live_results.txt"),
        agent=agent_file,
        agent_config=proxy.agent_config(job),
        track=job.runner.track,
        scenarios=modules.checkout.scenarios_file,
        host=job.host,
        port=job.port,
        timeout=job.timeouts.simulator,
        traffic_manager_port=job.traffic_manager_port,
        traffic_manager_seed=job.evaluator_seed,
    )
    sys.argv, extra = [modules.main.__file__], modules.checkout.flags
    flags.install(values, [fill_text(word, proxy.placeholders(job)) for word in extra])
    if extra:  # The stamp shows the placeholders unfilled, so that every attempt has the same stamp.
        given = [variables.shown(*word.partition("=")[::2]).rstrip("=") for word in extra]
        report.note(StampKind.OVERRIDE, f"The evaluator was given {' '.join(given)}", "stamp")
