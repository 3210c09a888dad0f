"""The `evaluator` runner: the user's Leaderboard or Bench2Drive checkout, with one process for each route.

The evaluator's own record is the score.
"""

import asyncio
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.fingerprint import SEEDING, Fingerprint, Part, PartKey, digest, setting
from loopd.contract import jobs
from loopd.contract.causes import Cause, Failure
from loopd.contract.results import EVALUATOR_FACTS, RESULTS_FILE, ROUTE_FILE, EvaluatorFacts, Findings
from loopd.contract.stand_ins import HERO, blueprint_for
from loopd.contract.words import StampKind
from loopd.errors import Fault, InputError, Problem, read_limited
from loopd.formats import routes
from loopd.formats.evaluators import PLAIN_SCRIPT, identify
from loopd.formats.results import Record, read_records
from loopd.formats.rules import Rules, load_rules
from loopd.formats.scenario_needs import lacking
from loopd.formats.seeding import evaluator_seed
from loopd.journal.facts import EvaluatorIdentified
from loopd.judge.evidence import Evidence
from loopd.slot.attempt import LiveAttempt
from loopd.slot.jobs import make_job, read_result
from loopd.slot.runners import Runner
from loopd.slot.runners.evaluator.checkout import Checkout
from loopd.text import count

_PUBLIC_SCENARIOS = "data/all_towns_traffic_scenarios_public.json"
_PLACE_KEYS = [setting(f"runner.{key}") for key in ("root", "scenario_runner_root", "carla_root", "scenarios", "entry")]


