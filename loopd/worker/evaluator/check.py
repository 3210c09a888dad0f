"""Preflight in the user's interpreter: does the checkout import, read the routes, and hold their scenarios?"""

from __future__ import annotations

import os
from typing import Any

from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules
from loopd.worker.evaluator.facts import describe


def main(job: dict[str, Any]) -> None:
    answer: dict[str, Any] = {}
    try:
        _examine(job, answer)
    except Exception as error:
        answer["error"] = describe(error)
    report.write_json(job["result"], answer)
    os._exit(0)


def _examine(job: dict[str, Any], answer: dict[str, Any]) -> None:
    modules = EvaluatorModules(job["evaluator"])
    if modules.is_version_1:
        answer["scenario_types"] = sorted(modules.routes.NUMBER_CLASS_TRANSLATION)
    else:
        # The method does not use its instance, which would need a simulator.
        answer["scenario_types"] = sorted(modules.routes.RouteScenario.get_all_scenario_classes(None))
    answer["imported"] = modules.imported()
    scenarios_file = job["evaluator"]["scenarios_file"]
    modules.routes.RouteParser.parse_routes_file(job["routes_file"], *([scenarios_file] if scenarios_file else []))
