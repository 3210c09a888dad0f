"""`loopd --help`, beside importing `textual.app`, `numpy` and `pydantic.main`; and `loopd debug` up to its first tick.

    python -m benchmarks.startup

Each is a whole process. They take turns, and the figure is the median.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from benchmarks.meter import LOOPD
from loopd.journal.trace import read_trace

TURNS = 15
COMMANDS = (
    [LOOPD, "--help"],
    [sys.executable, "-c", "import textual.app, numpy, pydantic.main"],
)


def seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def seconds_to_the_first_tick() -> float:
    """Of the demo's first route, with its traffic. The practice simulator's launch is included."""
    with tempfile.TemporaryDirectory() as logs:
        began = time.time()
        subprocess.run([LOOPD, "debug", "--logs", logs], check=True, stdout=subprocess.DEVNULL)
        (folder,) = Path(logs).glob("debug/run1/attempts/*")
        return next(read_trace(folder)[1]).utc - began


def main() -> None:
    turns = [[seconds(command) for command in COMMANDS] for _ in range(TURNS)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    row = {"work": "loopd --help", "s": ours, "the imports, s": theirs, "ratio": ours / theirs, "goal": "at most 1"}
    first_tick = statistics.median(seconds_to_the_first_tick() for _ in range(5))
    debugging = {"work": "loopd debug, to the first tick", "s": first_tick, "the imports, s": theirs}
    print(tabulate([row, debugging | {"ratio": first_tick / theirs, "goal": "under 3 s"}], "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
