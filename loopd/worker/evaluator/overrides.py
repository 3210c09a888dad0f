"""Settings that differ from the benchmark's rules, and would otherwise need a patch of the evaluator.

Each applies to the whole route, whatever a scenario sets.
"""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from loopd.contract.causes import Cause
from loopd.contract.jobs import RunnerSpec
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around
from loopd.worker.evaluator.facts import Facts

BLOCKED_SWITCH = "AC_SwitchActorBlockedTest"


class Override(NamedTuple):
    text: str
    homes: dict[str, str]
    """The attribute that holds the setting, in each class that some evaluator uses."""


OVERRIDES = {
    "blocked_speed": Override(
        "The car counts as blocked below {:g} m/s; the rules say {:g}",
        {"ActorBlockedTest": "_min_speed", "ActorSpeedAboveThresholdTest": "_speed_threshold"},
    ),
    "blocked_seconds": Override(
        "A blocked car ends its route after {:g} s, even during a scenario; the rules say {:g}",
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
    if runner.blocked_seconds is not None and hasattr(modules.routes, "ActorBlockedTest"):
        _keep_blocked_test_on(modules.routes.ActorBlockedTest)


def _keep_blocked_test_on(test: type) -> None:
    """Keep the blocked test on.

    A scenario with its own timer switches the test off and later on again, which also restarts the test's clock.
    """
    py_trees = getattr(sys.modules[test.__module__], "py_trees", None)
    if py_trees:

        @around(test, "update")
        def _(update: Wrapper, node: Any) -> Any:
            py_trees.blackboard.Blackboard().set(BLOCKED_SWITCH, None)  # py-trees 2 has no `overwrite`.
            return update(node)


def _apply(modules: EvaluatorModules, key: str, value: float, override: Override, facts: Facts) -> None:
    official: dict[int, float] = {}
    """What each node first set the attribute to, by the node's id."""

    def ignore(node: Any, wanted: float) -> None:
        official.setdefault(id(node), wanted)

    kinds = tuple(getattr(modules.routes, name) for name in override.homes if hasattr(modules.routes, name))
    for name, attribute in override.homes.items():
        if hasattr(modules.routes, name):
            setattr(getattr(modules.routes, name), attribute, property(lambda _: value, ignore))

    @after(modules.manager, "load_scenario")
    def _(manager: Any) -> None:
        found = [official.get(id(node)) for node in manager.scenario_tree.iterate() if isinstance(node, kinds)]
        if not found or None in found:
            facts.abandon(
                Cause.OVERRIDE_FAILED, f"runner.{key} = {value:g} has no effect on this evaluator. Remove the key"
            )
        report.note("override", override.text.format(value, found[0]), "stamp", **{key: value})
