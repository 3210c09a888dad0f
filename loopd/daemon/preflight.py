"""The checks of `loopd doctor`, which `start` runs too. Each problem comes with its fix."""

import importlib.util
import shutil
import socket
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from loopd.config.plan import Plan
from loopd.daemon import disk
from loopd.daemon.intent import unstated_choices
from loopd.errors import InputError, Problem
from loopd.process import ports
from loopd.remote.cluster import slurm
from loopd.slot import gpus
from loopd.slot.checks import program_problem
from loopd.slot.engines import missing_stop
from loopd.slot.runners.base import Runner


def problems(runner: Runner, logs: Path, begun: Collection[str] = ()) -> list[Problem]:
    """All that can be found without starting anything. A run that has `begun` on these routes keeps its choices."""
    plan, recovery = runner.plan, runner.plan.config.recovery
    shortage = disk.shortage(logs, recovery.free_megabytes)
    texts = [
        *launch_problems(plan),
        *_cluster_problems(plan),
        program_problem(plan.path.parent, "recovery.notify", recovery.notify),
        shortage.text if shortage else None,
    ]
    with suppress(InputError):  # A checkout that cannot be read is among the runner's own problems.
        if not plan.routes.keys() <= set(begun):
            texts += unstated_choices(plan.config.runner, runner.rules.name, list(plan.routes.values()))
    notes = [Problem(note, warning=True) for note in plan.notes]
    return notes + [Problem(text) for text in texts if text] + runner.problems()


def launch_problems(plan: Plan) -> list[str]:
    """What would keep a simulator from being launched and asked."""
    simulator = plan.config.simulator
    texts = [
        program_problem(plan.path.parent, "runner.python", [plan.config.runner.python.program]),
        program_problem(plan.path.parent, "simulator.command", simulator.command),
        program_problem(plan.path.parent, "simulator.stop", simulator.stop),
        None if simulator.stop else missing_stop(simulator.command),
        *gpus.command_problems(simulator),
        _ports_problem(plan),
    ]
    missing = [folder for folder in plan.config.runner.path if not folder.exists()]
    texts += [f"runner.path: {folder} does not exist. Correct the path." for folder in missing]
    if simulator.maps and not simulator.maps.is_dir():
        texts.append(f"simulator.maps: {simulator.maps} is not a folder. Name one that holds <Town>.xodr files.")
    return [text for text in texts if text]


def _cluster_problems(plan: Plan) -> Iterator[str]:
    if not (cluster := plan.config.cluster):
        return
    if not importlib.util.find_spec("submitit"):
        yield "cluster: submitit is not installed. Install loopd with its extra: `pip install 'loopd[slurm]'`."
    if absent := [program for program in slurm.PROGRAMS if not shutil.which(program)]:
        yield f"cluster: {', '.join(absent)} cannot be found. Start the run on a login node, or remove [cluster]."
    try:
        socket.create_server((cluster.host, 0)).close()
    except (OSError, UnicodeError, TypeError) as error:
        yield f"cluster.daemon_host: cannot listen on {cluster.host}: {error}. Name this host as the nodes reach it."


def _ports_problem(plan: Plan) -> str | None:
    settings, slots = plan.config.ports, plan.config.simulator.slot_count
    if len(ports.blocks(settings)) >= slots:
        return None
    ephemeral = ports.ephemeral_range()
    return (
        f"ports: {slots} × {ports.BLOCK} ports do not fit from {settings.first} to {settings.last}, outside the "
        f"reserved ranges and the ephemeral one ({ephemeral[0]}-{ephemeral[-1]}). Widen ports.first and ports.last."
    )
