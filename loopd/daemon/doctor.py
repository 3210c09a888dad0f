"""Preflight alone: each slot's simulator is brought up as a run would, and no agent is driven."""

import asyncio
import tempfile
from pathlib import Path

from loopd.daemon import preflight, trial
from loopd.errors import Fault, Problem, Refusal
from loopd.journal.events import Event, Note
from loopd.process.orphan_reaper import OrphanReaper, orphan_reaper
from loopd.slot.local import LocalSlot
from loopd.slot.runners.base import Runner


def examine(runner: Runner, logs: Path) -> list[Problem]:
    config = runner.plan.config
    problems = preflight.problems(runner, logs)
    if config.cluster:
        problems.append(Problem("No simulator is launched on a login node: each job checks its own.", warning=True))
    elif not preflight.launch_problems(runner.plan):
        # Launched simulators are all alike; external ones are not.
        slots = config.simulator.slot_count if config.simulator.kind == "external" else 1
        with orphan_reaper(config.timeouts.kill) as reaper, tempfile.TemporaryDirectory() as scratch:
            for number in range(slots):
                with_trial = config.runner.kind == "evaluator" and not number and all(each.warning for each in problems)
                problems += asyncio.run(_try_slot(number, runner, reaper, Path(scratch), with_trial))
    return list(dict.fromkeys(problems))


async def _try_slot(
    number: int, runner: Runner, reaper: OrphanReaper, scratch: Path, with_trial: bool
) -> list[Problem]:
    problems = []

    def keep_warnings(event: Event) -> None:
        if isinstance(event, Note) and event.level == "warning" and event.attempt is None:
            problems.append(Problem(event.text, warning=True))

    slot = LocalSlot(number, keep_warnings, trial.with_trial_agent(runner) if with_trial else runner, reaper, scratch)
    try:
        await slot.prepare()
        if with_trial:
            problems += await trial.trial_problems(slot, runner)
    except Refusal as refusal:
        problems += refusal.problems
    except Fault as fault:
        problems.append(Problem(f"The simulator did not come up: {fault}. Try its command by hand."))
    finally:
        await slot.close()
    return problems
