"""loopd's own executor: routes, traffic and criteria on the real client, with no scenario engine."""

from dataclasses import replace
from typing import Literal

from loopd.errors import Problem
from loopd.formats.results import Record
from loopd.formats.scores import make_record
from loopd.journal.facts import Fact
from loopd.judge.endings import Ending
from loopd.slot.attempt import Attempt
from loopd.slot.probe import Findings
from loopd.slot.runners.base import Runner

# The endings that the rules know, with the reason that an official record gives for each.
BY_THE_RULES = {
    "completed": None,
    "deviated": "Agent deviated from the route",
    "blocked": "Agent got blocked",
    "timed_out": "Agent timed out",
    "tick_limit": "TickRuntime",
}


class Result(Fact):
    version: Literal[1]
    ending: str
    detail: str = ""
    completion: float
    infractions: dict[str, list[str]]
    route_length: float
    duration_game: float
    duration_system: float


class Native(Runner):
    def simulator_problems(self, found: Findings) -> list[Problem]:
        problems = []
        if not found.hero:
            problems.append(Problem("The simulator has no blueprint that loopd knows for the hero. Use a full build."))
        if self.settings.traffic and not found.pool:
            fix = "Use a full build, or set runner.traffic = 0."
            problems.append(Problem(f"The vehicle pool is empty: the simulator has no vehicle that loopd knows. {fix}"))
        return problems

    async def drive(self, attempt: Attempt) -> Ending:
        await attempt.run_worker("native", attempt.job(self.rules))
        path = attempt.folder / "result.json"
        if not path.exists():
            return await attempt.explain(None)
        result = Result.model_validate_json(path.read_bytes())
        if result.ending in BY_THE_RULES:
            return Ending("scored", result.ending, record=self._record(attempt, result, BY_THE_RULES[result.ending]))
        ending = await attempt.explain(result.ending, result.detail)
        if not attempt.progress.driving:
            return ending
        failure = "Agent crashed" if ending.outcome == "agent_fault" else None
        return replace(ending, record=self._record(attempt, result, failure))

    def _record(self, attempt: Attempt, result: Result, failure: str | None) -> Record:
        facts = result.model_dump(exclude={"version", "ending", "detail"})
        return make_record(self.rules, route_id=attempt.route.id, failure=failure, **facts)


RUNNER = Native
