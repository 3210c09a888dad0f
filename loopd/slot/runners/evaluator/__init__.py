"""The user's unmodified Leaderboard or Bench2Drive checkout, one route for each child. Its record is the score."""

import asyncio
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.plan import digest
from loopd.contract import jobs
from loopd.contract.causes import Cause, Failure
from loopd.contract.results import EVALUATOR_FACTS, RESULTS_FILE, ROUTE_FILE, EvaluatorFacts, Findings
from loopd.errors import Fault, InputError, Problem, read_limited
from loopd.formats import routes
from loopd.formats.results import Record, read_results
from loopd.formats.rules import Rules, load_rules
from loopd.judge.evidence import Evidence
from loopd.slot.attempt import Attempt
from loopd.slot.jobs import read_result
from loopd.slot.runners.base import Runner
from loopd.slot.runners.evaluator import checks
from loopd.slot.runners.evaluator.checkout import Checkout, Evaluator

_PUBLIC_SCENARIOS = "data/all_towns_traffic_scenarios_public.json"
_PATH_KEYS = ("runner.root", "runner.scenario_runner_root", "runner.carla_root", "runner.scenarios")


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

    async def drive(self, attempt: Attempt) -> Evidence:
        route_file = attempt.folder / ROUTE_FILE
        await asyncio.to_thread(self._write_route, attempt.route, route_file)
        if self.evaluator.departure:
            attempt.events.note("fork", f"{self.evaluator.name} {self.evaluator.departure}", "stamp")
        job = replace(attempt.job(self.rules), checkout=self._worker_settings)
        cwd = attempt.agent.cwd if attempt.agent.in_process else self.checkout.root
        await attempt.run_worker("evaluator", job, self.checkout.environment, cwd)
        facts = read_result(EvaluatorFacts, attempt.folder / EVALUATOR_FACTS) or EvaluatorFacts()
        return Evidence(
            record=_read_record(attempt),
            failure=Failure(facts.ending, facts.detail) if facts.ending else None,
            scenarios_planned=facts.scenarios_planned,
            scenarios_skipped=facts.scenarios_missing,
            changed_evaluator_files=[name for name, value in facts.imported.items() if self._code.get(name) != value],
        )

    @cached_property
    def _worker_settings(self) -> jobs.Checkout:
        scenarios = self.settings.scenarios or self.checkout.homes["leaderboard"] / _PUBLIC_SCENARIOS
        return jobs.Checkout(
            name=self.evaluator.name,
            weather_home=str(self.checkout.weather_home()) if self.evaluator.rules == "bench2drive" else None,
            homes={package: str(home) for package, home in self.checkout.homes.items()},
            scenarios_file=str(scenarios) if self.evaluator.is_version_1 else None,
        )

    @cached_property
    def _code(self) -> dict[str, str]:
        """As it was when the run started or resumed, and likewise `_inputs`."""
        return self.checkout.digests()

    @cached_property
    def _inputs(self) -> dict[str, str]:
        return self._digest_inputs()

    def _digest_inputs(self) -> dict[str, str]:
        files = {"scenarios file": self._worker_settings.scenarios_file}
        return {
            f"the {what}": digest(read_limited(Path(file), what, routes.MAX_BYTES))
            for what, file in files.items()
            if file
        }

    def _write_route(self, route: routes.Route, path: Path) -> None:
        try:
            changed = [name for name, value in self._digest_inputs().items() if value != self._inputs[name]]
            if changed:
                raise InputError(f"{changed[0]} changed during the run. Restore it")
            path.write_bytes(routes.routes_xml([route]))
        except InputError as error:
            raise Fault(Cause.ROUTES_CHANGED, str(error)) from error


def _read_record(attempt: Attempt) -> Record | None:
    path = attempt.folder / RESULTS_FILE
    try:
        record = next(iter(read_results(path).records), None) if path.exists() else None
    except InputError as error:
        attempt.events.note("results", str(error), "warning")
        return None
    return record.for_route(attempt.route.id) if record and attempt.route.id != attempt.route.id_in_file else record


RUNNER = EvaluatorRunner
