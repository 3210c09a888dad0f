"""What `loopd report` says about runs, or about plain results files."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from loopd.errors import unknown
from loopd.results.failures.stalls import patterns
from loopd.results.intervals import grouped
from loopd.results.output import Output
from loopd.results.report.agent import AgentReport, agent_report
from loopd.results.report.conditions import ConditionEffect, condition_effects
from loopd.results.report.curves import Curve, curves
from loopd.results.report.rows import AttemptRow, RouteRow, attempt_rows, route_rows
from loopd.results.sources.result_set import ResultSet
from loopd.results.standing import FIGURES

if TYPE_CHECKING:
    import pandas


_TABLES = ("routes", "attempts", "agents")


class Report(Output):
    agents: dict[str, AgentReport]
    conditions: dict[str, ConditionEffect]
    """One entry for each of `agents` that has a condition, or is the clean agent for one that has."""
    curves: list[Curve]
    attempts: list[AttemptRow]
    routes: list[RouteRow]
    recurring_stalls: list[str]
    pauses: dict[str, str] = Field(default={}, exclude=True)
    """For the HTML page: by agent, a note that its run was stopped or has halted. JSON has this among the remarks."""

    @property
    def partial(self) -> bool:
        return any(agent.partial and not agent.stopped for agent in self.agents.values())

    @property
    def is_under_a_condition(self) -> bool:
        """Whether a condition has changed the test of any agent."""
        return any(effect.settings for effect in self.conditions.values())

    @property
    def has_different_routes(self) -> bool:
        """Whether the agents were planned on different routes. Their numbers of seeds may differ."""
        by_agent = grouped((row.agent, (row.route, row.town)) for row in self.routes)
        return len(set(map(frozenset, by_agent.values()))) > 1

    def to_pandas(self, table: Literal["routes", "attempts", "agents"] = "routes") -> "pandas.DataFrame":
        """A row for each task, attempt or agent. A task with no result has no score, and officially counts 0."""
        if table not in _TABLES:
            raise unknown("table", table, _TABLES)
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas() needs pandas. Install loopd with its extra: 'loopd[pandas]'.") from error

        if table == "agents":
            figures = ({"agent": name, **_figures(agent), **self._effect(name)} for name, agent in self.agents.items())
            return pandas.DataFrame(figures)
        rows, kind = (self.routes, RouteRow) if table == "routes" else (self.attempts, AttemptRow)
        return pandas.DataFrame(map(asdict, rows), columns=[field.name for field in fields(kind)])

    def _effect(self, name: str) -> dict[str, Any]:
        if not (effect := self.conditions.get(name)):
            return {}
        return {"base_agent": effect.agent, "condition": effect.condition, "loss": effect.loss and effect.loss.points}


def build_report(sets: Sequence[ResultSet], others: Sequence[ResultSet] = ()) -> Report:
    """The `others` are not reported, but a loss may be measured against one of them."""
    runs = dict.fromkeys(results.run for results in sets if results.run)
    agents, effects = {results.name: agent_report(results) for results in sets}, condition_effects(sets, others)
    return Report(
        agents=agents,
        conditions=effects,
        curves=curves(effects, agents),
        attempts=[row for run in runs for row in attempt_rows(run, sets)],
        routes=[row for results in sets for row in route_rows(results)],
        recurring_stalls=[sentence for run in runs for sentence in patterns(run)],
        pauses={results.name: results.pause for results in sets if results.pause},
    )


def _figures(agent: AgentReport) -> dict[str, Any]:
    return {
        **{name: getattr(agent, name) for name in ("planned", "counted", *FIGURES)},
        **agent.benchmark_figures,
        **{group: ability.success_rate for group, ability in agent.abilities.items()},
        **({"mean_ability": agent.mean_ability.success_rate} if agent.mean_ability else {}),
        **{f"{name}_sd": deviation for name, deviation in agent.deviations.items()},
        "remarks": agent.remarks,
    }
