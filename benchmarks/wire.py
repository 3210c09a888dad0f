"""A tick's round trip on loopd's wire, beside other transports, in one run.

    pip install -e '.[bench]' && python benchmarks/wire.py

In a tick, one process holds the sensors' arrays, and another gets them as arrays, reads both ends of each, and answers.
loopd's figure is its real client and model server, with this file as the agent. The transports take turns in shuffled
rounds, so that other load falls on all alike. It exits 1 if loopd is not 40 times as fast as JSON.
"""

import argparse
import base64
import json
import multiprocessing
import os
import platform
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import carla
import numpy as np

from loopd.worker import launch, report, wire
from loopd.worker.model import Briefing, HeroState, open_model

GOAL = 40
WARM_UP_TICKS = 2
WORKLOADS = {
    "one 1024×512 camera and a LiDAR": ([((512, 1024, 4), "u1"), ((2800, 4), "f4")], 30),
    "six 1600×900 cameras": ([((900, 1600, 4), "u1")] * 6, 5),
}
GRPC_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]


def ends(arrays):
    """The model's work. It proves that this tick's data arrived."""
    return int(sum(array.flat[0].item() + array.flat[-1].item() for array in arrays))


def shaped(buffers, layout):
    return [np.frombuffer(buffer, dtype).reshape(shape) for buffer, (shape, dtype) in zip(buffers, layout, strict=True)]


def split(buffer, layout):
    sizes = [np.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout]
    return shaped(np.split(np.frombuffer(buffer, "u1"), np.cumsum(sizes)[:-1]), layout)


def get_entry_point():
    return "Agent"


class Agent:
    def setup(self, config):
        pass

    def set_global_plan(self, gps_plan, world_plan):
        pass

    def sensors(self):
        return []

    def run_step(self, inputs, timestamp):
        return carla.VehicleControl(ends(data for _, data in inputs.values()))

    def destroy(self):
        pass


@contextmanager
def loopd(layout):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        listener.settimeout(60)
        agent = {"name": "benchmark", "file": os.path.abspath(__file__), "config": "", "env": {}}
        job = {"address": f"{folder}/socket", "agent": agent, "timeouts": {"load": 60, "tick": 60, "redial": 60}}
        server = subprocess.Popen([sys.executable, launch.__file__, "server"], stdin=subprocess.PIPE)
        try:
            with server.stdin:
                server.stdin.write(json.dumps(job).encode())
            connection, _ = listener.accept()
            connection.recv(wire.hello_length(connection.recv(wire.HEADER.size)), socket.MSG_WAITALL)
            model = open_model({**job, "folder": folder, "model_fd": connection.detach()})
            model.start(Briefing("0", "Town01", "benchmark", [], [], "", HeroState()))
            yield lambda arrays: model.step(1, 0.05, dict(zip("abcdef", arrays, strict=False)), HeroState()).control[0]
            model.finish()
        finally:
            server.kill()
            server.wait()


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
    import zmq

    replier = zmq.Context().socket(zmq.REP)
    connection.sendall(replier.bind_to_random_port("tcp://127.0.0.1", 24000, 32000).to_bytes(8))
    while True:
        replier.send(ends(shaped(replier.recv_multipart(copy=False), layout)).to_bytes(8))


@contextmanager
def pyzmq(layout):
    import zmq

    def tick(arrays):
        requester.send_multipart(arrays, copy=False)
        return int.from_bytes(requester.recv())

    with peer(serve_zmq, layout) as connection, zmq.Context() as context, context.socket(zmq.REQ) as requester:
        requester.connect(f"tcp://127.0.0.1:{int.from_bytes(connection.recv(8))}")
        yield tick


def serve_grpc(connection, layout):
    import grpc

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
    import grpc

    with peer(serve_grpc, layout) as connection:
        address = f"ipv4:127.0.0.1:{int.from_bytes(connection.recv(8))}"
        with grpc.insecure_channel(address, GRPC_OPTIONS) as channel:
            step = channel.unary_unary("/Model/Step")
            yield lambda arrays: int.from_bytes(step(b"".join(arrays)))


JSON, OURS, BARE = "JSON with base64", "loopd", "bare Unix socket"
TRANSPORTS = {JSON: json_with_base64, "gRPC": grpc_bytes, "pyzmq": pyzmq, OURS: loopd, BARE: bare_socket}


def timed(tick, arrays, stamp):
    for array in arrays:
        array.flat[0] = array.flat[-1] = stamp
    began = time.perf_counter()
    answer = tick(arrays)
    seconds = time.perf_counter() - began
    if answer != ends(arrays):
        raise RuntimeError(f"{tick.__qualname__} delivered the wrong data")
    return seconds


def medians(arrays, layout, ticks, rounds):
    chance, samples = random.Random(0), {name: [] for name in TRANSPORTS}
    with ExitStack() as stack:
        links = {name: stack.enter_context(transport(layout)) for name, transport in TRANSPORTS.items()}
        for _ in range(rounds):
            for name in chance.sample(list(links), len(links)):
                stamps = chance.sample(range(256), WARM_UP_TICKS + ticks)
                samples[name] += [timed(links[name], arrays, stamp) for stamp in stamps][WARM_UP_TICKS:]
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=6)
    rounds, ratios = parser.parse_args().rounds, []
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with open(os.devnull, "wb") as sink:
        report.send_to(sink)
        for title, (layout, ticks) in WORKLOADS.items():
            arrays = [np.random.default_rng(0).integers(0, 256, shape, "u1").astype(dtype) for shape, dtype in layout]
            seconds = medians(arrays, layout, ticks, rounds)
            print(f"\n{title}: {sum(array.nbytes for array in arrays) / 1e6:.1f} MB, median of {ticks * rounds} ticks")
            print(f"{'':18}{'ms':>9}{'JSON ÷ it':>11}{'it ÷ bare':>11}")
            for name, median in seconds.items():
                print(f"{name:18}{median * 1000:9.2f}{seconds[JSON] / median:11.1f}{median / seconds[BARE]:11.2f}")
            ratios.append(seconds[JSON] / seconds[OURS])
    return 0 if min(ratios) >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
