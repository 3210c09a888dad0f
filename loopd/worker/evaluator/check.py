"""Preflight in the user's interpreter: does the checkout import, read the routes, and hold their scenarios?"""

from __future__ import annotations

import os
import traceback
from typing import Any

from loopd.worker import report
from loopd.worker.evaluator.stock import Stock


def main(job: dict[str, Any]) -> None:
    answer: dict[str, Any] = {}
    try:
        _examine(job, answer)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        answer["error"] = f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
    report.write_json(job["result"], answer)
    os._exit(0)


def _examine(job: dict[str, Any], answer: dict[str, Any]) -> None:
    stock = Stock(job["evaluator"])
    if stock.is_version_1:
        answer["scenario_types"] = sorted(stock.routes.NUMBER_CLASS_TRANSLATION)
    else:
        # The method does not use its instance, which would need a simulator.
        answer["scenario_types"] = sorted(stock.routes.RouteScenario.get_all_scenario_classes(None))
    answer["imported"] = stock.imported()
    scenarios_file = job["evaluator"]["scenarios_file"]
    stock.routes.RouteParser.parse_routes_file(job["routes_file"], *([scenarios_file] if scenarios_file else []))
