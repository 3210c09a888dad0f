"""A check before a run, in the user's interpreter. The evaluator must import, read each route and accept its flags."""

from __future__ import annotations

import os
from typing import Any, NoReturn
from xml.etree import ElementTree

from loopd.contract.jobs import CheckJob
from loopd.contract.results import CheckResult
from loopd.worker import report
from loopd.worker.evaluator import flags, variables
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Unfit
from loopd.worker.model.errors import describe


def main(job: CheckJob) -> NoReturn:
    read: dict[str, str | None] = {}
    variables.watch_all(job.checkout, read.__setitem__)
    try:
        _examine(job)
        raise Unfit('its main() reads no flag --routes. Run it with runner.kind = "command"')
    except Unfit as error:
        _answer(job, CheckResult(unfit=str(error)))
    except Exception as error:
        unset = [name for name, value in read.items() if value is None and isinstance(error, (KeyError, TypeError))]
        reason = f", after it read the unset variable {unset[-1]}" if unset else ""
        _answer(job, CheckResult(error=describe(error) + reason))


def _answer(job: CheckJob, result: CheckResult) -> NoReturn:
    report.write_json(job.result, result)
    report.exit_now()


def _read_each_route(modules: EvaluatorModules, job: CheckJob) -> None:
    """Parse each route with the evaluator's own parser, in a file of its own, as in an attempt."""
    file, scenarios_file = os.path.join(os.path.dirname(job.routes_file), "route.xml"), job.checkout.scenarios_file
    for route in ElementTree.parse(job.routes_file).iter("route"):
        with open(file, "wb") as output:
            output.write(b"<routes>" + ElementTree.tostring(route) + b"</routes>")
        try:
            configs = modules.routes.RouteParser.parse_routes_file(file, *([scenarios_file] if scenarios_file else []))
            lack = next(filter(None, map(_lack, configs)), None)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            lack = f"{describe(error)}. Correct the route"
        if lack:
            raise Unfit(f"it would crash on route {route.get('id')!r}: {lack}, or leave the route out with routes.skip")


def _lack(config: Any) -> str | None:
    """Describe an empty list that the parser accepts, but whose first item the evaluator later needs."""
    if getattr(config, "weather", None) == []:
        return "its <weathers> holds no <weather>. Add one"
    for scenario in getattr(config, "scenario_configs", None) or ():
        if getattr(scenario, "trigger_points", None) == []:
            return f"its scenario {scenario.name!r} has no <trigger_point>. Add one"
    return None


def _examine(job: CheckJob) -> None:
    """Run the evaluator until it has parsed its command line."""
    modules, scenarios_file = EvaluatorModules(job.checkout), job.checkout.scenarios_file
    if hasattr(modules.routes, "NUMBER_CLASS_TRANSLATION"):
        types = modules.routes.NUMBER_CLASS_TRANSLATION
    else:
        # The method does not use its instance, which would need a simulator.
        types = modules.routes.RouteScenario.get_all_scenario_classes(None)
    _read_each_route(modules, job)
    result = CheckResult(sorted(types), modules.imported(), tracks=list(modules.tracks.__members__))
    texts = dict.fromkeys(("checkpoint", "debug_checkpoint", "agent", "agent_config", "track", "host"), "")
    numbers = dict.fromkeys(("port", "timeout", "traffic_manager_port", "traffic_manager_seed"), 0)
    values = flags.values_for(routes=job.routes_file, scenarios=scenarios_file, **texts, **numbers)
    flags.install(values, job.checkout.flags, on_parsed=lambda: _answer(job, result))
    modules.main.main()
