"""Finds what a config adds to a run, and checks that it changes nothing else."""

from pathlib import Path

from loopd.config.fingerprint import differences
from loopd.daemon.opening.changed_agents import fingerprint_in
from loopd.errors import InputError
from loopd.journal import upgrade
from loopd.journal.events import PlanExtended
from loopd.journal.state import RunState
from loopd.journal.values import PlannedRoute
from loopd.slot.runners import Runner, runner_for

MOST_NAMED = 8
_UNDO = "Undo the change, or start a new run with another name."


def plan_differences(state: RunState, runner: Runner) -> list[str]:
    """Every difference between the runner's plan and the run's."""
    return differences(*upgrade.comparable(state.header, runner.plan, fingerprint_in(state, runner)))


def changes_to_the_old(state: RunState, runner: Runner) -> list[str]:
    """What differs, apart from added agents, routes and seeds."""
    old = runner.plan.narrowed(state.header.agents, state.routes, state.header.seeds)
    return plan_differences(state, runner_for(old))


def check_unchanged(log: Path, state: RunState, runner: Runner) -> None:
    _refuse_other_texts(log, "resume", state, runner)
    if found := plan_differences(state, runner):
        only_adds = not changes_to_the_old(state, runner)
        fix = (
            _UNDO if any(state.scores.values()) else "The run has no result yet, so start a new one with another name."
        )
        raise _refusal(log, "resume", found, "To add these to the run, use --extend." if only_adds else fix)


def _refuse_other_texts(log: Path, verb: str, state: RunState, runner: Runner) -> None:
    configs = {name: runner.agent(name).config for name in runner.plan.config.agents}
    if lines := list(upgrade.texts_to_write(state.header, runner.plan, configs)):
        why = "an older loopd started this run, and it passed `config` and `flags` on exactly as written"
        raise _refusal(log, verb, [why], f"To keep the same values, write {', and '.join(lines)}.")


def _refusal(log: Path, verb: str, found: list[str], fix: str) -> InputError:
    more = f"; and {len(found) - MOST_NAMED} more" if len(found) > MOST_NAMED else ""
    listed = "; ".join(found[:MOST_NAMED])
    return InputError(f"{log}: cannot {verb}, because the results would not be comparable: {listed}{more}. {fix}")


def extension(log: Path, state: RunState, runner: Runner) -> PlanExtended | None:
    """None if the config adds nothing. Raises InputError if it changes or drops something."""
    _refuse_other_texts(log, "extend", state, runner)
    if found := changes_to_the_old(state, runner):
        raise _refusal(
            log,
            "extend",
            found,
            f"The config must contain all of the run's agents, routes and seeds, unchanged. {_UNDO}",
        )
    plan, header = runner.plan, state.header
    config = plan.config.for_the_log()
    config["agents"] |= {name: header.config["agents"][name] for name in header.agents if runner.agent(name).is_gone}
    added = PlanExtended(
        agents=[name for name in plan.config.agents if name not in header.agents],
        routes=[PlannedRoute.of(route) for route in plan.routes.values() if route.id not in state.routes],
        seeds=[seed for seed in plan.config.routes.seeds if seed not in header.seeds],
        set_size=plan.set_size,
        fingerprint=fingerprint_in(state, runner),
        config_path=str(plan.path),
        config=config,
    )
    return added if added.agents or added.routes or added.seeds else None


def without_new_checkpoints(state: RunState, runner: Runner) -> Runner:
    """Leave out new checkpoints. Training may continue while a run is stopped, and must not prevent a resume."""
    plan, known = runner.plan, set(map(state.base_name, state.header.agents))
    agents = [
        name
        for name, agent in plan.config.agents.items()
        if (agent.label.agent if agent.label else name) in known or not agent.checkpoints
    ]
    if len(agents) == len(plan.config.agents):
        return runner
    return runner_for(plan.narrowed(agents, plan.routes, plan.config.routes.seeds))


def to_drive(state: RunState, runner: Runner, *, extending: bool) -> set[str]:
    """The run's agents that will have tasks to drive."""
    plan = runner.plan
    has_more = not (plan.routes.keys() <= state.routes.keys() and {*plan.config.routes.seeds} <= {*state.header.seeds})
    going_on = {*state.header.agents} - state.agents_stopped.keys()
    return going_on if extending and has_more else {task.agent for task in state.due()}
