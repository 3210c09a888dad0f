"""The checks of `loopd doctor`, which `start` runs too. Each problem comes with its fix."""

import importlib.util
import os
import shutil
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from loopd.daemon import ports
from loopd.daemon.cluster import slurm
from loopd.daemon.endings import Problem
from loopd.daemon.plan import Plan
from loopd.daemon.probe import Findings
from loopd.daemon.processes.children import fill
from loopd.daemon.runners.base import Runner
from loopd.errors import did_you_mean


def problems(runner: Runner, logs: Path) -> list[Problem]:
    """All that can be found without starting anything."""
    plan, recovery = runner.plan, runner.plan.config.recovery
    texts = [
        *launch_problems(plan),
        *_cluster_problems(plan),
        program_problem(plan.path.parent, "recovery.notify", recovery.notify),
        disk_problem(logs, recovery.free_megabytes),
    ]
    return [Problem(text) for text in texts if text] + runner.problems()


def launch_problems(plan: Plan) -> list[str]:
    """What would keep a simulator from being launched and asked."""
    simulator = plan.config.simulator
    texts = [
        program_problem(plan.path.parent, "runner.python", [plan.config.runner.python]),
        program_problem(plan.path.parent, "simulator.command", simulator.command),
        _ports_problem(plan),
    ]
    if simulator.maps and not simulator.maps.is_dir():
        texts.append(f"simulator.maps: {simulator.maps} is not a folder. Name one that holds <Town>.xodr files.")
    return [text for text in texts if text]


def disk_problem(logs: Path, megabytes: int) -> str | None:
    folder = next(path for path in (logs.absolute(), *logs.absolute().parents) if os.path.exists(path))
    free = shutil.disk_usage(folder).free / 1e6
    if free >= megabytes:
        return None
    return (
        f"The disk that holds {logs} is full: {free:.0f} MB are free, and recovery.free_megabytes is {megabytes}. "
        "Free some room, and start the run again."
    )


def program_problem(folder: Path, key: str, command: list[str]) -> str | None:
    for program in fill(command[:1], python=sys.executable):
        if not shutil.which(folder / program if "/" in program else program):
            return f"{key}: {program} is not a program that can be run. Check its path, and that it is executable."
    return None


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


def simulator_problems(runner: Runner, found: Findings) -> list[Problem]:
    plan = runner.plan
    if not found.compatible:
        return [
            Problem(
                f"The runner's client is {found.client}, and the simulator is {found.server}: they would crash each "
                f"other. Set runner.python to an interpreter that holds the {found.server} client."
            )
        ]
    first_routes = {route.town: route.id for route in reversed(plan.routes.values())}
    fix = "Put <Town>.xodr in the folder simulator.maps" if found.practice else "Install the map"
    problems = [
        Problem(
            f"{plan.config.routes.file}: route {route!r} is on {town}, which the simulator lacks."
            f"{did_you_mean(town, found.towns)} It has {', '.join(sorted(found.towns))}. "
            f"{fix}, or leave the town's routes out with routes.only."
        )
        for town, route in sorted(first_routes.items())
        if not runner.serves_town(town, found.towns)
    ]
    if found.echo.delay is None:
        text = f"The simulator does not echo controls ({found.echo.reason}), so no driver can be verified."
        problems.append(Problem(text, warning=True))
    return problems + runner.simulator_problems(found)
