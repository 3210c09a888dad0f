"""The user's unmodified Leaderboard or Bench2Drive checkout, one route for each child. Its record is the score."""

import asyncio
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from loopd.config.agent import Agent
from loopd.config.plan import digest
from loopd.errors import InputError, Problem, read_limited
from loopd.formats import routes
from loopd.formats.results import Record, read_results
from loopd.formats.rules import Rules, load_rules
from loopd.journal.facts import COUNTING, Fact
from loopd.judge.endings import Ending, Fault
from loopd.slot.attempt import Attempt
from loopd.slot.probe import Findings
from loopd.slot.runners.base import Runner
from loopd.slot.runners.evaluator import checks
from loopd.slot.runners.evaluator.checkout import Checkout, Evaluator
from loopd.slot.runners.native import BY_THE_RULES
from loopd.text import some

RESULTS = "results.json"
FACTS = "evaluator.json"

_PUBLIC_SCENARIOS = "data/all_towns_traffic_scenarios_public.json"
_PATH_KEYS = ("runner.root", "runner.scenario_runner_root", "runner.carla_root", "runner.scenarios")

_SCORED = {failure: cause for cause, failure in BY_THE_RULES.items() if failure}
# The other reasons that a status gives, as a worker's word. A bare "Failed" is a route that something interrupted.
_WORDS = {
    "Agent crashed": "agent_error",
    "Agent couldn't be set up": "load_failed",
    "Agent's sensors were invalid": "invalid_sensors",
    "Simulation crashed": "simulation_crashed",
}
# The words that only this runner has.
_ENDINGS = {
    "invalid_sensors": Ending("infra_fault", "invalid_sensors"),
    "simulation_crashed": Ending("infra_fault", "simulation_crashed", restart="simulator"),
    "evaluator_failed": Ending("infra_fault", "evaluator_failed", restart="simulator"),
    "route_interrupted": Ending("infra_fault", "route_interrupted"),
    "override_failed": Ending("void", "override_failed"),
}


class Facts(Fact):
    """What the route child saw, and the evaluator's results file does not say."""

    version: Literal[1] = 1
    ending: str | None = None
    detail: str = ""
    imported: dict[str, str] = {}
    scenarios_planned: int = 0
    scenarios_missing: list[tuple[str, str]] = []
    """Each name, and why it was skipped."""


