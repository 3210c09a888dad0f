"""What `loopd report` says about runs, or about plain results files."""

from collections.abc import Sequence

from loopd.judge.stall import patterns
from loopd.results.output import Output
from loopd.results.report.agent import AgentReport, agent_report
from loopd.results.report.rows import AttemptRow, RouteRow, attempt_rows, route_rows
from loopd.results.sources.result_set import ResultSet


class Report(Output):
    agents: dict[str, AgentReport]
    attempts: list[AttemptRow]
    routes: list[RouteRow]
    recurring_stalls: list[str]

    @property
    def partial(self) -> bool:
        return any(agent.partial for agent in self.agents.values())


def build_report(sets: Sequence[ResultSet]) -> Report:
    runs = dict.fromkeys(results.run for results in sets if results.run)
    return Report(
        agents={results.name: agent_report(results) for results in sets},
        attempts=[row for run in runs for row in attempt_rows(run, sets)],
        routes=[row for results in sets for row in route_rows(results)],
        recurring_stalls=[sentence for run in runs for sentence in patterns(run)],
    )
