"""How good the running estimate is, and how soon a race ends, on the five published Bench2Drive runs.

    LOOPD_REAL_DATA=DIR python -m benchmarks.race [ORDERS]

Each route takes the score and the wall time of its published record. One with no record, or one that a crash cut short,
is lost: it is set aside, after the run's median time if it has none. The daemon's own queue hands the routes to 8 slots
on a simulated clock, and the race's own test is asked whenever one ends. Hours include the routes that were still being
driven at a decision. The plain test, for comparison, bets an equal mixture of 0.1 to 0.9 on each difference, on the
same orders, with a lost route as 0, and names a winner when the mean wealth of both sides reaches 20.

"Routes" is the unbroken prefix that a test needs. loopd's does not wait for a slow route in that prefix if later ones
settle the matter whatever its score. It then decides sooner on the clock, having read further into the order.
"""

import heapq
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.makespan import SLOTS, new_run
from loopd.journal.events import RaceStarted
from loopd.journal.values import PlannedRoute, Task
from loopd.results.sources import load_each
from loopd.sampling.interval import interval
from loopd.sampling.paired import LOST, PENDING
from loopd.sampling.race import Claim, claims, shown
from loopd.sampling.sequence import rounds_of, turns
from loopd.schedule import Durations, Queue

RUNS = {
    "UniAD": "zoo_uniad_base",
    "VAD": "zoo_vad",
    "TCP": "zoo_tcp_traj",
    "BLUE 1": "blue_simlingo_run1",
    "BLUE 2": "blue_simlingo_run2",
}


@dataclass(frozen=True)
class Published:
    """Each array is in the order of the route file."""

    official: np.ndarray
    raced: np.ndarray
    seconds: np.ndarray


class Order:
    def __init__(self, routes: dict[str, PlannedRoute], seed: int) -> None:
        state, in_file = new_run([], routes, seed), {route: n for n, route in enumerate(routes)}
        self.routes, self.turns, self.rounds = routes, turns(state), rounds_of(state)
        self.place = {route: n for n, route in enumerate(self.rounds.routes)}
        self.indices = np.array([in_file[route] for route in self.place])


def published(data: Path, file: str) -> tuple[dict[str, PlannedRoute], Published]:
    results = load_each([str(data / "results" / f"{file}.json")], Path(), data / "routes" / "bench2drive220.xml")[0]
    by_route = {key.route: result for key, result in results.counted.items()}
    usual = np.median([record.meta.duration_system for record in results.records])
    rows = [
        (result.score, LOST if result.cut_short else result.score, result.record.meta.duration_system)
        if (result := by_route.get(route))
        else (0, LOST, usual)
        for route in results.routes
    ]
    return results.routes, Published(*np.array(rows).T)


def race(runs: dict[str, Published], order: Order, baseline: Published | None = None) -> tuple[dict, float]:
    """Each stopped agent's routes and claim, and the seconds of all slots until every driven route had ended."""
    rules = RaceStarted.model_construct(among_agents=not baseline, baseline=baseline, entrants=len(runs))
    final = {name: run.raced[order.indices] for name, run in runs.items()}
    seconds = {name: run.seconds[order.indices] for name, run in runs.items()}
    against = baseline and baseline.raced[order.indices]
    # A pending score is taken at its worst. So a claim that all the scores do not show is never shown on the way.
    possible: list[Claim] = [claim for _, claim in shown(claims(rules, list(runs)), final, against)]
    if not possible:
        return {}, sum(run.seconds.sum() for run in runs.values())
    queue = Queue(Durations(order.routes), (Task(name, r, 0) for name in runs for r in order.place), order.turns)
    known = {name: np.full(len(order.place), PENDING) for name in runs}
    slots, stops, spent = [(0.0, number, None) for number in range(SLOTS)], {}, 0.0
    while queue:
        now, number, last = slots[0]
        if last:
            known[last.agent][order.place[last.route]] = final[last.agent][order.place[last.route]]
            touched = [claim for claim in possible if claim.agent not in stops and last.agent in claim[:3:2]]
            for routes, claim in shown(touched, known, against):
                stops.setdefault(claim.agent, (routes, claim))
                for task in queue.tasks():
                    if task.agent == claim.agent:
                        queue.remove(task)
        if queue:
            task = queue.take(last)
            spent += (took := seconds[task.agent][order.place[task.route]])
            heapq.heapreplace(slots, (now + took, number, task))
    return stops, spent


def estimate_row(name: str, run: Published, orders: list[Order]) -> dict[str, object]:
    final, total = run.official.mean(), len(run.official)
    errors, widths, held = {44: [], 88: []}, {44: [], 88: []}, 0
    for order in orders:
        scores, width = run.official[order.indices], order.rounds.width
        ends = {look: interval(scores[:look], total, total, width) for look in (*errors, total - 1)}
        for look in errors:
            errors[look].append(np.clip(scores[:look].mean(), *ends[look]) - final)
            widths[look].append(ends[look][1] - ends[look][0])
        # Evidence is never lost, so a mean that any look ruled out is still ruled out at the last one.
        held += all(low - 1e-9 <= final <= high + 1e-9 for low, high in ends.values())
    return {
        "run": name,
        "score": final,
        **{f"RMSE, {look}": np.sqrt(np.mean(np.square(errors[look]))) for look in errors},
        **{f"width, {look}": np.median(widths[look]) for look in widths},
        "held at every look, %": 100 * held / len(orders),
    }


