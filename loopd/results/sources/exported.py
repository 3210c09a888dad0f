"""The facts about a run that an export holds beside the records, so that the export loads as that run."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError

from loopd.config.conditions import ConditionLabel
from loopd.errors import InputError
from loopd.formats.results import ResultsFile
from loopd.formats.rules import rule_set_names
from loopd.journal.facts import ControlRate
from loopd.journal.values import PlannedRoute
from loopd.results.sources.result_set import Key, NoResult, Origin, Result, ResultSet
from loopd.results.sources.seeds import Files
from loopd.sampling.estimate import ScoreEstimate

_OF_THE_SET = ("rules", "set_size", "runs_scenarios", "history", "condition")


class ExportedPlan(BaseModel, frozen=True):
    """The plan of one agent and seed. Exports of releases 15b5e12 and 2ab914e have none."""

    run: str
    agent: str
    seed: int
    seeds: list[int]
    rules: str
    routes: list[PlannedRoute]
    set_size: int
    runs_scenarios: bool
    lacking: dict[str, NoResult]
    without_record: dict[str, bool | None]
    """The routes that count 0, as a crash of the agent left no record, and whether each is a rerun."""
    estimate: ScoreEstimate | None
    history: list[str]
    condition: ConditionLabel | None = None
    control_rate: ControlRate | None = None
    """Over all the seeds, like the estimate."""

    @classmethod
    def of(cls, results: ResultSet, seed: int) -> Self:
        """Only the user's own reasons for skipping are exported, since loopd's reasons may quote a path."""
        own = results.of_seed(seed)
        return cls(
            **{name: getattr(results, name) for name in ("seeds", "control_rate", *_OF_THE_SET)},
            run=results.run.header.name if results.run else "",
            agent=results.name,
            seed=seed,
            routes=list(results.routes.values()),
            lacking={
                key.route: NoResult(why.state, why.reason * (why.state == "skipped"), why.is_final)
                for key, why in own.lacking.items()
            },
            without_record={key.route: result.rerun for key, result in own.counted.items() if not result.record},
            estimate=results.estimate,
        )

    def results(self, path: Path) -> list[Result]:
        routes = self.without_record.items()
        return [Result(Key(route, self.seed), None, str(path), rerun=rerun, floor=0) for route, rerun in routes]


def plan_in(path: Path, file: ResultsFile) -> ExportedPlan | None:
    if not file.loopd_plan:
        return None
    try:
        plan = ExportedPlan.model_validate(file.loopd_plan)
        rule_set_names().index(plan.rules)
    except (ValidationError, ValueError) as error:
        raise InputError(f"{path}: loopd_plan is damaged, or from a later loopd. Upgrade, or export again.") from error
    return plan


def by_agent(files: Files, name: str, *, as_seeds: bool) -> dict[str, dict[Path, ResultsFile]]:
    """Group an export's files by agent and, unless `as_seeds`, by run. Other files form one group called `name`.

    Every file in AGENT/seedN belongs to that agent, even a file with no record.
    """
    stated = {path: _agent(file) for path, file in files.items()}
    homes = {home: (unquote(home.name), "") for path, file in files.items() if file.loopd and (home := _home(path))}
    homes |= {home: agent for path, agent in stated.items() if agent and (home := _home(path))}
    of_agent = {agent: home for home, agent in homes.items()}
    groups: dict[tuple[str, str], dict[Path, ResultsFile]] = defaultdict(dict)
    for path, file in files.items():
        home = _home(path)
        agent, run = stated[path] or homes.get(home or Path(), (name, ""))
        home = home if home in homes else of_agent.get((agent, run))
        groups[agent, "" if as_seeds else os.path.relpath(home) if home else run][path] = file
    times = Counter(agent for agent, _ in groups)
    return {
        f"{where}:{agent}" if times[agent] > 1 and where else agent: group for (agent, where), group in groups.items()
    }


def _agent(file: ResultsFile) -> tuple[str, str] | None:
    """The agent and the run that an exported file belongs to."""
    of_records = ((record.loopd.agent, record.loopd.run) for record in file.records if record.loopd)
    return next(
        of_records, (str(file.loopd_plan.get("agent")), str(file.loopd_plan.get("run"))) if file.loopd_plan else None
    )


def _home(path: Path) -> Path | None:
    return next(
        (folder.parent for folder in path.absolute().parents[:2] if re.fullmatch(r"seed\d+", folder.name)), None
    )


def facts_of_the_run(files: Files, plans: Mapping[Path, ExportedPlan], seeds: list[int]) -> dict[str, Any]:
    """Return the fields of a `ResultSet` that the exported plans give."""
    has_every_plan = {plan.seed for plan in plans.values()}.issuperset(seeds)
    facts = {"was_under_way": not has_every_plan and any(file.loopd_under_way for file in files.values())}
    if not plans:
        return facts
    path, first = next(iter(plans.items()))
    if any(plan.condition != first.condition for plan in plans.values()):
        raise InputError(f"{path}: the exports of {first.agent} have different conditions. Leave out --seeds.")
    home = _home(path)
    is_one_run = all((plan.estimate, plan.seeds) == (first.estimate, seeds) for plan in plans.values())
    return {
        **facts,
        **{name: getattr(first, name) for name in _OF_THE_SET},
        "agent": first.condition.agent if first.condition else first.agent,
        "origin": Origin(first.run, os.path.relpath(home.parent) if home else ""),
        "control_rate": first.control_rate if is_one_run and len({plan.run for plan in plans.values()}) == 1 else None,
        "lacking": {Key(route, plan.seed): why for plan in plans.values() for route, why in plan.lacking.items()},
        "estimate": first.estimate if is_one_run else None,
    }
