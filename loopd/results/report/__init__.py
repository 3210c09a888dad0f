"""What `loopd report` says about runs, or about plain results files."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from loopd.errors import InputError, did_you_mean
from loopd.judge.stall import patterns
from loopd.results.output import Output
from loopd.results.report.agent import AgentReport, agent_report
from loopd.results.report.frames import frame
from loopd.results.report.rows import AttemptRow, RouteRow, attempt_rows, route_rows
from loopd.results.sources.result_set import ResultSet

if TYPE_CHECKING:
    import pandas


class Report(Output):
    agents: dict[str, AgentReport]
    attempts: list[AttemptRow]
    routes: list[RouteRow]
    recurring_stalls: list[str]

    @property
    def partial(self) -> bool:
        return any(agent.partial and not agent.stopped for agent in self.agents.values())

    def to_pandas(self, table: Literal["routes", "attempts", "agents"] = "routes") -> "pandas.DataFrame":
        """A row for each task, attempt or agent. A task with no result has no score, and officially counts 0."""
        return frame(self, table)

    def of_agents(self, names: Sequence[str]) -> "Report":
        for name in names:
            if name not in self.agents:
                listed = ", ".join(self.agents)
                raise InputError(f"There is no agent {name!r}.{did_you_mean(name, self.agents)} Choose from {listed}.")
        return Report(
            agents={name: self.agents[name] for name in names},
            attempts=[row for row in self.attempts if row.agent in names],
            routes=[row for row in self.routes if row.agent in names],
            recurring_stalls=self.recurring_stalls,
        )


def build_report(sets: Sequence[ResultSet]) -> Report:
    runs = dict.fromkeys(results.run for results in sets if results.run)
    return Report(
        agents={results.name: agent_report(results) for results in sets},
        attempts=[row for run in runs for row in attempt_rows(run, sets)],
        routes=[row for results in sets for row in route_rows(results)],
        recurring_stalls=[sentence for run in runs for sentence in patterns(run)],
    )
