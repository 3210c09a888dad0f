"""The evaluator's steps as logged waits, and the exception that ended one, which the evaluator only prints."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator

from loopd.worker import report
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.stock import Stock, Wrapper, after, around

_LOST = ("time-out of", "took too long to send their data")


def install(stock: Stock, timeouts: dict[str, float], facts: Facts) -> None:
    evaluators: list[Any] = []
    after(stock.evaluator, "__init__")(evaluators.append)

    @contextmanager
    def blamed(ending: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if any(words in str(error) for words in _LOST):
                # Each call of the evaluator's clean-up would wait out a timeout of its own.
                facts.abandon("simulator_lost", str(error))
            facts.fail(ending, error)
            raise

    def blame(owner: Any, method: str, ending: str) -> None:
        @around(owner, method)
        def _(step: Wrapper, *args: Any, **kwargs: Any) -> Any:
            with blamed(ending):
                return step(*args, **kwargs)

    def allow_to_load(owner: Any, method: str, what: str) -> None:
        @around(owner, method)
        def _(step: Wrapper, *args: Any, **kwargs: Any) -> Any:
            client = evaluators[0].client
            with blamed("setup_failed"), report.waiting(what, "simulator", timeouts["world_load"]):
                client.set_timeout(timeouts["world_load"])
                try:
                    return step(*args, **kwargs)
                finally:
                    client.set_timeout(timeouts["simulator"])

    blame(stock.evaluator, "__init__", "evaluator_failed")
    blame(stock.evaluator, "run", "evaluator_failed")
    blame(stock.manager, "run_scenario", "simulation_crashed")
    allow_to_load(stock.evaluator, "_load_and_wait_for_world", "world_load")
    allow_to_load(stock.routes.RouteScenario, "__init__", "lay_out")
    allow_to_load(stock.manager, "load_scenario", "sensors")
