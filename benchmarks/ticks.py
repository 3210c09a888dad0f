"""The native runner's tick rate beside the stock Leaderboard's, and its gap between routes beside a world load.

    python -m benchmarks.ticks

One agent, the route follower with a 1024×512 camera and a LiDAR, drives the demo's routes on one practice simulator:
first inside the unmodified Leaderboard 2.0, then under `loopd start`, in a model server and with every tick verified.
loopd places as many vehicles as the Leaderboard kept on average, and both use one interpreter. The times are the
agent's own readings of the clock at each step.

The gap is timed on the short routes, where the agent has no jam to leave: leaving restarts its model server. The world
load is `load_world` in a client that does nothing else.

The simulator has one thread, so its processor time for a tick bounds the rate of any runner. That is printed too.

The Leaderboard is found through LOOPD_LEADERBOARD_2_0 (with `scenario_runner` beside it), LOOPD_EVALUATOR_PYTHON and
CARLA_ROOT. Without them it is skipped.
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

from tabulate import tabulate

from loopd.journal.trace import read_trace
from tests.support import ROOT
from tests.support.runs import SHORT_ROUTES, start
from tests.support.simulator import Port, simulator

AGENT = Path(__file__).with_name("agents") / "timekeeper.py"
ROUTES, IDS = ROOT / "routes" / "demo.xml", ["0", "1", "2", "3"]
NEEDED = ("LOOPD_LEADERBOARD_2_0", "LOOPD_EVALUATOR_PYTHON", "CARLA_ROOT")
TRAFFIC_WITHOUT_LEADERBOARD = 12
FEWEST_STEPS, MOST_STEPS = 50, 600  # of a route. A jam would take minutes, and outweigh the driving.
PARTS = ("simulator", "transport", "model")

CLIENT_VERSION = "from importlib.metadata import version; print(version('carla'))"
LOAD_WORLDS = """
import sys, time, carla
client = carla.Client("127.0.0.1", int(sys.argv[1]))
for _ in range(5):
    began = time.monotonic()
    client.load_world("Practice")
    print(time.monotonic() - began)
"""


class Drive:
    """What the agent wrote down over all the routes."""

    def __init__(self, diary: Path) -> None:
        routes = [json.loads(line) for line in diary.read_text().splitlines()]
        steps = [route["steps"] for route in routes]
        assert len(steps) == len(IDS) and min(map(len, steps)) >= FEWEST_STEPS, "a route was lost or cut short"
        ticks = sum(len(times) - 1 for times in steps)
        self.rate = ticks / sum(times[-1] - times[0] for times in steps)
        self.bound = ticks / sum(route["simulator_seconds"] for route in routes)
        self.gap = median(following[0] - times[-1] for times, following in pairwise(steps))
        self.vehicles = [count for route in routes for count in route["vehicles"]]


class Bench:
    """`path` is the Leaderboard, ScenarioRunner and CARLA's PythonAPI, or empty."""

    def __init__(self, folder: Path, port: Port, python: str, path: list[Path]) -> None:
        self._folder, self._port, self._python, self._path = folder, port, python, path

    def stock(self) -> Drive:
        leaderboard, scenario_runner, _ = self._path
        diary = self._folder / "stock.jsonl"
        flags = {
            "host": "127.0.0.1",
            "port": self._port,
            "traffic-manager-port": self._port + 3,
            "routes": ROUTES,
            "routes-subset": ",".join(IDS),
            "agent": AGENT,
            "agent-config": self._agent_config(diary, count=True),
        }
        command = [self._python, "-B", leaderboard / "leaderboard" / "leaderboard_evaluator.py"]
        command += [f"--{name}={value}" for name, value in flags.items()]
        env = {"PYTHONPATH": os.pathsep.join(map(str, self._path)), "SCENARIO_RUNNER_ROOT": str(scenario_runner)}
        done = subprocess.run(command, cwd=self._folder, env=os.environ | env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return Drive(diary)

    def native(self, routes: Path, traffic: int) -> tuple[Drive, dict[str, float]]:
        """Also returns the mean seconds of a tick's parts, from the traces."""
        diary = self._folder / f"{routes.stem}.jsonl"
        agent = {"file": AGENT, "config": self._agent_config(diary), "python": self._python, "path": self._path}
        run = start(
            self._folder,
            name=routes.stem,
            simulator={"kind": "external", "endpoints": [f"127.0.0.1:{self._port}"]},
            runner={"python": self._python, "traffic": traffic},
            routes={"file": routes, "only": IDS},
            agents={"timekeeper": agent | {"env": {"PYTHONDONTWRITEBYTECODE": "1"}}},  # into the checkouts
        )
        assert {attempt.driver.verdict for attempt in run.attempts} == {"verified"}, run.output
        ticks = [tick for attempt in run.attempts for tick in read_trace(run.folder(attempt))[1]]
        return Drive(diary), {part: fmean(getattr(tick, f"{part}_seconds") for tick in ticks) for part in PARTS}

    def _agent_config(self, diary: Path, count: bool = False) -> str:
        pid = self._port.process.pid
        return json.dumps({"diary": str(diary), "simulator_pid": pid, "count": count, "most_steps": MOST_STEPS})


def output_of(python: str, program: str, *arguments: object) -> list[str]:
    return subprocess.check_output([python, "-c", program, *map(str, arguments)], text=True).split()


def find_leaderboard() -> tuple[str, list[Path]]:
    if not all(name in os.environ for name in NEEDED):
        print(f"The Leaderboard is skipped: set {', '.join(NEEDED)}.\n")
        return sys.executable, []
    leaderboard, python, carla_root = (Path(os.environ[name]).absolute() for name in NEEDED)
    return str(python), [leaderboard, leaderboard.with_name("scenario_runner"), carla_root / "PythonAPI" / "carla"]


def main() -> None:
    python, path = find_leaderboard()
    with tempfile.TemporaryDirectory() as folder, simulator(*output_of(python, CLIENT_VERSION)) as port:
        bench = Bench(Path(folder), port, python, path)
        load = median(map(float, output_of(python, LOAD_WORLDS, port)))
        stock = bench.stock() if path else None
        traffic = round(fmean(stock.vehicles)) if stock else TRAFFIC_WITHOUT_LEADERBOARD
        native, parts = bench.native(ROUTES, traffic)
        gap = bench.native(SHORT_ROUTES, traffic)[0].gap

    def beside_stock(rate: float) -> tuple[str, ...]:
        return f"{rate:.0f}", *((f"{stock.rate:.0f}", f"{rate / stock.rate:.2f}×") if stock else ("skipped", ""))

    rows = [
        (f"Ticks per second, with {traffic} vehicles", *beside_stock(native.rate), "at least 2×"),
        ("… if only the simulator took time", *beside_stock(native.bound), ""),
        ("Seconds between routes", f"{gap:.2f}", f"{load:.2f}", f"{gap - load:+.2f} s", "under +1 s"),
    ]
    print(tabulate(rows, ["Work", "loopd", "Baseline", "Ratio", "Goal"], disable_numparse=True))
    parts["the rest"] = 1 / native.rate - sum(parts.values())
    print("\nMilliseconds in loopd's tick:", ", ".join(f"{part} {1000 * time:.2f}" for part, time in parts.items()))
    if stock:
        ours, theirs = (1000 / drive.rate - 1000 / drive.bound for drive in (native, stock))
        print(f"Milliseconds of a tick in which the simulator is idle: loopd {ours:.2f}, the Leaderboard {theirs:.2f}")


if __name__ == "__main__":
    main()
