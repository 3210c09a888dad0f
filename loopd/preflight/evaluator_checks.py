"""Checks before a run for the `evaluator` runner.

They find problems that would otherwise appear only while a route is driven, or would not be noticed at all.
"""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.plan import Plan
from loopd.contract import jobs
from loopd.contract.placeholders import fill_text
from loopd.contract.results import CheckResult
from loopd.errors import InputError, Problem, did_you_mean
from loopd.formats.evaluators import identify
from loopd.formats.results import read_json
from loopd.formats.routes import routes_xml
from loopd.formats.seeding import evaluator_seed
from loopd.process.children import LAUNCH, pickled
from loopd.process.interpreters import python_command
from loopd.slot.jobs import placeholders, read_result, runner_environment
from loopd.slot.runners.evaluator import EvaluatorRunner
from loopd.slot.runners.evaluator.checkout import Checkout

# Known reasons why a checkout does not load: a part of the error text, and the fix.
_FIXES = {
    "read the unset variable": "Set it in runner.env, as the project's launch script does",
    "No module named 'distutils": "On Python 3.12 it needs setuptools: install that in runner.python",
    "global_route_planner_dao": "Leaderboard 1.0 needs the agents package of CARLA 0.9.10: set runner.carla_root",
    "No module named 'srunner": "ScenarioRunner is incomplete: restore it, or set runner.scenario_runner_root",
    "No module named": "Set runner.python to an interpreter that holds the checkout's requirements",
    "": "Check that the evaluator runs these routes without loopd",
}


def problems(runner: EvaluatorRunner, so_far: list[Problem], begun: Collection[str] = ()) -> list[Problem]:
    """Return `so_far` plus the evaluator's problems. The checkout is imported only if there is no other error."""
    plan, checkout = runner.plan, runner.checkout
    found = [*so_far, *settings_problems(plan, checkout), *route_problems(plan, checkout)]
    if all(problem.warning for problem in found):
        found += code_problems(plan, checkout, runner.worker_settings, begun)
    return found


def settings_problems(plan: Plan, checkout: Checkout) -> Iterator[Problem]:
    runner, name = plan.config.runner, checkout.release.name
    stated = runner.model_fields_set
    if "rules" in stated and runner.rules != checkout.release.rules:
        yield Problem(
            f'runner.rules is "{runner.rules}", but the checkout is closest to {name}, which has its own rules. '
            "Remove the key."
        )
    lacks = ("junction_cars", "junction_percent") if checkout.is_version_1 else ("scenarios",)
    for key in lacks:
        if getattr(runner, key) is not None:
            yield Problem(f"runner.{key} has no meaning under {name}. Remove the key.")
    needs = checkout.release.needs.get(checkout.script, {}) if checkout.has_known_scripts else {}
    for variable, advice in needs.items():
        if not all(variable in os.environ | runner.env | _own_env(agent) for agent in plan.config.agents.values()):
            yield Problem(f"runner.env: {name} needs the variable {variable}. {advice}.")
    if "traffic" in stated:
        yield Problem(f"runner.traffic is ignored, as {name} makes its own traffic.", warning=True)


def _own_env(agent: Agent) -> dict[str, str]:
    return agent.env if agent.in_process else {}


def route_problems(plan: Plan, checkout: Checkout) -> Iterator[Problem]:
    routes, name = plan.routes.values(), checkout.release.name
    dialect = "1.0" if checkout.is_version_1 else "2.x"
    if other := next((route for route in routes if route.dialect != dialect), None):
        yield Problem(
            f"{other.file}: route {other.id!r} is in the {other.dialect} route file format, but {name} reads only "
            f"{dialect}. Use routes that were written for that evaluator."
        )
    if checkout.is_version_1 and not plan.config.routes.run_scenarios:
        yield Problem(
            f"routes.run_scenarios has no meaning under {name}. "
            "To drive without scenarios, set runner.scenarios to a file that lists none."
        )
    try:
        for route in routes:
            evaluator_seed(checkout.seeding, route, max(plan.config.routes.seeds))
    except InputError as error:
        yield Problem(str(error))


