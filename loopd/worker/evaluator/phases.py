"""The evaluator's steps as logged waits, and the exception that ended one, which the evaluator only prints."""

from __future__ import annotations

from typing import Any

from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around
from loopd.worker.evaluator.facts import Facts


def install(modules: EvaluatorModules, timeouts: dict[str, float], facts: Facts) -> None:
    evaluators: list[Any] = []
    after(modules.evaluator, "__init__")(evaluators.append)

    def blame(owner: Any, method: str, ending: str) -> None:
        @around(owner, method)
        def _(step: Wrapper, *args: Any, **kwargs: Any) -> Any:
            with facts.blaming(ending):
                return step(*args, **kwargs)

    def allow_to_load(owner: Any, method: str, what: str) -> None:
        @around(owner, method)
        def _(step: Wrapper, *args: Any, **kwargs: Any) -> Any:
            client = evaluators[0].client
            with facts.blaming("setup_failed"), report.waiting(what, "simulator", timeouts["world_load"]):
                client.set_timeout(timeouts["world_load"])
                try:
                    return step(*args, **kwargs)
                finally:
                    client.set_timeout(timeouts["simulator"])

    blame(modules.evaluator, "__init__", "evaluator_failed")
    blame(modules.evaluator, "run", "evaluator_failed")
    blame(modules.wrapper if modules.is_version_1 else modules.main, "validate_sensor_configuration", "invalid_sensors")
    blame(modules.manager, "run_scenario", "simulation_crashed")
    blame(modules.manager, "stop_scenario", "evaluator_failed")
    allow_to_load(modules.evaluator, "_load_and_wait_for_world", "world_load")
    allow_to_load(modules.routes.RouteScenario, "__init__", "lay_out")
    allow_to_load(modules.manager, "load_scenario", "sensors")
