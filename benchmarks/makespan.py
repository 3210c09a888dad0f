"""How long published runs would take on 8 slots: loopd's queue, beside Bench2Drive's fixed shards and the bound.

    LOOPD_REAL_DATA=DIR python -m benchmarks.makespan

Each route takes the wall time that its published record states; one without a record is left out on all sides. The
daemon's own queue hands the routes out on a simulated clock. It knows their lengths and towns, and learns a route's
time only when that route has ended. The shards are 8 contiguous parts of the route file, as `split_xml.py` cuts it.
No schedule can beat the bound, max(total ÷ slots, longest route). Loading towns costs nothing here.

Where the slowest routes fall is partly luck, so loopd's figure is the median of 1,000 seeded orders.
The second table is what the queue and the ETA cost in CPU time, on a synthetic run that is half done.
"""

import heapq
import os
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tabulate import tabulate

from loopd.journal import events as ev
from loopd.journal.state import RunState
from loopd.journal.values import PlannedRoute, Task
from loopd.results.sources import load_each
from loopd.sampling.sequence import turns
from loopd.schedule import Durations, Queue, eta

RUNS = ["zoo_uniad_base", "zoo_vad", "zoo_tcp_traj"]
SLOTS = 8
GOAL = 1.05
ORDERS = 1000
MANY_SLOTS = 256


def new_run(agents: list[str], routes: dict[str, PlannedRoute], order_seed: int) -> RunState:
    plan = {"agents": agents, "routes": list(routes.values()), "seeds": [0]}
    state = RunState(ev.RunStarted(loopd="", name="", config={}, rules="bench2drive", fingerprint={}, **plan))
    daemon = dict.fromkeys(["loopd", "host", "socket", "mark", "config_path"], "")
    state.apply(ev.DaemonStarted(pid=0, born=0, config={}, environment={}, order_seed=order_seed, **daemon))
    return state


def makespan(queue: Queue, slots: int, seconds: Callable[[Task], float]) -> float:
    """Empty the queue on a simulated clock. It learns from each task, as in a run."""
    busy: list[tuple[float, int, Task | None]] = [(0, number, None) for number in range(slots)]
    while queue:
        free, number, last = busy[0]
        if last:
            queue.measure(last, seconds(last))
        task = queue.take(last)
        heapq.heapreplace(busy, (free + seconds(task), number, task))
    return max(busy)[0]


def queued(routes: dict[str, PlannedRoute], seconds: dict[Task, float], order_seed: int) -> float:
    queue = Queue(Durations(routes), seconds, turns(new_run([], routes, order_seed)))
    return makespan(queue, SLOTS, seconds.__getitem__)


def sharded(routes: dict[str, PlannedRoute], seconds: dict[Task, float]) -> float:
    by_route = {task.route: time for task, time in seconds.items()}
    return max(sum(by_route.get(route, 0) for route in shard) for shard in np.array_split(list(routes), SLOTS))


def bound(seconds: dict[Task, float]) -> float:
    return max(sum(seconds.values()) / SLOTS, max(seconds.values()))


def published(data: Path, run: str) -> tuple[dict[str, PlannedRoute], dict[Task, float]]:
    results = load_each([str(data / "results" / f"{run}.json")], Path(), data / "routes" / "bench2drive220.xml")[0]
    times = {record.route: record.meta.duration_system for record in results.records}
    return results.routes, {Task(run, route, 0): times[route] for route in results.routes if route in times}


def replay(data: Path, run: str) -> dict[str, object]:
    routes, seconds = published(data, run)
    spans = [queued(routes, seconds, order_seed) for order_seed in range(ORDERS)]
    ours, theirs, least = statistics.median(spans), sharded(routes, seconds), bound(seconds)
    return {
        "run": run,
        "loopd, h": ours / 3600,
        "shards, h": theirs / 3600,
        "bound, h": least / 3600,
        "loopd ÷ bound": ours / least,
        "shards ÷ bound": theirs / least,
        "goal": f"{GOAL}: {'met' if ours <= GOAL * least else 'missed'}",
        "worst order": max(spans) / least,
    }


def half_done(agents: int, routes: int, seeds: int) -> tuple[RunState, dict[Task, float]]:
    chance = random.Random(0)
    planned = [PlannedRoute(id=str(n), town=f"Town{n % 12}", length=chance.uniform(50, 220)) for n in range(routes)]
    plan = {"agents": [f"agent{n}" for n in range(agents)], "routes": planned, "seeds": list(range(seeds))}
    state = RunState(ev.RunStarted(loopd="", name="", config={}, rules="bench2drive", fingerprint={}, **plan))
    seconds = {task: chance.lognormvariate(6, 1) for task in state.tasks}
    for slot in range(MANY_SLOTS):
        state.apply(ev.SlotChanged(slot=slot, state="open"))
    for number, task in enumerate(chance.sample(list(seconds), len(seconds) // 2 + MANY_SLOTS), 1):
        here = {"attempt": number, "slot": number % MANY_SLOTS}
        state.apply(ev.AttemptStarted(utc=0, task=task, number=1, folder="", **here))
        if number <= len(seconds) // 2:
            state.apply(ev.AttemptEnded(utc=seconds[task], outcome="scored", cause="completed", **here))
    return state, seconds


def cost(agents: int, routes: int, seeds: int) -> dict[str, object]:
    state, seconds = half_done(agents, routes, seeds)
    began = time.process_time()
    makespan(Queue(Durations(state.routes), seconds, turns(state)), MANY_SLOTS, seconds.__getitem__)
    emptied = time.process_time()
    eta(state, 60)
    return {
        "agents × routes × seeds": f"{agents} × {routes} × {seeds}",
        "tasks": len(seconds),
        "slots": MANY_SLOTS,
        "put, take and measure, ms a task": 1000 * (emptied - began) / len(seconds),
        "one ETA, ms": 1000 * (time.process_time() - emptied),
    }


def main() -> None:
    if data := os.environ.get("LOOPD_REAL_DATA"):
        print(tabulate([replay(Path(data), run) for run in RUNS], "keys", floatfmt=".3f"))
    else:
        print("The replays are skipped: LOOPD_REAL_DATA does not name a folder of published routes and results.")
    shapes = [(2, 220, 3), (6, 220, 10), (60, 220, 1), (1, 1, 13_200)]
    print("\n" + tabulate([cost(*shape) for shape in shapes], "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
