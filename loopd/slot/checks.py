"""Whether a slot's programs exist, and whether its simulator can drive the run's routes."""

import shutil
import sys
from pathlib import Path

from loopd.contract.results import Findings
from loopd.errors import Problem, did_you_mean
from loopd.process.children import fill
from loopd.slot.runners.base import Runner


def program_problem(folder: Path, key: str, command: list[str]) -> str | None:
    for program in fill(command[:1], python=sys.executable):
        if not shutil.which(folder / program if "/" in program else program):
            return f"{key}: {program} is not a program that can be run. Check its path, and that it is executable."
    return None


def simulator_problems(runner: Runner, found: Findings) -> list[Problem]:
    plan = runner.plan
    if not found.compatible:
        return [
            Problem(
                f"The runner's client is {found.client}, and the simulator is {found.server}: they would crash each "
                f"other. Set runner.python to an interpreter that holds the {found.server} client."
            )
        ]
    first_routes = {route.town: route for route in reversed(plan.routes.values())}
    fix = "Put <Town>.xodr in the folder simulator.maps" if found.practice else "Install the map"
    problems = [
        Problem(
            f"{route.file}: route {route.id!r} is on {town}, which the simulator lacks."
            f"{did_you_mean(town, found.towns)} It has {', '.join(sorted(found.towns))}. "
            f"{fix}, or name the towns to drive in routes.towns."
        )
        for town, route in sorted(first_routes.items())
        if not runner.serves_town(town, found.towns)
    ]
    if found.echo.delay is None:
        text = f"The simulator does not echo controls ({found.echo.reason}), so no driver can be verified."
        problems.append(Problem(text, warning=True))
    return problems + runner.simulator_problems(found)
