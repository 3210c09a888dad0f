"""The checks of `loopd doctor`, which `start` runs too. Each problem comes with its fix."""

import importlib.util
import json
import re
import shutil
import socket
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from loopd.config import client_wheels
from loopd.config.plan import Plan
from loopd.errors import InputError, Problem
from loopd.preflight import agent_checks, condition_checks, evaluator_checks, route_checks
from loopd.preflight.risky_defaults import unstated_choices
from loopd.process import disk, ports
from loopd.process.children import fill
from loopd.slot import gpus
from loopd.slot.collecting import saves_elsewhere
from loopd.slot.runners import Runner
from loopd.slot.runners.command import Command
from loopd.slot.runners.evaluator import EvaluatorRunner
from loopd.slot.simulator.windows import Windows

_ENGINE_RUN = re.compile(
    r"""(?:^|[\s;&|("'])(?P<sudo>sudo\s+(?:-\S+\s+)*)?
    (?P<engine>(?:[^\s"']*/)?(?:docker|nvidia-docker|podman|nerdctl))
    (?P<options>(?:\s+-\S+(?:\s+(?!run\s)[^-\s]\S*)?)*)(?:\s+container)?\s+run\s""",
    re.VERBOSE,
)
_SLURM_PROGRAMS = ("sbatch", "scancel", "squeue", "srun")
_NAME = re.compile(r"""--name[=\s]+["']?([^\s"']+)""")


def problems(runner: Runner, logs: Path, begun: Collection[str] = (), proven: Collection[str] = ()) -> list[Problem]:
    """Return all problems that can be found without starting a simulator.

    `begun` holds the routes that the run already has. If it adds no route, its defaults are not checked again. The
    files of the agents in `proven` are not checked, because they are pinned or no longer needed.
    """
    plan, recovery = runner.plan, runner.plan.config.recovery
    shortage = disk.shortage(logs, recovery.free_megabytes)
    texts = [
        *launch_problems(plan),
        *_cluster_problems(plan),
        program_problem(plan.path.parent, "recovery.notify", recovery.notify),
        shortage.text if shortage else None,
    ]
    with suppress(InputError):  # `runner_problems` reports a checkout that cannot be read.
        if not plan.routes.keys() <= set(begun):
            seeding = runner.checkout.seeding if isinstance(runner, EvaluatorRunner) else None
            texts += unstated_choices(
                plan.config.runner,
                runner.rules.name,
                list(plan.routes.values()),
                seeding,
                plan.config.routes.run_scenarios,
            )
    notes = [
        Problem(note, warning=True) for note in (*plan.notes, *_data_warnings(plan), *condition_checks.warnings(plan))
    ]
    notes += route_checks.problems(list(plan.routes.values()), begun)
    return notes + [Problem(text) for text in texts if text] + runner_problems(runner, proven, begun)


def runner_problems(runner: Runner, proven: Collection[str] = (), begun: Collection[str] = ()) -> list[Problem]:
    """What is wrong with the runner's programs, or with its agents."""
    names = [name for name in runner.plan.config.agents if name not in proven]
    if isinstance(runner, Command):
        return [Problem(text) for text in dict.fromkeys(_command_problems(runner)) if text]
    try:
        found = [Problem(text) for name in names for text in agent_checks.problems(name, runner.agent(name))]
        return evaluator_checks.problems(runner, found, begun) if isinstance(runner, EvaluatorRunner) else found
    except InputError as error:
        return [Problem(str(error))]


def _data_warnings(plan: Plan) -> Iterator[str]:
    for name, agent in plan.config.agents.items():
        if saves_elsewhere(agent, plan.config.runner):
            yield (
                f"agents.{name} collects data in its own SAVE_PATH, where a failed attempt may leave an incomplete "
                "route. For a new run, remove SAVE_PATH from env. `loopd export` then gathers only complete routes."
            )


