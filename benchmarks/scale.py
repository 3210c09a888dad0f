"""What each command that reads a run costs, at 660 attempts and at 6,600.

    python -m benchmarks.scale [OTHER]

The demo's two agents really drive its four routes. Those eight attempts, with their events, traces, profiles and clips,
are then repeated until 2 agents have driven 110 routes with three seeds, or 10 agents 220. So the run that is resumed
has nothing left to drive. Each figure is of a whole process and its children. It is the best of three, or of one if
that takes over 10 s. The console's is until its first screen is drawn.

OTHER is the Python of another installation of loopd, such as an earlier release. It is measured in turn, for a ratio.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from tabulate import tabulate

from benchmarks.meter import LOOPD, measure
from loopd import bundled
from loopd.daemon.opening.open_run import open_run
from loopd.journal import events as ev
from loopd.journal.reader import LogReader, run_folder
from loopd.journal.writer import encode

SIZES = {"660": (2, 110), "6,600": (10, 220)}
DEMO = bundled.CONFIGS / "demo" / "two-drivers.toml"
FILES = {"follower": "loopd:route_follower", "hasty": DEMO.with_name("hasty.py")}
COMMANDS = [
    "status {log}",
    "report {log}",
    "report {log} --format html",
    "compare {log}:a0 {log}:a1",
    "show {log} --to {out}",
    "bundle {log} --to {out}/run.zip",
    "audit {log}",
    "export {log} --to {out}",
    "why {log} --attempt 500",
    "timeline {log}",
    "profile {log}",
    "runs --logs {log.parent}",
    "start --run {log.stem} --logs {log.parent}",
]
CONSOLE = """
import pathlib, sys
from loopd_tui.app import Console
from loopd_tui.feed import Feed
async def leave(pilot):
    await pilot.pause()
    pilot.app.exit()
import gc; gc.disable()
Console(Feed(pathlib.Path(sys.argv[1]))).run(headless=True, size=(160, 50), auto_pilot=leave)
"""


def write_config(folder: Path, agents: int, routes: int) -> Path:
    four = re.findall(r"<route .*?</route>", (bundled.ROUTES / "demo.xml").read_text(), re.DOTALL)
    many = (re.sub(r'id="\d+"', f'id="{number}"', four[number % 4], count=1) for number in range(routes))
    (folder / "routes.xml").write_text(f"<routes>{''.join(many)}</routes>")
    tables = (f"[agents.a{number}]\nfile = '{list(FILES.values())[number % 2]}'\n" for number in range(agents))
    (folder / "config.toml").write_text(f"[routes]\nfile = 'routes.xml'\nseeds = [0, 1, 2]\n{''.join(tables)}")
    return folder / "config.toml"


def write_run(folder: Path, real: Path, agents: int, routes: int) -> Path:
    events = list(LogReader(real).read())
    starts = [at for at, event in enumerate(events) if isinstance(event, ev.AttemptStarted)]
    drives = {events[at].task[:2]: events[at:end] for at, end in pairwise([*starts, len(events) - 1])}
    folder.mkdir()
    run, clock = open_run(config := write_config(folder, agents, routes), "run", folder), time.time() - 10**6
    with os.fdopen(run.descriptor, "ab") as log:
        log.truncate(0)
        opening = [run.state.header, *events[: starts[0]]]
        log.writelines(encode(_changed(event, utc=clock, config_path=str(config))) for event in opening)
        for number, task in enumerate(run.state.tasks, 1):
            drive = drives[list(FILES)[int(task.agent[1:]) % 2], str(int(task.route) % 4)]
            place, shift = f"attempts/{number:04}", clock - drive[0].utc
            shutil.copytree(run_folder(real) / drive[0].folder, run_folder(run.log) / place, copy_function=os.link)
            for event in drive:
                clock, wait = event.utc + shift, f"{number}.{getattr(event, 'wait', '')}"
                changes = {"attempt": event.attempt and number, "task": task, "folder": place, "wait": wait}
                if isinstance(event, ev.Note) and event.topic in (
                    "profile",
                    "density",
                    "dialled",
                ):
                    changes["data"] = event.data | {"number": number}  # In a real run, no two are alike.
                if record := getattr(event, "record", None):
                    changes["record"] = _changed(record, route_id=f"RouteScenario_{task.route}_rep{task.seed}")
                log.write(encode(_changed(event, utc=clock, **changes)))
        log.write(encode(_changed(events[-1], utc=clock)))
    return run.log


def _changed(model, **changes):
    return model.model_copy(update={key: changes[key] for key in changes.keys() & vars(model)})


def main() -> None:
    pythons, rows = [Path(python).absolute() for python in (sys.executable, *sys.argv[1:2])], []
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([LOOPD, "start", DEMO, "--logs", scratch, "--run", "real"], check=True, capture_output=True)
        for size, counts in SIZES.items():
            log, out = write_run(Path(scratch, size), Path(scratch, "real.log"), *counts), Path(scratch, "out")
            for command in [*COMMANDS, "console"]:
                words = command.format(log=log, out=out).split()
                ours, *other = (
                    measure([python, "-P", "-c", CONSOLE, log])
                    if command == "console"
                    else measure([python.with_name("loopd"), *words], writes=out)
                    for python in pythons
                )
                row = {"attempts": size, "command": re.sub(r" \S*[{}]\S*| --\S+(?= [{5])| 500", "", command)}
                row |= {"s": ours.wall, "processor s": ours.cpu, "MB": ours.megabytes}
                for cost in other:
                    row |= {"ratio": ours.wall / cost.wall, "of processor": ours.cpu / cost.cpu}
                    row |= {"other: s": cost.wall, "other: MB": cost.megabytes}
                rows.append(row)
    print(tabulate(rows, "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
