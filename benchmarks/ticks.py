"""What loopd adds to a tick of a six-camera agent under Bench2Drive, and its gap between routes.

    python -m benchmarks.ticks [--turns N]

One agent, with six 1600×900 cameras, a LiDAR and a step of 100 ms, drives one route on two practice simulators: in
the unmodified evaluator alone, and under `loopd start` with its defaults, so in a model server and with proof, clips
and profile. The machine's speed drifts, so both are alive at once and take turns of ten ticks. A tick is the time from
one step's start to the next, by the agent's own clock. The simulators do the same work, which the difference cancels.

A gap runs from a route's last step to the first step of the next. The baseline is a new stock process from its start
to its first step, less its sleep of 30 s.

It needs LOOPD_BENCH2DRIVE, LOOPD_EVALUATOR_PYTHON, CARLA_ROOT and LOOPD_REAL_DATA.
"""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

import pytest
from tabulate import tabulate

from loopd.journal.attempt_files import clips_in
from loopd.journal.profile import read_profile
from loopd.journal.trace import read_trace
from tests.support import real_data
from tests.support.evaluators import bench2drive_routes, real_runner, stock
from tests.support.runs import Run, running
from tests.support.simulator import port_block

AGENT = Path(__file__).with_name("agents") / "six_cameras.py"
ROUTE, SEEDS = "24211", [0, 1, 2]
STEP, TURN, STOCK_SLEEP, PATIENCE = 0.1, 10, 30, 300
GOAL = 0.08


class Side:
    """The benchmark's end of one side's agents."""

    def __init__(self, path: Path) -> None:
        self.config = json.dumps({"socket": str(path), "step": STEP})
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        self._listener.settimeout(PATIENCE)

    def first_step(self) -> float:
        """Wait for the next route's agent, which then stands still. Returns when its step began."""
        self._line = self._listener.accept()[0].makefile("rw")
        return float(json.loads(self._line.readline())[0])

    def turn(self) -> float:
        """The mean seconds of a tick."""
        print(TURN, file=self._line, flush=True)
        times = json.loads(self._line.readline())
        return fmean(after - before for before, after in pairwise(times))

    def end_route(self) -> None:
        self._line.close()


def measure(folder: Path, runner: dict[str, Any], turns: int) -> tuple[list[tuple[float, float]], float, float, Run]:
    """Returns loopd's and the stock tick in each turn, their gaps, and loopd's run."""
    ours, theirs, file = Side(folder / "ours"), Side(folder / "theirs"), bench2drive_routes()["file"]
    tables = {
        "simulator": {"maps": real_data() / "maps"},
        "runner": runner,
        "routes": {"file": file, "only": [ROUTE], "seeds": SEEDS},
        "agents": {"cameras": {"file": AGENT, "config": ours.config, "python": runner["python"]}},
        "timeouts": {"tick": PATIENCE},
    }
    with ExitStack() as stack:
        run = stack.enter_context(running(folder, **tables))
        ours.first_step()
        command = stock(runner, folder, port := stack.enter_context(port_block()), file, ROUTE, theirs.config)
        # After a crash the evaluator kills by the GPU's number, so give it one that only its own simulator has.
        command["args"] += [f"--agent={AGENT}", f"--gpu-rank={int(port)}"]
        began = time.monotonic()
        output = stack.enter_context((folder / "stock.out").open("w"))
        process = stack.enter_context(subprocess.Popen(**command, stdout=output, stderr=output))
        try:
            stock_gap = theirs.first_step() - began - STOCK_SLEEP
            ticks = [(ours.turn(), theirs.turn()) for _ in range(1 + turns)][1:]
        finally:
            theirs.end_route()
        process.wait()
        gaps = []
        for _ in SEEDS[1:]:
            began = time.monotonic()
            ours.end_route()
            gaps.append(ours.first_step() - began)
            ours.turn()  # loopd would retry an agent that gave up before its first tick.
        ours.end_route()
        run.finish()
    return ticks, fmean(gaps), stock_gap, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=10)
    turns = parser.parse_args().turns
    try:
        runner = real_runner("BENCH2DRIVE")
        real_data()
    except pytest.skip.Exception as reason:
        print(f"Skipped: {reason}")
        return
    with tempfile.TemporaryDirectory() as folder:
        ticks, gap, stock_gap, run = measure(Path(folder), runner, turns)
        attempt = run.attempts[0]
        kept = run.folder(attempt)
        assert attempt.driver.verdict == "verified" and clips_in(kept) and read_profile(kept), run.output
        transport = median(tick.transport_seconds for tick in read_trace(kept)[1])

    ours, theirs = (1000 * fmean(side) for side in zip(*ticks, strict=True))
    added = [1000 * (one - other) for one, other in ticks]
    rows = [
        ("Milliseconds in a tick", f"{ours:.1f}", f"{theirs:.1f}", f"{ours - theirs:+.1f}"),
        ("Seconds between routes", f"{gap:.1f}", f"{stock_gap:.1f}", f"{gap - stock_gap:+.1f}"),
    ]
    print(f"{turns * TURN} ticks each; {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n")
    print(tabulate(rows, ["Work", "loopd", "Stock", "Added"], disable_numparse=True))
    print(f"\nAdded to a tick: standard error {stdev(added) / turns**0.5:.1f} ms, median {median(added):+.1f} ms.")
    print(f"The wire takes {1000 * transport:.1f} ms of loopd's tick.")
    print(f"Added ÷ the stock tick: {fmean(added) / theirs:.1%}")
    print(f"Added ÷ the model's {1000 * STEP:.0f} ms: {fmean(added) / (1000 * STEP):.1%} (goal: at most {GOAL:.0%})")


if __name__ == "__main__":
    main()
