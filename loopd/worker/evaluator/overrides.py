"""Off-protocol settings that would otherwise need a patch. Each is read back from the route's live behaviour tree."""

from __future__ import annotations

from typing import Any, NamedTuple

from loopd.contract.causes import Cause
from loopd.contract.jobs import RunnerSpec
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, after
from loopd.worker.evaluator.facts import Facts


class Override(NamedTuple):
    text: str
    homes: dict[str, str]
    """The attribute that holds it, in each class that some evaluator uses."""


OVERRIDES = {
    "blocked_speed": Override(
        "The car counts as blocked below {:g} m/s; the rules say {:g}",
        {"ActorBlockedTest": "_min_speed", "ActorSpeedAboveThresholdTest": "_speed_threshold"},
    ),
    "blocked_seconds": Override(
        "A blocked car ends its route after {:g} s; the rules say {:g}",
        {"ActorBlockedTest": "_max_time", "ActorSpeedAboveThresholdTest": "_below_threshold_max_time"},
    ),
    "junction_cars": Override(
        "Each source at a junction has at most {:g} cars; the rules say {:g}",
        {"BackgroundBehavior": "_junction_sources_max_actors"},
    ),
    "junction_percent": Override(
        "A lane into a junction has a source of traffic with a chance of {:g}%; the rules say {:g}",
        {"BackgroundBehavior": "_junction_source_perc"},
    ),
}


def install(modules: EvaluatorModules, runner: RunnerSpec, facts: Facts) -> None:
    for key, override in OVERRIDES.items():
        if getattr(runner, key) is not None:
            _apply(modules, key, getattr(runner, key), override, facts)


def _apply(modules: EvaluatorModules, key: str, value: float, override: Override, facts: Facts) -> None:
    homes = {
        getattr(modules.routes, name): held for name, held in override.homes.items() if hasattr(modules.routes, name)
    }
    official = []

    def change(node: Any) -> None:
        attribute = homes.get(type(node), "")
        if hasattr(node, attribute):
            official.append(getattr(node, attribute))
            setattr(node, attribute, value)

    for kind in homes:
        after(kind, "__init__")(change)

    @after(modules.manager, "load_scenario")
    def _(manager: Any) -> None:
        nodes = [node for node in manager.scenario_tree.iterate() if type(node) in homes]
        found = {getattr(node, homes[type(node)], None) for node in nodes}
        if found != {value}:
            facts.abandon(
                Cause.OVERRIDE_FAILED, f"runner.{key} = {value:g} has no effect on this evaluator. Remove the key"
            )
        report.note("override", override.text.format(value, official[0]), "stamp", **{key: value})
