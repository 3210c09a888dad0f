"""What a config adds to a run, and whether it leaves the rest as it was."""

from pathlib import Path

from loopd.config.fingerprint import differences
from loopd.errors import InputError
from loopd.journal import upgrade
from loopd.journal.events import PlanExtended, RunStarted
from loopd.journal.values import PlannedRoute
from loopd.slot.runners import Runner, runner_for

MOST_NAMED = 8
_UNDO = "Undo that, or start a run of another name."


def plan_differences(header: RunStarted, runner: Runner) -> list[str]:
    """All that differs from the run's plan."""
    return differences(*upgrade.comparable(header, runner.plan, runner.fingerprint()))


def changes_to_the_old(header: RunStarted, runner: Runner) -> list[str]:
    """What differs, apart from added agents, routes and seeds."""
    old = runner.plan.narrowed(header.agents, {route.id for route in header.routes}, header.seeds)
    return plan_differences(header, runner_for(old))


def check_unchanged(log: Path, header: RunStarted, runner: Runner) -> None:
    if found := plan_differences(header, runner):
        only_adds = not changes_to_the_old(header, runner)
        raise _refusal(log, "resume", found, "To add that to the run, use --extend." if only_adds else _UNDO)


def _refusal(log: Path, verb: str, found: list[str], fix: str) -> InputError:
    more = f"; and {len(found) - MOST_NAMED} more" if len(found) > MOST_NAMED else ""
    listed = "; ".join(found[:MOST_NAMED])
    return InputError(f"{log}: cannot {verb}, as its results would not be comparable: {listed}{more}. {fix}")


def extension(log: Path, header: RunStarted, runner: Runner) -> PlanExtended | None:
    """None if the config adds nothing. Raises InputError if it changes or drops something."""
    if found := changes_to_the_old(header, runner):
        raise _refusal(log, "extend", found, f"The config must hold all that the run has, unchanged. {_UNDO}")
    plan, known = runner.plan, {route.id for route in header.routes}
    added = PlanExtended(
        agents=[name for name in plan.config.agents if name not in header.agents],
        routes=[PlannedRoute.of(route) for route in plan.routes.values() if route.id not in known],
        seeds=[seed for seed in plan.config.routes.seeds if seed not in header.seeds],
        set_size=plan.set_size,
        fingerprint=runner.fingerprint(),
        config_path=str(plan.path),
        config=plan.config.for_the_log(),
    )
    return added if added.agents or added.routes or added.seeds else None


def without_new_checkpoints(header: RunStarted, runner: Runner) -> Runner:
    """Training goes on while a run is stopped. The files that it has written since must not prevent a resume."""
    plan = runner.plan
    agents = [name for name, agent in plan.config.agents.items() if name in header.agents or not agent.checkpoints]
    if len(agents) == len(plan.config.agents):
        return runner
    return runner_for(plan.narrowed(agents, plan.routes, plan.config.routes.seeds))
