"""The evaluator's steps as logged waits, and the exception that ended one, which the evaluator only prints."""

from __future__ import annotations

from typing import Any

from loopd.contract.causes import Cause
from loopd.contract.jobs import Timeouts
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around
from loopd.worker.evaluator.facts import Facts


def install(modules: EvaluatorModules, timeouts: Timeouts, facts: Facts) -> None:
    evaluators: list[Any] = []
    after(modules.evaluator, "__init__")(evaluators.append)

    def blame(owner: Any, method: str, ending: Cause) -> None:
        setattr(owner, method, facts.on_error(ending)(getattr(owner, method)))

    def allow_to_load(owner: Any, method: str, what: Wait) -> None:
        @around(owner, method)
        def _(step: Wrapper, *args: Any, **kwargs: Any) -> Any:
            client = evaluators[0].client
            with facts.on_error(Cause.SETUP_FAILED), report.waiting(what, "simulator", timeouts.world_load):
                client.set_timeout(timeouts.world_load)
                try:
                    return step(*args, **kwargs)
                finally:
                    client.set_timeout(timeouts.simulator)

    blame(modules.evaluator, "__init__", Cause.EVALUATOR_FAILED)
    blame(modules.evaluator, "run", Cause.EVALUATOR_FAILED)
    validator = modules.wrapper if modules.is_version_1 else modules.main
    blame(validator, "validate_sensor_configuration", Cause.INVALID_SENSORS)
    blame(modules.manager, "run_scenario", Cause.SIMULATION_CRASHED)
    blame(modules.manager, "stop_scenario", Cause.EVALUATOR_FAILED)
    allow_to_load(modules.evaluator, "_load_and_wait_for_world", Wait.WORLD_LOAD)
    allow_to_load(modules.routes.RouteScenario, "__init__", Wait.LAY_OUT)
    allow_to_load(modules.manager, "load_scenario", Wait.SENSORS)
