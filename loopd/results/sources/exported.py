"""What an export says of its run beside the records, so that it reads back as that run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from pydantic import BaseModel, ValidationError

from loopd.errors import InputError
from loopd.formats.results import ResultsFile
from loopd.formats.rules import rule_set_names
from loopd.journal.values import PlannedRoute
from loopd.results.sources.result_set import Key, NoResult, Result, ResultSet
from loopd.sampling.estimate import ScoreEstimate


class ExportedPlan(BaseModel, frozen=True):
    """Of one agent and seed. The first two releases wrote none."""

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

    @classmethod
    def of(cls, results: ResultSet, seed: int) -> Self:
        """Only the user's own reasons go along. Others may quote a path."""
        own = results.of_seed(seed)
        return cls(
            **{name: getattr(results, name) for name in ("seeds", "rules", "set_size", "runs_scenarios", "history")},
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


def agent_of(path: Path, file: ResultsFile) -> str | None:
    """None unless it is an export. One with no plan and no record is known by its place, AGENT/seedN/results.json."""
    if file.loopd_plan:
        return str(file.loopd_plan.get("agent"))
    of_place = unquote(path.absolute().parent.parent.name) if file.loopd else None
    return next((record.loopd.agent for record in file.records if record.loopd), of_place)


def facts_of_the_run(
    plans: Mapping[Path, ExportedPlan], seeds: list[int], counted: Mapping[Key, Result]
) -> dict[str, Any]:
    """Fields of a `ResultSet`."""
    if not plans:
        return {}
    first = next(iter(plans.values()))
    lacking = {Key(route, plan.seed): why for plan in plans.values() for route, why in plan.lacking.items()}
    is_one_run = all((plan.estimate, plan.seeds) == (first.estimate, seeds) for plan in plans.values())
    return {
        **{name: getattr(first, name) for name in ("rules", "set_size", "runs_scenarios", "history")},
        "lacking": {key: why for key, why in lacking.items() if key not in counted},
        "estimate": first.estimate if is_one_run else None,
    }
