"""`loopd --help`, beside importing `textual.app`, `numpy` and `pydantic.main`.

    python -m benchmarks.startup

Each is a whole process. They take turns, and the figure is the median.
"""

import statistics
import subprocess
import sys
import time

from tabulate import tabulate

from benchmarks.meter import LOOPD

TURNS = 15
COMMANDS = (
    [LOOPD, "--help"],
    [sys.executable, "-c", "import textual.app, numpy, pydantic.main"],
)


def seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> None:
    turns = [[seconds(command) for command in COMMANDS] for _ in range(TURNS)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    row = {"work": "loopd --help", "s": ours, "the imports, s": theirs, "ratio": ours / theirs, "goal": "at most 1"}
    print(tabulate([row], "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