def plain_test(differences: np.ndarray) -> int:
    steps = np.arange(1, 10)[:, None] * differences / 1000
    wealth = np.cumprod(1 + np.concatenate([steps, -steps]), axis=1).mean(axis=0)
    return int(np.argmax(wealth >= 20)) + 1 if wealth.max() >= 20 else len(differences)


def seconds_until_prefix(run: Published, order: Order, routes: int) -> float:
    """Of all slots, for a test that decides once the first `routes` of the order have ended."""
    seconds, slots = run.seconds[order.indices], [0.0] * SLOTS
    starts = [heapq.heapreplace(slots, slots[0] + took) for took in seconds]
    return seconds[starts < (starts + seconds)[:routes].max()].sum()


def pair_row(a: str, b: str, runs: dict[str, Published], orders: list[Order]) -> dict[str, object]:
    """`a` is driven against `b` as its baseline."""
    gap, total = runs[b].official - runs[a].official, len(runs[a].official)
    ends = [race({a: runs[a]}, order, runs[b]) for order in orders]
    wrong = "better" if gap.mean() > 0 else "worse"
    rules = claims(RaceStarted.model_construct(among_agents=False, baseline=True, entrants=1), [a])
    needed = [shown(rules, {a: runs[a].raced[order.indices]}, runs[b].raced[order.indices]) for order in orders]
    plain, whole = [plain_test(gap[order.indices]) for order in orders], runs[a].seconds.sum()
    plain_spent = [seconds_until_prefix(runs[a], order, routes) for order, routes in zip(orders, plain, strict=True)]
    return {
        "driven": a,
        "against": b,
        "gap": abs(gap.mean()),
        "routes": np.median([found[0][0] if found else total for found in needed]),
        "plain test": np.median(plain),
        "read at the decision": np.median([stops[a][0] if stops else total for stops, _ in ends]),
        "hours saved, %": 100 - 100 * np.mean([spent for _, spent in ends]) / whole,
        "plain test, %": 100 - 100 * np.mean(plain_spent) / whole,
        "decided, %": 100 * np.mean([bool(stops) for stops, _ in ends]),
        "wrongly, %": 100 * np.mean([stops[a][1].verdict == wrong if stops else False for stops, _ in ends]),
    }


def equal_pairs(a: Published, b: Published, chance: np.random.Generator) -> Iterator[tuple[str, Published, Published]]:
    """Two agents with no true gap, under each condition."""
    swap = chance.random(len(a.official)) < 0.5
    x, y = (Published(*np.where(swap, list(vars(p).values()), list(vars(q).values()))) for p, q in ((a, b), (b, a)))

    def crashing(run: Published, share: np.ndarray | float) -> Published:
        return replace(run, raced=np.where(chance.random(len(swap)) < share, LOST, run.raced))

    yield "swapped", x, y
    yield "failures 10 × as long", *(replace(run, seconds=np.where(run.official < 100, 6000, 600)) for run in (x, y))
    yield "both lose 10%", crashing(x, 0.1), crashing(y, 0.1)
    yield "one loses 30% of its failures", crashing(x, 0.3 * (x.official < 100)), y
    # The theorem does not cover this: each is better on some routes, in every order, and the means are equal.
    lead = b.official - a.official
    even = 50 + 50 * np.outer([-1, 1], lead - lead.mean()) / np.abs(lead - lead.mean()).max()
    yield "real gaps, centred", replace(a, raced=even[0]), replace(b, raced=even[1])


def equal_row(a: str, b: str, runs: dict[str, Published], orders: list[Order]) -> dict[str, object]:
    chance, named = np.random.default_rng(0), {}
    for order in orders:
        for condition, x, y in equal_pairs(runs[a], runs[b], chance):
            named.setdefault(condition, []).append(bool(race({"x": x, "y": y}, order)[0]))
    return {"a winner, %": f"{a}, {b}", **{condition: 100 * np.mean(each) for condition, each in named.items()}}


def field_row(runs: dict[str, Published], orders: list[Order]) -> dict[str, object]:
    best, whole = max(runs, key=lambda name: runs[name].official.mean()), sum(r.seconds.sum() for r in runs.values())
    ends = [race(runs, order) for order in orders]
    shares = [100 * spent / whole for _, spent in ends]
    return {
        "five passes, h": whole / 3600,
        "the race, mean %": np.mean(shares),
        "median %": np.median(shares),
        "95th percentile %": np.percentile(shares, 95),
        "best dropped, %": 100 * np.mean([best in stops for stops, _ in ends]),
    }


def show(rows: list[dict[str, object]]) -> None:
    print(tabulate(rows, "keys", floatfmt=".2f"), end="\n\n", flush=True)


def main() -> None:
    if not (data := os.environ.get("LOOPD_REAL_DATA")):
        return print("Skipped: LOOPD_REAL_DATA does not name a folder of published routes and results.")
    loaded = {name: published(Path(data), file) for name, file in RUNS.items()}
    runs, routes = {name: run for name, (_, run) in loaded.items()}, loaded["UniAD"][0]
    orders = [Order(routes, seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 1000)]
    show([estimate_row(name, run, orders) for name, run in runs.items()])
    show(pairs := [pair_row(a, b, runs, orders) for a, b in combinations(runs, 2)])
    columns = ("routes", "plain test", "read at the decision", "hours saved, %", "plain test, %")
    print("The mean over the gaps of 10 or more:")
    show([{c: np.mean([row[c] for row in pairs if row["gap"] >= 10]) for c in columns}])
    show([equal_row(a, b, runs, orders) for a, b in combinations(runs, 2)])
    return show([field_row(runs, orders)])


if __name__ == "__main__":
    main()
