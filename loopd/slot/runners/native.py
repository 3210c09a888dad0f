"""loopd's own executor: routes, traffic and criteria on the real client, with no scenario engine."""

from loopd.contract.causes import STATUS_REASONS, Failure
from loopd.contract.results import NATIVE_RESULT, Findings, NativeResult
from loopd.contract.words import Outcome, StampKind
from loopd.errors import Problem
from loopd.formats.scores import make_record
from loopd.judge.evidence import Evidence
from loopd.slot.attempt import LiveAttempt
from loopd.slot.jobs import read_result
from loopd.slot.runners import Runner


class Native(Runner):
    def simulator_problems(self, found: Findings) -> list[Problem]:
        problems = []
        if not found.hero:
            problems.append(
                Problem("The simulator has no blueprint that loopd knows for the ego vehicle. Use a full build.")
            )
        if self.settings.traffic and not found.pool:
            fix = "Use a full build, or set runner.traffic = 0."
            problems.append(Problem(f"The vehicle pool is empty: the simulator has no vehicle that loopd knows. {fix}"))
        return problems

    async def drive(self, attempt: LiveAttempt) -> Evidence:
        attempt.events.note(StampKind.NATIVE, "native runner: not the benchmark's evaluator", "stamp")
        await attempt.run_worker("native", attempt.job(self.rules), NATIVE_RESULT)
        if not (result := read_result(NativeResult, attempt.folder / NATIVE_RESULT)):
            return Evidence()
        by_the_rules = result.ending.outcome is Outcome.SCORED
        reason = next((text for text, cause in STATUS_REASONS.items() if cause is result.ending and by_the_rules), None)
        figures = {key: value for key, value in vars(result).items() if key not in ("version", "ending", "detail")}
        record = make_record(self.rules, route_id=attempt.route.id, failure=reason, **figures)
        if by_the_rules:
            return Evidence(record=record)
        return Evidence(
            record=record if attempt.progress.driving else None, failure=Failure(result.ending, result.detail)
        )


RUNNER = Native
