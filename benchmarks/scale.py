"""The fold, `loopd status` and a resume, at 1,320 tasks and at ten times as many.

    python -m benchmarks.scale

One real attempt's events are repeated for every task, so the run that is resumed has nothing left to drive. Every
figure is the best of three runs of a whole process. Growth is the cost at 13,200 tasks over that at 1,320, each less
the cost at 6: 10 is linear.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.meter import LOOPD, Cost, measure
from loopd import bundled
from loopd.daemon.opening.open_run import open_run
from loopd.journal.events import Event
from loopd.journal.reader import LogReader
from loopd.journal.writer import encode

SEEDS = (1, 220, 2_200)
FOLD = "import sys, pathlib, loopd.journal.reader as reader; reader.read_run(pathlib.Path(sys.argv[1]))"


def write_config(folder: Path, seeds: int, only: str = "[]") -> Path:
    routes = f"file = '{bundled.ROUTES / 'short.xml'}'\nonly = {only}\nseeds = {list(range(seeds))}"
    (folder / "config.toml").write_text(f"[routes]\n{routes}")
    return folder / "config.toml"


def one_real_attempt(folder: Path) -> list[Event]:
    """The second, whose simulator and model are warm."""
    command = [LOOPD, "start", write_config(folder, 2, "[0]"), "--logs", folder, "--run", "real"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return [event for event in LogReader(folder / "real.log").read() if event.attempt == 2]


def costs(folder: Path, seeds: int, attempt: list[Event]) -> dict[str, Cost]:
    config = write_config(folder, seeds)
    run = open_run(config, f"seeds{seeds}", folder)
    with os.fdopen(run.descriptor, "ab") as log:
        for number, task in enumerate(run.state.tasks, 1):
            for event in attempt:
                changes = {"attempt": number, "task": task, "wait": f"{number}.{getattr(event, 'wait', '')}"}
                log.write(encode(event.model_copy(update={key: changes[key] for key in changes.keys() & vars(event)})))
    return {
        "resume": measure([LOOPD, "start", config, "--run", run.log.stem, "--logs", folder]),
        "status": measure([LOOPD, "status", run.log]),
        "fold": measure([sys.executable, "-c", FOLD, run.log]),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        attempt = one_real_attempt(Path(scratch))
        least, few, many = (costs(Path(scratch), seeds, attempt) for seeds in SEEDS)
    rows = [
        {
            "work": work,
            "1,320: s": few[work].wall,
            "MB": few[work].megabytes,
            "13,200: s": many[work].wall,
            "MB ": many[work].megabytes,
            "growth: time": (many[work].cpu - least[work].cpu) / (few[work].cpu - least[work].cpu),
            "memory": (many[work].megabytes - least[work].megabytes) / (few[work].megabytes - least[work].megabytes),
            "goal": "about 10",
        }
        for work in least
    ]
    print(f"{len(attempt)} events a task\n" + tabulate(rows, "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
