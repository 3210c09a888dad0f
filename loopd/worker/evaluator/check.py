"""Preflight in the user's interpreter: does the checkout import, read the routes, and hold their scenarios?"""

from __future__ import annotations

from loopd.contract.jobs import CheckJob
from loopd.contract.results import CheckResult
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules
from loopd.worker.evaluator.facts import describe


def main(job: CheckJob) -> None:
    try:
        result = _examine(job)
    except Exception as error:
        result = CheckResult(error=describe(error))
    report.write_json(job.result, result)
    report.exit_now()


def _examine(job: CheckJob) -> CheckResult:
    modules, scenarios_file = EvaluatorModules(job.checkout), job.checkout.scenarios_file
    if modules.is_version_1:
        types = modules.routes.NUMBER_CLASS_TRANSLATION
    else:
        # The method does not use its instance, which would need a simulator.
        types = modules.routes.RouteScenario.get_all_scenario_classes(None)
    modules.routes.RouteParser.parse_routes_file(job.routes_file, *([scenarios_file] if scenarios_file else []))
    return CheckResult(sorted(types), modules.imported())
