"""Ticks a second under a latency of 0.2 s, beside the stock Bench2Drive with that latency written into the agent.

    python -m benchmarks.conditions [--network] [--route ID]

The agent is `agents/slow.py`: three cameras, and a model that takes 200 ms. Both sides use the same unmodified
checkout, interpreter and agent, on the practice simulator. Each picture takes it 43 ms, which imitates a published
measurement of CARLA 0.9.15: 158 ms for a tick with three cameras, and 29 ms with none (VennIntelligence/jev-drive).
A rate is the ticks of one whole route divided by its time, both from the evaluator's own record.

The model sleeps. With `--network` it is `agents/network.py` instead, with as many tokens as take 200 ms. That needs
torch and torchvision in loopd's interpreter. The agent calls it through a socket, as the evaluator's Python is older.

It needs LOOPD_BENCH2DRIVE, LOOPD_EVALUATOR_PYTHON, CARLA_ROOT and LOOPD_REAL_DATA, and takes about six minutes.
"""

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
import threading
import time
from multiprocessing.connection import Listener
from pathlib import Path
from typing import Any

import pytest
from tabulate import tabulate

from loopd.agents.route_follower import CAMERA
from loopd.contract.lines import STEP
from loopd.formats.results import Record, read_results
from tests.support import loopd, real_data
from tests.support.evaluators import bench2drive_routes, comparable, real_runner, stock
from tests.support.runs import Run, write_config
from tests.support.simulator import port_block

AGENT = Path(__file__).with_name("agents") / "slow.py"
SECONDS, FAULTS = 0.2, ["camera-ms=43"]
GOALS = {"hold": 2.5, "queue": 1.4}


def serve_network(listener: Listener) -> str:
    """Serves from a thread, and says what."""
    import torch

    from benchmarks.agents.network import DEVICE, load_network

    network, shape = load_network(0), (CAMERA["height"], 3 * CAMERA["width"], 4)

    @torch.inference_mode()
    def answer(pixels: bytes, tokens: int) -> float:
        image = torch.frombuffer(bytearray(pixels), dtype=torch.uint8).to(DEVICE).view(shape)[..., :3]
        return float(network(image.permute(2, 0, 1)[None] / 255, tokens, False, False))

    def seconds(tokens: int) -> float:
        began = time.perf_counter()
        answer(bytes(shape[0] * shape[1] * 4), tokens)
        return time.perf_counter() - began

    tokens = 1
    for _ in range(8):
        tokens = max(round(tokens * SECONDS / min(seconds(tokens) for _ in range(3))), 1)

    def serve() -> None:
        while True:
            with listener.accept() as agent, contextlib.suppress(EOFError):
                while True:
                    agent.send_bytes(str(answer(agent.recv_bytes(), tokens)).encode())

    threading.Thread(target=serve, daemon=True).start()
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else "the processor"
    return f"a network on {device}, whose {tokens} tokens take {1000 * seconds(tokens):.0f} ms"


def under_stock(folder: Path, runner: dict[str, Any], routes: dict[str, Any], options: dict[str, Any]) -> Record:
    folder.mkdir()
    with port_block() as port:
        command = stock(runner, folder, port, routes["file"], routes["only"][0], json.dumps(options), AGENT, FAULTS)
        subprocess.run(**command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    (record,) = read_results(folder / "results.json").records
    return record


def under_loopd(folder: Path, runner: dict[str, Any], routes: dict[str, Any], options: dict[str, Any]) -> list[Record]:
    config = write_config(
        folder,
        simulator={"maps": real_data() / "maps", "faults": FAULTS},
        runner=runner,
        routes=routes,
        agents={"slow": {"file": AGENT, "config": json.dumps(options), "python": runner["python"]}},
        conditions={mode: {"latency": SECONDS, "latency_mode": mode} for mode in GOALS},
    )
    done = loopd("start", config, "--run", "timed", "--logs", folder, timeout=900)
    attempts = {one.task.agent: one for one in Run(folder / "timed.log").attempts if one.driver.verdict == "verified"}
    assert done.returncode == 0, done.stdout
    return [attempts[f"slow@{mode}"].record for mode in GOALS]


def rate(record: Record) -> float:
    assert not record.cut_short, record.status
    return record.meta.duration_game / STEP / record.meta.duration_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--network", action="store_true", help="a real network, in place of a sleep")
    parser.add_argument("--route", default="25968")
    arguments = parser.parse_args()
    try:
        runner, routes = real_runner("BENCH2DRIVE"), bench2drive_routes() | {"only": [arguments.route]}
    except pytest.skip.Exception as reason:
        print(f"Skipped: {reason}")
        return
    rows = []
    with tempfile.TemporaryDirectory() as folder, Listener(f"{folder}/network.sock") as listener:
        options = {"network": listener.address} if arguments.network else {"seconds": SECONDS}
        model = serve_network(listener) if arguments.network else f"a sleep of {1000 * SECONDS:.0f} ms"
        print(f"Route {arguments.route}; {os.cpu_count()} cores. The model is {model}.\n", flush=True)
        for (mode, goal), ours in zip(GOALS.items(), under_loopd(Path(folder), runner, routes, options), strict=True):
            theirs = under_stock(Path(folder, mode), runner, routes, options | {"written": [mode, 4]})
            ticks, same = round(ours.meta.duration_game / STEP), comparable(ours) == comparable(theirs)
            rows.append((mode, ticks, rate(ours), rate(theirs), rate(ours) / rate(theirs), goal, same))
    print(tabulate(rows, ("latency", "ticks", "loopd", "stock", "ratio", "goal", "same record"), floatfmt=".2f"))


if __name__ == "__main__":
    main()
