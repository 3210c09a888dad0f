"""Reports scenarios that were not built, and blueprints that were replaced. The results file mentions neither."""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import Any, List, Match

from loopd.contract.jobs import RouteJob
from loopd.contract.results import NO_SCENARIO
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around, on_print
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.tracing import Tracer
from loopd.worker.observe import note_not_run
from loopd.worker.world import existing


def install(modules: EvaluatorModules, job: RouteJob, facts: Facts, tracer: Tracer) -> None:
    if job.run_scenarios or not job.route.scenario_names:
        _account_for_scenarios(modules, facts, tracer)
    else:
        note_not_run(job.route, "The config runs no scenarios")
    if hasattr(modules.evaluator, "_load_and_run_scenario") and not (job.run_scenarios and job.route.scenario_names):
        around(modules.evaluator, "_load_and_run_scenario")(_with_no_scenario)
    _list_substitutes(modules)


class _NoScenarios(List[Any]):
    """An empty list that still answers `[0]`, because Bench2Drive names a route's record after its first scenario."""

    def __getitem__(self, index: Any) -> Any:
        return SimpleNamespace(name=NO_SCENARIO) if index == 0 else super().__getitem__(index)


def _with_no_scenario(run: Wrapper, *args: Any, **kwargs: Any) -> Any:
    for config in (*args, *kwargs.values()):
        if getattr(config, "scenario_configs", None) == []:
            config.scenario_configs = _NoScenarios()
    return run(*args, **kwargs)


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
    """Return the scenarios that were planned, those that were built, and those that are missing.

    Some are built only when the ego vehicle comes near. If the route ended before that, they do not count as missing.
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
        if printed[2] and not existing(modules.provider.get_world().get_blueprint_library(), [used]):
            # The evaluator would also fail here if its default had no stand-in. A car must not replace a bicycle.
            raise ValueError(f"the simulator has no {wanted}, and nothing that could stand in for it")
        if (wanted, used) not in seen:
            seen.add((wanted, used))
            report.note("blueprint", f"{used} stood in for {wanted}", "stamp", wanted=wanted, used=used)

    # HiDrive says "Using filter", and takes any vehicle if nothing matches that either.
    replaced = r"Actor model (\S+) not available\. Using (?:instead (\S*)|filter)"
    on_print(sys.modules[modules.provider.__module__], replaced, note)