def _command_problems(runner: Command) -> Iterator[str | None]:
    for name in runner.plan.config.agents:
        if not (folder := runner.folder_of(runner.agent(name))).is_dir():
            yield f"agents.{name}: the working directory {folder} is not a folder. Correct cwd."
        yield from (program_problem(folder, f"runner.{key}", words) for key, words in runner.commands(name).items())


def launch_problems(plan: Plan) -> list[str]:
    """Return the problems that would prevent launching a simulator and checking it."""
    simulator = plan.config.simulator
    texts = [
        program_problem(plan.path.parent, "runner.python", [plan.config.runner.python.program]),
        program_problem(plan.path.parent, "simulator.windows", [str(windows.powershell)])
        if (windows := Windows.of(simulator))
        else program_problem(plan.path.parent, "simulator.command", simulator.command),
        program_problem(plan.path.parent, "simulator.stop", simulator.stop),
        None if simulator.stop else missing_stop(simulator.command),
        *gpus.command_problems(simulator),
        _ports_problem(plan),
        _own_client_problem(plan),
    ]
    missing = [folder for folder in plan.config.runner.path if not folder.exists()]
    texts += [f"runner.path: {folder} does not exist. Correct the path." for folder in missing]
    if simulator.maps and not simulator.maps.is_dir():
        texts.append(f"simulator.maps: {simulator.maps} is not a folder. Name one that holds <Town>.xodr files.")
    return [text for text in texts if text]


def _own_client_problem(plan: Plan) -> str | None:
    if plan.config.simulator.kind != "practice" or client_wheels.has_own_client():
        return None
    return f"The practice simulator needs carla in loopd's own Python, {sys.executable}. {client_wheels.for_loopd()}"


def _cluster_problems(plan: Plan) -> Iterator[str]:
    if not (cluster := plan.config.cluster):
        return
    if not importlib.util.find_spec("submitit"):
        yield "cluster: submitit is not installed. Install loopd with its extra: `pip install 'loopd[slurm]'`."
    if absent := [program for program in _SLURM_PROGRAMS if not shutil.which(program)]:
        yield f"cluster: {', '.join(absent)} cannot be found. Start the run on a login node, or remove [cluster]."
    try:
        socket.create_server((cluster.host, 0)).close()
    except (OSError, UnicodeError, TypeError) as error:
        yield (
            f"cluster.daemon_host: cannot listen on {cluster.host}: {error}. "
            "Set it to the name or address at which the nodes can reach this host."
        )


def _ports_problem(plan: Plan) -> str | None:
    settings, slots = plan.config.ports, plan.config.simulator.slot_count
    if len(ports.blocks(settings)) >= slots:
        return None
    ephemeral = ports.ephemeral_range()
    return (
        f"ports: {slots} × {ports.BLOCK} ports do not fit from {settings.first} to {settings.last}, outside the "
        f"reserved ranges and the ephemeral range ({ephemeral[0]}-{ephemeral[-1]}). "
        "Lower ports.first or raise ports.last."
    )


def missing_stop(command: list[str]) -> str | None:
    """For a config with no `simulator.stop`: if the command needs one, return the reason and the line to add."""
    line = " ".join(command)
    if not (run := _ENGINE_RUN.search(line)):
        return None
    named = _NAME.search(line, run.end() - 1)
    name = named[1] if named else "carla-{port}"
    engine = next((word for word in command if word.endswith(run["engine"]) and word[0] == "/"), run["engine"])
    stop = [*(run["sudo"] or "").split(), engine, *run["options"].split(), "rm", "-f", name]
    naming = "" if named else f'Put "--name", "{name}" after "run", and add'
    return (
        "simulator.command runs a container, which loopd cannot stop with a signal, so each restart would leave a "
        f"simulator running. {naming or 'Add'} this line to [simulator]: stop = {json.dumps(stop)}"
    )


def program_problem(folder: Path, key: str, command: list[str]) -> str | None:
    for program in fill(command[:1], python=sys.executable):
        if not shutil.which(folder / program if "/" in program else program):
            return f"{key}: {program} is not a program that can be run. Check its path, and that it is executable."
    return None
