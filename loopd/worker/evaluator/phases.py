"""Logs the evaluator's steps as waits, and records the exception that ends a step. The evaluator only prints it."""

from __future__ import annotations

import traceback
from typing import Any

import carla

from loopd.contract.causes import STATUS_REASONS, Cause
from loopd.contract.jobs import TimeoutSpec
from loopd.contract.words import Outcome, Wait
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around, is_called_by, on_print
from loopd.worker.evaluator.facts import Facts


def install(modules: EvaluatorModules, timeouts: TimeoutSpec, facts: Facts) -> None:
    evaluators: list[Any] = []
    after(modules.evaluator, "__init__")(evaluators.append)

    def blame(owner: Any, method: str, ending: Cause) -> None:
        setattr(owner, method, facts.on_error(ending)(getattr(owner, method)))

    under_way: list[Wait] = []
    laid_out: list[Any] = []
    after(modules.routes.RouteScenario, "__init__")(laid_out.append)

    def allow_to_load(owner: Any, method: str, what: Wait) -> None:
        @around(owner, method)
        def _(step: Wrapper, *args: Any, **kwargs: Any) -> Any:
            if under_way or (owner is carla.Client and laid_out):
                return step(*args, **kwargs)
            client = args[0] if owner is carla.Client else evaluators[0].client
            with facts.on_error(Cause.SETUP_FAILED), report.waiting(what, "simulator", timeouts.world_load):
                client.set_timeout(timeouts.world_load)
                under_way.append(what)
                try:
                    return step(*args, **kwargs)
                finally:
                    under_way.clear()
                    client.set_timeout(timeouts.simulator)

    blame(modules.evaluator, "__init__", Cause.EVALUATOR_FAILED)
    blame(modules.evaluator, "run", Cause.EVALUATOR_FAILED)
    for validator in (modules.wrapper, modules.main):
        if hasattr(validator, "validate_sensor_configuration"):
            blame(validator, "validate_sensor_configuration", Cause.INVALID_SENSORS)
    blame(modules.manager, "run_scenario", Cause.SIMULATION_CRASHED)
    blame(modules.manager, "stop_scenario", Cause.EVALUATOR_FAILED)
    blame(modules.evaluator, "_register_statistics", Cause.EVALUATOR_FAILED)
    allow_to_load(carla.Client, "get_trafficmanager", Wait.SET_UP)  # It fetches and indexes the loaded map.
    allow_to_load(carla.Client, "load_world", Wait.WORLD_LOAD)
    if hasattr(modules.evaluator, "_load_and_wait_for_world"):
        allow_to_load(modules.evaluator, "_load_and_wait_for_world", Wait.WORLD_LOAD)
    allow_to_load(modules.routes.RouteScenario, "__init__", Wait.LAY_OUT)
    allow_to_load(modules.manager, "load_scenario", Wait.SENSORS)
    _follow_caught_errors(modules, facts)


def _follow_caught_errors(modules: EvaluatorModules, facts: Facts) -> None:
    """Capture each error that the evaluator catches and prints. Its record only says which step failed."""

    def after_seeing(show: Wrapper, *args: Any, **kwargs: Any) -> Any:
        if is_called_by(modules.main):
            facts.see_caught()
        return show(*args, **kwargs)

    on_print(modules.main, "", lambda _: facts.see_caught())
    for name in ("print_exc", "format_exc"):
        around(traceback, name)(after_seeing)

    @around(modules.evaluator, "_register_statistics")
    def _(register: Wrapper, *args: Any, **kwargs: Any) -> Any:
        for reason in (*args, *kwargs.values()):
            cause = STATUS_REASONS.get(reason) if isinstance(reason, str) else None
            if cause and cause.outcome is Outcome.INFRA_FAULT:
                facts.fail_by_caught(cause)
        return register(*args, **kwargs)