class EvaluatorRunner(Runner):
    @cached_property
    def checkout(self) -> Checkout:
        return Checkout.find(self.settings)

    @property
    def rules(self) -> Rules:
        return load_rules(self.checkout.release.rules)

    def agent(self, name: str) -> Agent:
        """Give the agent the checkout's paths, working directory and `runner.env`, as the launch script would.

        The agent needs those paths because its base class is in the checkout.
        """
        agent, checkout = super().agent(name), self.checkout
        path = [*agent.path, *checkout.homes.values(), *self.settings.path]
        env = checkout.environment | self.settings.env | agent.env
        return agent.model_copy(update={"path": path, "env": env, "cwd": agent.cwd or checkout.root})

    def simulator_problems(self, found: Findings) -> list[Problem]:
        problems = list(self._routes_it_cannot_build(found)) if self.plan.config.routes.run_scenarios else []
        if self.checkout.release.is_for_ue5 and HERO in found.blueprints:
            fix = "Use CARLA 0.10, and set runner.python to an interpreter that has its client"
            return [Problem(f"{self.checkout.release.name} runs only on UE5, and this is CARLA {found.server}. {fix}.")]
        if found.client == "0.9.16" and not self.settings.correct_gnss:
            text = (
                "CARLA 0.9.16 reverses GNSS latitude and the evaluator's plan does not, so an agent that steers by "
                "GNSS gets a mirrored position. Remove runner.correct_gnss = false."
            )
            problems.append(Problem(text, warning=True))
        return problems

    def _routes_it_cannot_build(self, found: Findings) -> Iterator[Problem]:
        """Report the routes whose scenarios need a blueprint that the simulator lacks.

        The practice simulator has only some of UE4's blueprints, and an evaluator uses a car in place of a missing one.
        So in that case the blueprints that a route names are not checked.
        """
        catalogue, lacks = set(found.blueprints), dict[str, dict[str, None]]()
        is_whole = not (found.practice and HERO in catalogue)
        for route in self.plan.routes.values():
            for scenario in route.scenarios:
                named = [name for name in scenario.blueprints if is_whole and not blueprint_for(name, catalogue)]
                for thing in filter(None, [lacking(scenario.type, catalogue), *named]):
                    lacks.setdefault(thing, {})[route.id] = None
        if lacks:
            needs = "; ".join(f"{thing}, for {count(len(ids), 'route')}" for thing, ids in lacks.items())
            ids = list(dict.fromkeys([*self.plan.config.routes.skip, *chain.from_iterable(lacks.values())]))
            yield Problem(
                f"The scenarios need blueprints that this simulator lacks and that have no stand-in: {needs}. "
                f"To leave those routes out, write this under [routes]: skip = {json.dumps(ids)}"
            )

    def fingerprint(self) -> Fingerprint:
        """The fingerprint covers the checkout's content but not its path, so the checkout may move before a resume."""
        parts = {key: value for key, value in super().fingerprint().items() if key not in _PLACE_KEYS}
        code = self.checkout.exact_digests
        for package in self.checkout.homes:
            files = {name: value for name, value in code.items() if name.startswith(f"{package}/")}
            parts[PartKey(Part.EVALUATOR_PACKAGE, package)] = digest(json.dumps(files))
        if self.checkout.script != PLAIN_SCRIPT:
            parts[PartKey(Part.EVALUATOR_SCRIPT)] = self.checkout.script
        return parts | self._inputs | {SEEDING: json.dumps(self.checkout.seeding)}

    async def drive(self, attempt: LiveAttempt) -> Evidence:
        route_file = attempt.folder / ROUTE_FILE
        await asyncio.to_thread(self._write_route, attempt.route, route_file)
        seed = evaluator_seed(self.checkout.seeding, attempt.route, attempt.request.task.seed)
        attempt.events.note("seed", f"The evaluator is given the seed {seed}")
        job = replace(attempt.job(self.rules), checkout=self.worker_settings, evaluator_seed=seed)
        cwd = attempt.agent.cwd if attempt.agent.in_process else self.checkout.root
        await attempt.run_worker("evaluator", job, EVALUATOR_FACTS, self.checkout.environment, cwd)
        facts = read_result(EvaluatorFacts, attempt.folder / EVALUATOR_FACTS) or EvaluatorFacts()
        self._note_evaluator(attempt, facts.imported)
        code = self.checkout.exact_digests
        record, unreadable = _read_record(attempt)
        return Evidence(
            record=record,
            unreadable_record=unreadable,
            failure=Failure(facts.ending, facts.detail) if facts.ending else None,
            scenarios_skipped=facts.scenarios_missing,
            changed_evaluator_files=[name for name, value in facts.imported.items() if code.get(name) != value],
        )

    def _note_evaluator(self, attempt: LiveAttempt, imported: Iterable[str]) -> None:
        """Log which evaluator ran.

        The agent's own file may be inside the checkout, but does not count as a change to it.
        """
        checkout = self.checkout
        own = {os.path.relpath(attempt.agent.file.resolve(), home.resolve()) for home in checkout.homes.values()}
        if files := {name: checkout.digests.get(name, "") for name in imported if name not in own}:
            identity = identify(files, checkout.release, checkout.script)
            text = f"{identity.name}, of which {len(files)} files were imported"
            attempt.events.state(EvaluatorIdentified(identity.name, digest(json.dumps(files))), text)
            if identity.stamp:
                attempt.events.note(StampKind.FORK, identity.stamp, "stamp")

    @cached_property
    def worker_settings(self) -> jobs.CheckoutSpec:
        checkout = self.checkout
        scenarios = self.settings.scenarios or checkout.homes["leaderboard"] / _PUBLIC_SCENARIOS
        if checkout.is_version_1 and not self.settings.scenarios and not scenarios.is_file():
            raise InputError(
                f"runner.scenarios: it is not set, and the checkout has no {_PUBLIC_SCENARIOS}. "
                "Set it to the JSON file that the project's launch script gives as SCENARIOS."
            )
        return make_job(
            jobs.CheckoutSpec,
            script=checkout.script,
            weather_home=checkout.weather_home(),
            homes=checkout.homes,
            flags=self.settings.flags,
            chooses_blueprints=checkout.release.is_for_ue5,
            scenarios_file=scenarios if checkout.is_version_1 else None,
        )

    @cached_property
    def _inputs(self) -> Fingerprint:
        """The digest of the scenarios file, taken when the run started or resumed."""
        return self._digest_inputs()

    def _digest_inputs(self) -> Fingerprint:
        if not (file := self.worker_settings.scenarios_file):
            return {}
        return {PartKey(Part.SCENARIOS_FILE): digest(read_limited(Path(file), "scenarios file", routes.MAX_BYTES))}

    def _write_route(self, route: routes.Route, path: Path) -> None:
        try:
            changed = [name for name, value in self._digest_inputs().items() if value != self._inputs[name]]
            if changed:
                raise InputError(f"{changed[0]} changed during the run. Restore it")
            path.write_bytes(routes.routes_xml([route], scenarios=self.plan.config.routes.run_scenarios))
        except InputError as error:
            raise Fault(Cause.ROUTES_CHANGED, str(error)) from error


def _read_record(attempt: LiveAttempt) -> tuple[Record | None, str]:
    """Return the record, if there is one, and the error text if the results file cannot be read."""
    path = attempt.folder / RESULTS_FILE
    try:
        record = next(iter(read_records(path)), None) if path.exists() else None
    except InputError as error:
        attempt.events.note("results", str(error), "warning")
        return None, str(error)
    return record and record.for_route(attempt.route.id) if attempt.route.id != attempt.route.id_in_file else record, ""


RUNNER = EvaluatorRunner
