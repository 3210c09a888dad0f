"""A tick's round trip on loopd's wire, beside other transports, in one run. It needs the extra `bench`.

In a tick, one process holds the sensors' arrays, and another gets them as arrays, reads both ends of each, and answers.
loopd's figure is its real client and model server, with all that they do around the agent's `run_step`. The transports
take turns in shuffled rounds, so that other load falls on all alike. Figures are medians; each answer is checked.

LOOPD_WIRE_BASELINES may name a script that times transports of its own on the same two workloads, as a check that the
baselines here are fair. It is run with `--json FILE`, and writes `{workload: {transport: [milliseconds, ...]}}` there.
"""

import base64
import json
import multiprocessing
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import grpc
import numpy as np
import zmq
from tabulate import tabulate

from loopd.worker import report
from tests.support.models import HERO, ModelServer, agent_file, briefing

ROUNDS = 4
WARM_UP_TICKS = 2
WORKLOADS = {
    "2.1 MB": ([((512, 1024, 4), "u1"), ((2800, 4), "f4")], 40),
    "34.6 MB": ([((900, 1600, 4), "u1")] * 6, 5),
}
"""A camera and a LiDAR, and six large cameras; with the timed ticks in a round."""
GRPC_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
RUN_STEP = """
def run_step(self, inputs, timestamp):
    return carla.VehicleControl(sum(array.flat[0].item() + array.flat[-1].item() for _, array in inputs.values()))
"""


def ends(arrays):
    """The model's work. It proves that this tick's data arrived."""
    return int(sum(array.flat[0].item() + array.flat[-1].item() for array in arrays))


def shaped(buffers, layout):
    return [np.frombuffer(buffer, dtype).reshape(shape) for buffer, (shape, dtype) in zip(buffers, layout, strict=True)]


def split(buffer, layout):
    sizes = [np.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout]
    return shaped(np.split(np.frombuffer(buffer, "u1"), np.cumsum(sizes)[:-1]), layout)


@contextmanager
def loopd(layout):
    with tempfile.TemporaryDirectory() as folder, ModelServer(folder, file=agent_file(folder, RUN_STEP)) as server:
        model = server.model()
        model.start(briefing())
        yield lambda arrays: model.step(1, 0.05, dict(zip("abcdef", arrays, strict=False)), HERO).control.throttle
        model.finish()


@contextmanager
def peer(serve, layout):
    """Run `serve` in another process, and give this end of a Unix socket to it."""
    ours, theirs = socket.socketpair()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, layout))
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()


def serve_json(connection, layout):
    while size := int.from_bytes(connection.recv(8)):
        texts = json.loads(connection.recv(size, socket.MSG_WAITALL))
        connection.sendall(ends(shaped(map(base64.b64decode, texts), layout)).to_bytes(8))


@contextmanager
def json_with_base64(layout):
    def tick(arrays):
        body = json.dumps([base64.b64encode(array).decode() for array in arrays]).encode()
        connection.sendall(len(body).to_bytes(8))
        connection.sendall(body)
        return int.from_bytes(connection.recv(8))

    with peer(serve_json, layout) as connection:
        yield tick


def serve_bare(connection, layout):
    arrays = [np.empty(shape, dtype) for shape, dtype in layout]
    while all(connection.recv_into(array, 0, socket.MSG_WAITALL) for array in arrays):
        connection.sendall(ends(arrays).to_bytes(8))


@contextmanager
def bare_socket(layout):
    """No header, no deadline, and the same buffers overwritten on every tick."""

    def tick(arrays):
        for array in arrays:
            connection.sendall(array)
        return int.from_bytes(connection.recv(8))

    with peer(serve_bare, layout) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
        yield tick


def serve_zmq(connection, layout):
    replier = zmq.Context().socket(zmq.REP)
    connection.sendall(replier.bind_to_random_port("tcp://127.0.0.1", 24000, 32000).to_bytes(8))
    while True:
        replier.send(ends(shaped(replier.recv_multipart(copy=False), layout)).to_bytes(8))