def code_problems(
    plan: Plan, checkout: Checkout, worker_settings: jobs.CheckoutSpec, begun: Collection[str]
) -> Iterator[Problem]:
    """Import the checkout in the runner's interpreter, and block until that ends.

    Routes in `begun` are not read again.
    """
    folder = checkout.homes["srunner"] / "srunner" / "scenarios"
    if not any(path.name != "__init__.py" for path in folder.glob("*.py")):
        yield Problem(f"{folder} holds no scenarios. Restore the folder, or set runner.scenario_runner_root.")
        return
    loaded = _load(plan, checkout, worker_settings, begun)
    if loaded.error:
        fix = next(fix for words, fix in _FIXES.items() if words in loaded.error)
        yield Problem(f"The evaluator does not load in {plan.config.runner.python}: {loaded.error}. {fix}.")
        return
    if loaded.unfit:
        yield Problem(f"loopd cannot run {checkout.script}: {loaded.unfit}.")
        return
    if (track := plan.config.runner.track) not in loaded.tracks:
        yield Problem(f"runner.track: the checkout has no track {track!r:.80}. Use one of {', '.join(loaded.tracks)}.")
    if strays := [name for name in loaded.imported if os.path.isabs(name)]:
        yield Problem(f"{strays[0]} is imported in place of the checkout's file. Uninstall it from runner.python.")
    files = {name: checkout.digests[name] for name in loaded.imported if name in checkout.digests}
    if stamp := identify(files, checkout.release, checkout.script).stamp:
        yield Problem(f"{stamp}. Its scores are stamped.", warning=True)
    for kind, place in _scenario_types(plan, worker_settings.scenarios_file).items():
        if kind not in loaded.scenario_types:
            yield Problem(
                f"{place} has a scenario of the type {kind!r}, which {folder} lacks, so it cannot be built."
                f"{did_you_mean(kind, loaded.scenario_types)} Use the ScenarioRunner that the routes were made for."
            )


def _load(plan: Plan, checkout: Checkout, worker_settings: jobs.CheckoutSpec, begun: Collection[str]) -> CheckResult:
    runner, seconds = plan.config.runner, plan.config.timeouts.launch
    with tempfile.TemporaryDirectory() as folder:
        result, routes = Path(folder, "result.json"), Path(folder, "routes.xml")
        unread = [route for route in plan.routes.values() if route.id not in begun]
        routes.write_bytes(routes_xml(unread, scenarios=plan.config.routes.run_scenarios))
        first = next(iter(plan.routes.values()))
        flags = [fill_text(flag, placeholders(first, folder, seed=0)) for flag in worker_settings.flags]
        job = jobs.CheckJob(str(result), replace(worker_settings, flags=flags), str(routes))
        env = checkout.environment | runner_environment(runner, first, folder, seed=0)
        try:
            done = subprocess.run(
                [*python_command(runner.python, env), LAUNCH, "evaluator.check"],
                input=pickled(job),
                capture_output=True,
                env=os.environ | env,
                timeout=seconds,
            )
        except OSError as error:
            return CheckResult(error=error.strerror)
        except subprocess.TimeoutExpired:
            return CheckResult(error=f"it took more than timeouts.launch = {seconds:g} s")
        if loaded := read_result(CheckResult, result):
            return loaded
    return CheckResult(error=done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it printed nothing")


def _scenario_types(plan: Plan, scenarios_file: str | None) -> dict[str, str]:
    """Return each scenario type that the run needs, with one place that uses it."""
    routes = list(plan.routes.values()) if plan.config.routes.run_scenarios else []
    if scenarios_file is None:
        return {s.type: f"{route.file}: route {route.id!r}" for route in routes for s in route.scenarios}
    document, towns = read_json(Path(scenarios_file), "scenarios file"), {route.town for route in routes}
    try:
        return {
            str(scenario["scenario_type"]): f"{scenarios_file}: {town}"
            for group in document["available_scenarios"]
            for town in towns & group.keys()
            for scenario in group[town]
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f'{scenarios_file}: not a scenarios file. Set runner.scenarios to a file whose "available_scenarios" '
            'lists towns and their "scenario_type" entries.'
        ) from error