class EvaluatorRunner(Runner):
    @cached_property
    def checkout(self) -> Checkout:
        return Checkout.find(self.settings)

    @cached_property
    def evaluator(self) -> Evaluator:
        return self.checkout.recognise()

    @property
    def rules(self) -> Rules:
        return load_rules(self.evaluator.rules)

    def agent(self, name: str) -> Agent:
        """Its base class is in the checkout, and its launch script would start it there."""
        agent, checkout = super().agent(name), self.checkout
        path = [*agent.path, *checkout.homes.values()]
        env = checkout.environment | agent.env
        return agent.model_copy(update={"path": path, "env": env, "cwd": agent.cwd or checkout.root})

    def problems(self) -> list[Problem]:
        try:
            problems = [*super().problems(), *checks.settings_problems(self.plan, self.evaluator)]
            problems += checks.route_problems(self.plan, self.evaluator)
            if all(problem.warning for problem in problems):
                problems += checks.code_problems(self.plan, self.checkout, self._worker_settings)
        except InputError as error:
            return [Problem(str(error))]
        return problems

    def simulator_problems(self, found: Findings) -> list[Problem]:
        return list(checks.simulator_problems(self.plan, found))

    def serves_town(self, town: str, towns: list[str]) -> bool:
        return town in towns

    def fingerprint(self) -> dict[str, str]:
        """The checkout may move, but not change."""
        parts = {key: value for key, value in super().fingerprint().items() if key not in _PATH_KEYS}
        for package in self.checkout.homes:
            files = {name: value for name, value in self._code.items() if name.startswith(f"{package}/")}
            parts[f"the evaluator's package {package}"] = digest(json.dumps(files))
        return parts | self._inputs

    async def drive(self, attempt: Attempt) -> Ending:
        route_file = attempt.folder / "route.xml"
        await asyncio.to_thread(self._write_route, attempt.route.id, route_file)
        if self.evaluator.departure:
            attempt.events.note("fork", f"{self.evaluator.name} {self.evaluator.departure}", "stamp")
        files = {"route_file": str(route_file), "results_file": str(attempt.folder / RESULTS)}
        job = attempt.job(self.rules) | {"evaluator": self._worker_settings | files}
        cwd = attempt.agent.cwd if attempt.agent.in_process else self.checkout.root
        await attempt.run_worker("evaluator", job, self.checkout.environment, cwd)
        path = attempt.folder / FACTS
        facts = Facts.model_validate_json(path.read_bytes()) if path.exists() else Facts()
        return self._vetted(await _ending(attempt, _read_record(attempt), facts), facts)

    @cached_property
    def _worker_settings(self) -> dict[str, Any]:
        scenarios = self.settings.scenarios or self.checkout.homes["leaderboard"] / _PUBLIC_SCENARIOS
        return {
            "name": self.evaluator.name,
            "weather_home": str(self.checkout.weather_home()) if self.evaluator.rules == "bench2drive" else None,
            "homes": {package: str(home) for package, home in self.checkout.homes.items()},
            "scenarios_file": str(scenarios) if self.evaluator.is_version_1 else None,
        }

    @cached_property
    def _code(self) -> dict[str, str]:
        """As it was when the run started or resumed, and likewise `_inputs`."""
        return self.checkout.digests()

    @cached_property
    def _inputs(self) -> dict[str, str]:
        return self._digest_inputs()

    def _digest_inputs(self) -> dict[str, str]:
        files = {"route file": self.plan.config.routes.file, "scenarios file": self._worker_settings["scenarios_file"]}
        return {
            f"the {what}": digest(read_limited(Path(file), what, routes.MAX_BYTES))
            for what, file in files.items()
            if file
        }

    def _write_route(self, route_id: str, path: Path) -> None:
        try:
            changed = [name for name, value in self._digest_inputs().items() if value != self._inputs[name]]
            if changed:
                raise InputError(f"{changed[0]} changed during the run. Restore it")
            path.write_bytes(routes.single_route_xml(self.plan.config.routes.file, route_id))
        except InputError as error:
            raise Fault("routes_changed", str(error)) from error

    def _vetted(self, ending: Ending, facts: Facts) -> Ending:
        """A result counts only if it is of the intended test."""
        if ending.outcome not in COUNTING:
            return ending
        if changed := [name for name, value in facts.imported.items() if self._code.get(name) != value]:
            detail = f"{some(changed, 3)} changed during the run. Restore the checkout"
            return replace(ending, outcome="void", cause="evaluator_changed", detail=detail)
        skipped = "; ".join(f"{name} was skipped: {reason}" for name, reason in facts.scenarios_missing)
        if skipped and len(facts.scenarios_missing) == facts.scenarios_planned:
            return replace(ending, outcome="void", cause="scenarios_skipped", detail=skipped)
        return replace(ending, detail="; ".join(filter(None, (ending.detail, skipped))))


def _read_record(attempt: Attempt) -> Record | None:
    path = attempt.folder / RESULTS
    try:
        return next(iter(read_results(path).records), None) if path.exists() else None
    except InputError as error:
        attempt.events.note("results", str(error), "warning")
        return None


def word_for(record: Record | None, facts: Facts) -> tuple[str | None, str]:
    """How the route ended, as a worker's word and its detail.

    The record says whether the rules ended it. If they did not, the child knows best whose fault it was.
    """
    if record and (record.completed or record.failure in _SCORED):
        return _SCORED.get(record.failure or "", "completed"), ""
    if record and not facts.ending:
        detail = f'the evaluator\'s record says "{record.status}"; its reason is in child.out'
        return _WORDS.get(record.failure or "", "route_interrupted"), detail
    return facts.ending, facts.detail


async def _ending(attempt: Attempt, record: Record | None, facts: Facts) -> Ending:
    word, detail = word_for(record, facts)
    if word in BY_THE_RULES:
        return Ending("scored", word, record=record)
    if word in _ENDINGS:
        return attempt.cut_short or replace(_ENDINGS[word], detail=detail, record=record)
    return await attempt.explain(word, detail, record)


RUNNER = EvaluatorRunner
