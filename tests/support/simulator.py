"""A practice simulator for one test, on ports that no other test process has."""

import contextlib
import random
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support import LOOPD, until

BLOCK = 10


class Port(int):
    """The RPC port of a running simulator. `port + 3` to `port + 9` are the test's, for Traffic Managers and such."""

    process: subprocess.Popen
    log: Path

    def output(self):
        return self.log.read_text()


@contextlib.contextmanager
def port_block():
    """The first of ten free ports. The lease is an abstract socket's name, which ends with its process."""
    for first in random.SystemRandom().sample(range(10000, 20000, BLOCK), 200):
        with socket.socket(socket.AF_UNIX) as lease:
            try:
                lease.bind(f"\0loopd-test-ports-{first}")
                for port in range(first, first + BLOCK):
                    socket.create_server(("127.0.0.1", port)).close()
            except OSError:
                continue
            yield first
            return
    raise RuntimeError("no free block of ports")


@contextlib.contextmanager
def simulator(version="0.9.16", maps=None, faults=(), fault_state=None, port=None):
    """Start `loopd sim`, wait until it listens, and yield its port. To restart on one port, pass a `port_block()`."""
    with contextlib.ExitStack() as stack:
        port = Port(port or stack.enter_context(port_block()))
        options = {"--port": int(port), "--version": version, "--maps": maps, "--fault-state": fault_state}
        command = [*LOOPD, "sim", *(f"{name}={value}" for name, value in options.items() if value)]
        command += [f"--fault={fault}" for fault in faults]
        log = stack.enter_context(tempfile.NamedTemporaryFile(prefix="loopd-sim-"))
        port.log = Path(log.name)
        port.process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(port.process.kill)
        until(lambda: "listening on" in port.output() or port.process.poll() is not None)
        assert "listening on" in port.output(), port.output()
        yield port
