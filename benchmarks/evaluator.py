"""Bench2Drive's routes on one slot, beside one stock Bench2Drive process for each route.

    python -m benchmarks.evaluator [--load SECONDS] [--routes N]

Both sides run the same unmodified checkout, interpreter and agent on the practice simulator, over those of the 220
routes whose maps are in LOOPD_REAL_DATA. The stock side starts its simulator and sleeps 30 s for each route, so the 17
routes take a quarter of an hour. loopd's time is that of the whole `loopd start`, with every tick verified.

The agent is the route follower, made to pass obstacles. It has no weights, so a warm model gains little unless `--load`
gives it some to wait for. The stock side's parts are read from the moments at which it prints its steps, loopd's from
its log, and the ticks of both from the evaluator's records.

It needs LOOPD_BENCH2DRIVE, LOOPD_EVALUATOR_PYTHON, CARLA_ROOT and LOOPD_REAL_DATA.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
from tabulate import tabulate

from loopd.formats.results import read_results
from tests.support import LOOPD, real_data
from tests.support.evaluators import ERRING, bench2drive_routes, real_runner, stock
from tests.support.runs import Run, write_config
from tests.support.simulator import port_block

GOAL = 3
# For each part of the stock side's time, words of the lines that it prints before and after it.
STEPS = {"sleep": ("-carla-rpc-port", "load_world success"), "load": ("Setting up the agent", "Running the route")}


def time_stock(folder: Path, runner: dict[str, Any], file: Path, route: str, config: str) -> Counter[str]:
    folder.mkdir()
    began = time.monotonic()
    with port_block() as port:
        command = stock(runner, folder, port, file, route, config)
        with subprocess.Popen(**command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            lines = [(time.monotonic(), line) for line in process.stdout or ()]
    seconds = Counter(all=time.monotonic() - began)

    def moment(words: str) -> float:
        return next(moment for moment, line in lines if words in line)

    (record,) = read_results(folder / "results.json").records
    assert not record.cut_short, f"route {route}: {record.status}"
    seconds.update({part: moment(last) - moment(first) for part, (first, last) in STEPS.items()})
    seconds.update(ticks=record.meta.duration_system, game=record.meta.duration_game)
    return seconds


def time_loopd(folder: Path, runner: dict[str, Any], routes: dict[str, Any], config: str) -> Counter[str]:
    agents = {"follower": {"file": ERRING, "config": config, "python": runner["python"], "keep": ["load_weights"]}}
    path = write_config(folder, simulator={"maps": real_data() / "maps"}, runner=runner, routes=routes, agents=agents)
    began = time.monotonic()
    subprocess.run([*LOOPD, "start", path, "--run", "timed", "--logs", folder], stdout=subprocess.DEVNULL)
    seconds = Counter(all=time.monotonic() - began)
    attempts = Run(folder / "timed.log").attempts
    assert {attempt.task.route for attempt in attempts if attempt.record} == set(routes["only"]), "a route was lost"
    for attempt in attempts:
        loads = [wait for wait in attempt.waits if wait.began.what == "load" and wait.began.source == "child"]
        seconds.update(load=sum(wait.ended.mono - wait.began.mono for wait in loads))
        seconds.setdefault("cold load", seconds["load"])
        if attempt.record:
            seconds.update(ticks=attempt.record.meta.duration_system, game=attempt.record.meta.duration_game)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--load", type=float, default=0, help="seconds that the agent takes to load its weights")
    parser.add_argument("--routes", type=int, help="drive only the first few routes")
    options = parser.parse_args()
    try:
        runner, routes = real_runner("BENCH2DRIVE"), bench2drive_routes()
    except pytest.skip.Exception as reason:
        print(f"Skipped: {reason}")
        return
    routes["only"] = routes["only"][: options.routes]
    config, theirs = json.dumps({"overtake": True, "load": options.load}), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for route in routes["only"]:
            theirs.update(time_stock(Path(folder, route), runner, routes["file"], route, config))
        ours = time_loopd(Path(folder), runner, routes, config)

    for side in (ours, theirs):
        side["the rest"] = side["all"] - side["sleep"] - side["load"] - side["ticks"]
    gain, count = theirs["all"] - ours["all"], len(routes["only"])
    parts = ("sleep", "load", "ticks", "the rest", "all")
    rows = [(part, ours[part], theirs[part], f"{(theirs[part] - ours[part]) / gain:.0%}") for part in parts]
    print(f"{count} routes; {os.cpu_count()} cores, load average {os.getloadavg()[2]:.1f}")
    print(f"The agent's cold load takes {ours['cold load']:.2f} s.")
    print(f"Game time: {ours['game']:.0f} s under loopd, {theirs['game']:.0f} s stock.\n")
    print(tabulate(rows, ("work", "loopd, s", "stock, s", "share of the gain"), floatfmt=".1f"))
    print(f"\nstock ÷ loopd: {theirs['all'] / ours['all']:.2f} (goal: at least {GOAL})")


if __name__ == "__main__":
    main()
