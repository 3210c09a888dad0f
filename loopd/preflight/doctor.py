"""`loopd doctor`: the checks before a run, without the run. The simulator is started as in a run."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from loopd.errors import Fault, Problem, Refusal
from loopd.journal.events import Event, Note
from loopd.journal.facts import SimulatorSurvived, fact_of, steering_curve
from loopd.preflight import agent_imports, checks, load_agents, test_drive, threads
from loopd.process.meter import read_threads
from loopd.process.orphan_reaper import OrphanReaper, orphan_reaper
from loopd.slot import gpus
from loopd.slot.capacity.watch import HostWatch
from loopd.slot.runners import Runner
from loopd.slot.simulator import Simulator
from loopd.slot.simulator.probe import CAMERA
from loopd.slot.slot import LocalSlot


def examine(runner: Runner, logs: Path, say: Callable[[str], None], load: bool = False) -> list[Problem]:
    """Run the checks, and pass what was measured to `say`.

    With `load`, also load the user's agents if no check has failed.
    """
    config = runner.plan.config
    problems = [*checks.problems(runner, logs), *agent_imports.problems(runner)]
    if config.cluster:
        problems.append(
            Problem("No simulator is launched on a login node. Each job checks its own simulator.", warning=True)
        )
        if load:
            problems.append(Problem("--load needs a simulator. Run it on a node, with a config that has no [cluster]."))
    elif (found := list(gpus.gpu_problems(config.simulator, os.environ))) and not all(one.warning for one in found):
        problems += found
    elif not checks.launch_problems(runner.plan):
        problems += found
        # Simulators that loopd launches are all alike, so one is enough. External ones are each checked.
        simulator = config.simulator
        external = simulator.most_slots if simulator.is_auto else simulator.slot_count
        slots = external if simulator.kind == "external" else 1
        with orphan_reaper(config.timeouts.kill) as reaper, tempfile.TemporaryDirectory() as scratch:
            examination = _Examination(runner, reaper, Path(scratch), logs, problems, say)
            for number in range(slots):
                examination.run(examination.try_slot(number))
            if load and examination.is_clear:
                examination.run(load_agents.load_problems(runner, partial(examination.open_slot, 0, runner)))
            elif load:
                problems.append(Problem("No agent was loaded, because of the problems above.", warning=True))
    return list(dict.fromkeys(problems))


@dataclass(frozen=True)
class _Examination:
    runner: Runner
    reaper: OrphanReaper
    scratch: Path
    logs: Path
    problems: list[Problem]
    say: Callable[[str], None]

    @property
    def is_clear(self) -> bool:
        return all(problem.warning for problem in self.problems)

    def run(self, check: Coroutine[None, None, list[Problem]]) -> None:
        try:
            self.problems.extend(asyncio.run(check))
        except Refusal as refusal:
            self.problems.extend(refusal.problems)
        except Fault as fault:
            self.problems.append(Problem(f"The simulator did not start: {fault}. Try to run its command by hand."))

    def open_slot(self, number: int, runner: Runner, listener: Callable[[Event], None] | None = None) -> LocalSlot:
        def deliver(event: Event) -> None:
            if isinstance(event, Note) and event.level == "warning" and event.attempt is None:
                self.problems.append(Problem(event.text, warning=not isinstance(fact_of(event), SimulatorSurvived)))
            if listener:
                listener(event)

        slot = LocalSlot(number, deliver, runner, self.reaper, self.scratch, HostWatch(runner.plan, deliver))
        slot.simulator.is_left_paused = False  # The user may want to use the simulator next.
        return slot

    async def try_slot(self, number: int) -> list[Problem]:
        with_trial = self.runner.settings.kind == "evaluator" and not number and self.is_clear
        slot = self.open_slot(number, test_drive.with_trial_agent(self.runner) if with_trial else self.runner)
        try:
            await test_drive.bring_up(slot)
            self.say(_measured(slot.simulator))
            slots = self.runner.plan.config.simulator.slot_count
            self.problems.extend(threads.problems(read_threads([slot.pids]), slots, os.cpu_count() or 1))
            return await test_drive.trial_problems(slot, self.runner) if with_trial else []
        finally:
            await slot.close()
            self._keep_picture(number)

    def _keep_picture(self, number: int) -> None:
        kept = self.logs / f"doctor-camera{number or ''}.png"
        if (picture := self.scratch / f"slot{number}" / CAMERA).exists():
            try:
                self.logs.mkdir(parents=True, exist_ok=True)
                self.say(f"What a camera sees: {shutil.copyfile(picture, kept)}")
            except OSError as error:
                self.problems.append(Problem(f"The camera's image cannot be saved: {error}", warning=True))


def _measured(simulator: Simulator) -> str:
    found = simulator.findings
    parts = [
        f"{'The practice simulator' if found.practice else 'CARLA'} {found.server}",
        simulator.footprint.gpu and f"renders on {simulator.footprint.gpu}",
        f"steering: {steering_curve(found.steering)}" if found.steering else "steering: not measured",
        found.camera_profile and "cameras use the map's post_process_profile, because they are black without it",
        found.lacks and f"lacks {', '.join(found.lacks)}",
    ]
    return "; ".join(part for part in parts if isinstance(part, str))
