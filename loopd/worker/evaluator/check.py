"""Preflight in the user's interpreter: does the checkout import, read the routes, and take its flags?"""

from __future__ import annotations

from typing import NoReturn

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
        raise Unfit('its main() reads no flag --routes. Supervise it with kind = "command"')
    except Unfit as error:
        _answer(job, CheckResult(unfit=str(error)))
    except Exception as error:
        unset = [name for name, value in read.items() if value is None and isinstance(error, (KeyError, TypeError))]
        reason = f", after it read the unset variable {unset[-1]}" if unset else ""
        _answer(job, CheckResult(error=describe(error) + reason))


def _answer(job: CheckJob, result: CheckResult) -> NoReturn:
    report.write_json(job.result, result)
    report.exit_now()


def _examine(job: CheckJob) -> None:
    """The evaluator runs until it has parsed its command line."""
    modules, scenarios_file = EvaluatorModules(job.checkout), job.checkout.scenarios_file
    if hasattr(modules.routes, "NUMBER_CLASS_TRANSLATION"):
        types = modules.routes.NUMBER_CLASS_TRANSLATION
    else:
        # The method does not use its instance, which would need a simulator.
        types = modules.routes.RouteScenario.get_all_scenario_classes(None)
    modules.routes.RouteParser.parse_routes_file(job.routes_file, *([scenarios_file] if scenarios_file else []))
    result = CheckResult(sorted(types), modules.imported(), tracks=list(modules.tracks.__members__))
    texts = dict.fromkeys(("checkpoint", "debug_checkpoint", "agent", "agent_config", "track", "host"), "")
    numbers = dict.fromkeys(("port", "timeout", "traffic_manager_port", "traffic_manager_seed"), 0)
    values = flags.values_for(routes=job.routes_file, scenarios=scenarios_file, **texts, **numbers)
    flags.install(values, job.checkout.flags, on_parsed=lambda: _answer(job, result))
    modules.main.main()
