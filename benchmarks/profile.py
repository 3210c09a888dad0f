"""What the profile costs a step of 30 ms, and how well it finds four planted costs, on Python 3.7 and 3.12.

    python -m benchmarks.profile [PYTHON...]

The step does a fixed amount of work, 30 frames deep: a Python loop, a native call that holds the interpreter's lock,
one that frees it, and a sleep. Blocks of seven steps with and without the profiler take turns, and the cost is the
median of their differences. Processor time is given too: where no core is free, each sample also makes the step wait
for one. The true shares are from timers around the four parts, in the same 500 steps that are profiled.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from pydantic import TypeAdapter
from tabulate import tabulate

from loopd.contract.profile import Profile
from loopd.judge.step_costs import step_costs
from tests.support import ROOT

PLANTED = Path(__file__).with_name("agents") / "planted.py"


def find_python(version: str) -> str:
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    search = os.pathsep.join([*map(str, pyenv.glob("versions/*/bin")), os.environ["PATH"]])
    found = shutil.which(f"python{version}", path=search)
    if found is None:
        sys.exit(f"Python {version} was not found. Name the interpreters: python -m benchmarks.profile PYTHON...")
    return found


def main() -> None:
    for python in sys.argv[1:] or [find_python(version) for version in ("3.7", "3.12")]:
        measured = json.loads(subprocess.check_output([python, PLANTED], env=os.environ | {"PYTHONPATH": str(ROOT)}))
        costs = step_costs(TypeAdapter(Profile).validate_python(measured))
        rows = []
        for part, seconds in measured["spent"].items():
            found = sum(cost.seconds for cost in costs.costs if cost.function == part)
            rows.append((part, *(100 * each / costs.seconds for each in (seconds, found, found - seconds))))
        blocks = measured["blocks"]
        step = median(without[0] for _, without in blocks)
        wall, cpu = (median(profiled[clock] - without[clock] for profiled, without in blocks) for clock in (0, 1))
        print(subprocess.check_output([python, "--version"], text=True))
        print(tabulate(rows, ["Planted cost", "True, %", "Profile, %", "Error (goal: within 5)"], floatfmt=".1f"))
        print(f"\nThe profile adds {wall / step:.2%} to a step of {1000 * step:.1f} ms (goal: under 2%).")
        print(f"It adds {1000 * cpu:.2f} ms of processor time, which is {cpu / step:.2%} of the step.\n")


if __name__ == "__main__":
    main()
