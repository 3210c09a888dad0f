"""Scenarios that the evaluator skips and blueprints that it substitutes, of which its results file says nothing."""

from __future__ import annotations

import sys
from typing import Any, Match

from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around, on_print
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.tracing import Tracer


def install(modules: EvaluatorModules, facts: Facts, tracer: Tracer) -> None:
    _account_for_scenarios(modules, facts, tracer)
    _list_substitutes(modules)


def _account_for_scenarios(modules: EvaluatorModules, facts: Facts, tracer: Tracer) -> None:
    routes: list[Any] = []
    reasons: dict[str, str] = {}
    after(modules.routes.RouteScenario, "__init__")(routes.append)

    def keep_reason(printed: Match[str]) -> None:
        reasons[printed["name"]] = printed["reason"]

    on_print(modules.routes, r"(Skipping|Ignoring) scenario '(?P<name>.*?)' (due to |as )(?P<reason>.*)", keep_reason)

    @around(modules.evaluator, "_register_statistics")
    def _(register: Wrapper, *args: Any, **kwargs: Any) -> Any:
        for route in routes:
            planned, ran, missing = _classify_scenarios(route, completed=tracer.completion >= 100)
            why = {name: reasons.get(name, "it was never built")[:300] for name in missing}
            facts.add(scenarios_planned=len(planned), scenarios_missing=[(name, why[name]) for name in missing])
            text = f"Built {len(ran)} of the route's {len(planned)} scenarios"
            if missing:
                text = f"Skipped scenarios: {', '.join(dict.fromkeys(missing))}"
            types = {config.name: config.type for config in getattr(route.config, "scenario_configs", ())}
            level = "stamp" if missing else "info"
            report.note("scenarios", text, level, planned=planned, ran=ran, missing=missing, reasons=why, types=types)
        return register(*args, **kwargs)


def _classify_scenarios(route: Any, completed: bool) -> tuple[list[str], list[str], list[str]]:
    """The scenarios that were planned, built and skipped.

    Some are only built when the hero comes near. If the route ended before that, they do not count as skipped.
    """
    if hasattr(route, "sampled_scenarios_definitions"):
        planned, unreached = [definition["name"] for definition in route.sampled_scenarios_definitions], []
    else:
        planned = [config.name for config in route.config.scenario_configs]
        unreached = [] if completed else [config.route_var_name for config in route.missing_scenario_configurations]
    # Every evaluator gives a scenario a variable that is named after its place in the route.
    names = {f"ScenarioRouteNumber{number}": name for number, name in enumerate(planned)}
    built = [scenario.config.route_var_name for scenario in route.list_scenarios]
    ran = [name for variable, name in names.items() if variable in built]
    return planned, ran, [name for variable, name in names.items() if variable not in built + unreached]


def _list_substitutes(modules: EvaluatorModules) -> None:
    seen = set()

    def note(printed: Match[str]) -> None:
        wanted, used = printed[1], printed[2] or "any vehicle"
        if (wanted, used) not in seen:
            seen.add((wanted, used))
            report.note("blueprint", f"{used} stood in for {wanted}", "stamp", wanted=wanted, used=used)

    on_print(sys.modules[modules.provider.__module__], r"Actor model (\S+) not available\. Using instead (\S*)", note)