@contextmanager
def pyzmq(layout):
    def tick(arrays):
        requester.send_multipart(arrays, copy=False)
        return int.from_bytes(requester.recv())

    with peer(serve_zmq, layout) as connection, zmq.Context() as context, context.socket(zmq.REQ) as requester:
        requester.connect(f"tcp://127.0.0.1:{int.from_bytes(connection.recv(8))}")
        yield tick


def serve_grpc(connection, layout):
    step = grpc.unary_unary_rpc_method_handler(lambda request, _: ends(split(request, layout)).to_bytes(8))
    handlers = [grpc.method_handlers_generic_handler("Model", {"Step": step})]
    server = grpc.server(ThreadPoolExecutor(1), handlers, options=GRPC_OPTIONS)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    connection.sendall(port.to_bytes(8))
    server.wait_for_termination()


@contextmanager
def grpc_bytes(layout):
    """Plain bytes, so protobuf's own cost is left out."""
    with peer(serve_grpc, layout) as connection:
        address = f"ipv4:127.0.0.1:{int.from_bytes(connection.recv(8))}"
        with grpc.insecure_channel(address, GRPC_OPTIONS) as channel:
            step = channel.unary_unary("/Model/Step")
            yield lambda arrays: int.from_bytes(step(b"".join(arrays)))


JSON, OURS, BARE = "JSON with base64", "loopd", "bare Unix socket"
TRANSPORTS = {JSON: json_with_base64, "gRPC": grpc_bytes, "pyzmq": pyzmq, OURS: loopd, BARE: bare_socket}
GOALS = {JSON: "at least 40×", BARE: "near 1×"}


def timed(tick, arrays, stamp):
    for array in arrays:
        array.flat[0] = array.flat[-1] = stamp
    began = time.perf_counter()
    answer = tick(arrays)
    seconds = time.perf_counter() - began
    if answer != ends(arrays):
        raise RuntimeError(f"{tick.__qualname__} delivered the wrong data")
    return seconds


def milliseconds(layout, ticks):
    arrays = [np.random.default_rng(0).integers(0, 256, shape, "u1").astype(dtype) for shape, dtype in layout]
    chance, samples = random.Random(0), {name: [] for name in TRANSPORTS}
    with ExitStack() as stack:
        links = {name: stack.enter_context(transport(layout)) for name, transport in TRANSPORTS.items()}
        for _ in range(ROUNDS):
            for name in chance.sample(list(links), len(links)):
                stamps = chance.sample(range(256), WARM_UP_TICKS + ticks)
                samples[name] += [1000 * timed(links[name], arrays, stamp) for stamp in stamps][WARM_UP_TICKS:]
    return samples


def outside_milliseconds(script):
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run([sys.executable, script, "--json", file.name], stdout=subprocess.DEVNULL, check=True)
        return dict(zip(WORKLOADS, json.loads(Path(file.name).read_text()).values(), strict=True))


def print_table(ours, baselines):
    rows = [
        (work, f"{ours[work]:.2f}", name, f"{median(times):.2f}", f"{median(times) / ours[work]:.1f}×", GOALS.get(name))
        for work, transports in baselines.items()
        for name, times in transports.items()
    ]
    print(tabulate(rows, ["Work", "loopd, ms", "Baseline", "ms", "Ratio", "Goal"], disable_numparse=True))


def main() -> None:
    with open(os.devnull, "wb") as sink:
        report.send_to(sink)
        samples = {work: milliseconds(*workload) for work, workload in WORKLOADS.items()}
    ours = {work: median(transports.pop(OURS)) for work, transports in samples.items()}
    print_table(ours, samples)
    if script := os.environ.get("LOOPD_WIRE_BASELINES"):
        print(f"\nBeside {Path(script).name}:")
        print_table(ours, outside_milliseconds(script))
    else:
        print("\nThe outside baselines are skipped, as LOOPD_WIRE_BASELINES is not set.")


if __name__ == "__main__":
    main()
