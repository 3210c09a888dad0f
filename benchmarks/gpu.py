"""Sharing one GPU. It needs an NVIDIA GPU to itself, and torch, torchvision and transformers in loopd's interpreter.

    python -m benchmarks.gpu [slots] [neighbour] [reuse]

- slots (20 minutes): routes per hour on one slot, on four, and on `auto`. The agent is `agents/vision_language.py`, and
  keeps its model. The simulator is `renderer.py`, at 20 ms of an idle GPU for each image. Each run drives the same
  tasks, with no traffic and no reuse check. A time is that of the whole `loopd start`, so it includes `auto`'s trials.
- neighbour: the agent here and below is the small `agents/network.py`, on the practice simulator.
  A slot holds an eighth of the GPU. Once `auto` has four, another process takes all but 2 GB of what is
  free, and whatever comes free later. It exits after 30 s if loopd is down to one slot, and after 60 s in any case.
- reuse: the reuse check, on a kept network whose sums are not deterministic, and on one that also keeps state.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from loopd import bundled
from loopd.journal.trace import read_trace
from loopd.process import nvidia
from tests.support import until
from tests.support.runs import SHORT_ROUTES, Run, running

AGENT = Path(__file__).with_name("agents") / "network.py"
ROUTES = {"file": bundled.ROUTES / "demo.xml", "only": ["0", "1"]}
MODEL = {"file": AGENT.with_name("vision_language.py"), "keep": ["Model"], "check_ticks": 0}
TASKS = {"file": SHORT_ROUTES, "only": ["0", "1", "2", "3"], "seeds": list(range(4))}
IMAGE_SECONDS = 0.02
NEIGHBOUR = """
import sys, time, torch
held, spare = [], float(sys.argv[1])
while True:
    try:
        if (free := torch.cuda.mem_get_info()[0] - spare) > 1e8:
            held.append(torch.empty(int(free), dtype=torch.uint8, device="cuda"))
    except torch.OutOfMemoryError:
        pass
    time.sleep(0.2)
"""


def tables(slots: int | str, routes: dict, keep: bool = False, **options: object) -> dict:
    agent = {"file": AGENT, "config": json.dumps(options), "keep": ["load_network"] if keep else []}
    recovery = {"patience": None}  # The default, which the tests' configs turn off.
    return {"simulator": {"slots": slots}, "routes": routes, "agents": {"network": agent}, "recovery": recovery}


def finish(run: Run) -> None:
    assert run.process.wait() == 0, run.log.with_suffix(".out").read_text()[-3000:]


def show_decisions(run: Run) -> None:
    state = run.state
    for decision in state.slot_decisions:
        print(f"{decision.utc - state.header.utc:4.0f} s: {decision}")


def measure(folder: Path, number: int | str, products: int, work: set) -> dict:
    """One run's row of the table. Its scores and numbers of ticks are added to `work`."""
    renderer = ["{python}", Path(__file__).with_name("renderer.py"), "{port}", "{gpu}", str(products)]
    simulator = {"kind": "managed", "command": renderer, "gpus": [0], "slots": number}
    began = time.monotonic()
    with running(folder, name=f"on-{number}", simulator=simulator, routes=TASKS, agents={"model": MODEL}) as run:
        finish(run)
    seconds, attempts = time.monotonic() - began, run.attempts
    work.add(frozenset((one.task, one.record.scores.score_composed, one.ended.ticks) for one in attempts))
    ticks = [tick for attempt in attempts for tick in read_trace(run.folder(attempt))[1]]
    row = {
        "slots": number,
        "routes": len(attempts),
        "ticks": len(ticks),
        "seconds": seconds,
        "routes an hour": 3600 * len(attempts) / seconds,
        "median step, ms": 1000 * statistics.median(tick.model_seconds for tick in ticks),
        "median simulator, ms": 1000 * statistics.median(tick.simulator_seconds for tick in ticks),
    }
    show_decisions(run)
    print(row, flush=True)
    return row


def slots(folder: Path) -> None:
    from benchmarks.renderer import products_in

    work, products = set(), products_in(IMAGE_SECONDS)
    auto, one, four = rows = [measure(folder, number, products, work) for number in ("auto", 1, 4)]
    print(tabulate(rows, "keys", floatfmt=".1f"))
    assert len(work) == 1, "the runs did not do the same work"
    gains = [row["seconds"] / auto["seconds"] for row in (one, four)]
    print("auto: {:.2f}× one slot (goal 2), and {:.2f}× four slots (goal 0.9)".format(*gains))


def neighbour(folder: Path) -> None:
    gigabytes = nvidia.read_gpus({}).gpus[0].reading.total / 1e9 / 8

    def working() -> int:
        assert run.process.poll() is None, "the run ended first"
        return next((decision.slots for decision in reversed(run.events("slots_decided"))), 1)

    routes = ROUTES | {"seeds": list(range(13))}
    with running(folder, name="neighbour", **tables("auto", routes, gigabytes=gigabytes)) as run:
        until(lambda: working() >= 4 and sum(one.has_driven for one in run.state.running()) >= 3, timeout=180)
        with subprocess.Popen([sys.executable, "-c", NEIGHBOUR, "2e9"]) as other:
            came = time.time()
            try:
                while time.time() < came + 60 and (working() > 1 or time.time() < came + 30):
                    time.sleep(1)
                free = nvidia.read_gpus({}).gpus[0].reading.free
            finally:
                other.kill()
        went = time.time()
        finish(run)
    state = run.state
    print(f"The neighbour came at {came - state.header.utc:.0f} s, and went at {went - state.header.utc:.0f} s.")
    print(f"It had left {free / 1e9:.1f} GB free.")
    show_decisions(run)
    print(f"{len(state.tasks) - len(state.missing())} of {len(state.tasks)} tasks counted")
    endings = Counter((str(one.outcome), str(one.ended)[:60], one.ended.memory) for one in run.attempts)
    for ending, times in endings.items():
        print(times, *ending)


def reuse(folder: Path) -> None:
    for name, leaks in (("honest", False), ("leaks", True)):
        routes = {"file": SHORT_ROUTES, "only": ["0", "1", "2"]}
        with running(folder, name=name, **tables(1, routes, keep=True, noisy=True, leaks=leaks)) as run:
            finish(run)
        for note in run.events("note", topic="reuse"):
            print(f"{name}: {note.text}")


PARTS = {part.__name__: part for part in (slots, neighbour, reuse)}


def main() -> None:
    if not nvidia.find_gpus().gpus:
        print("Skipped: this host has no NVIDIA GPU.")
        return
    print(nvidia.read_gpus({}).gpus[0].reading.model)
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
