"""A real model server, with the test in the places of the daemon and of the route child."""

import json
import os
import socket
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from textwrap import dedent, indent

from loopd.config.agent import Agent
from loopd.config.timeouts import Timeouts
from loopd.contract import jobs, wire
from loopd.contract.jobs import ServerJob
from loopd.process.children import LAUNCH, pickled
from loopd.worker.model.client import open_model
from loopd.worker.model.messages import HeroState, RouteInfo
from tests.support.route_child import job_for, route_through

HERO = HeroState((10, 20, 0.5), (0, 0, 90), (0, 3, 0), (0, 1, 0), (0, 0, 2), 7, "vehicle.lincoln.mkz_2020")
TIMEOUTS = {"load": 90, "tick": 60, "redial": 60}


def briefing(route="1", opendrive="<OpenDRIVE/>"):
    plan = [(10.0, 20.0 + metre, 0.0, 0.0, 0.0, 90.0, 4 if metre < 100 else 1) for metre in range(120)]
    gps_plan = [(-y / 111319.49, x / 111319.49, z) for x, y, z, *_ in plan]
    return RouteInfo(route, "Town01", f"RouteScenario_{route}_rep0", plan, gps_plan, opendrive, HERO)


def route_job(folder, agent, timeouts=TIMEOUTS, **fields):
    """For a model alone, which reads nothing of the route or the runner."""
    job = job_for(folder, 0, route_through((0, 0), (1, 0)), agent, Timeouts(), traffic=0)
    return replace(job, **{"routes_file": "/data/routes.xml", "timeouts": replace(job.timeouts, **timeouts), **fields})


class ModelServer:
    def __init__(self, folder, timeouts=None, listening=True, **settings):
        self.folder, self.agent = Path(folder), Agent(**settings)
        self.timeouts = {**TIMEOUTS, **(timeouts or {})}
        self.attempts = []
        self._short_path = tempfile.TemporaryDirectory()
        self.address = os.path.join(self._short_path.name, "socket")
        self._listener = socket.socket(socket.AF_UNIX)
        if listening:
            self.listen()
        with open(self.folder / "server.jsonl", "wb") as lines, open(self.folder / "server.out", "wb") as output:
            told = route_job(folder, self.agent, self.timeouts)
            job = ServerJob(self.address, told.agent, told.timeouts)
            self.process = subprocess.Popen(
                [self.agent.python.program, LAUNCH, "server", str(lines.fileno())],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[lines.fileno()],
                cwd=self.agent.cwd or self.folder,
            )
        self.process.stdin.write(pickled(job))
        self.process.stdin.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._listener.close()
        self._short_path.cleanup()

    def listen(self):
        self._listener.bind(self.address)
        self._listener.listen()
        self._listener.settimeout(90)

    def accept(self):
        """The next connection, after its hello."""
        connection = self._listener.accept()[0]
        length = wire.hello_length(connection.recv(wire.HEADER.size, socket.MSG_WAITALL))
        self.hello = wire.decode_hello(connection.recv(length, socket.MSG_WAITALL))
        return connection

    def model(self, **job):
        """The model of a new attempt, whose folder is `attempts[-1]`."""
        self.attempts.append(self.folder / f"attempt{len(self.attempts) + 1}")
        self.attempts[-1].mkdir()
        return open_model(
            route_job(self.attempts[-1], self.agent, self.timeouts, model_fd=self.accept().detach(), **job)
        )

    def events(self, event):
        lines = (self.folder / "server.jsonl").read_bytes().split(b"\n")[:-1]
        return [line for line in map(json.loads, lines) if line["event"] == event]

    def notes(self, topic):
        return [note for note in self.events("note") if note["topic"] == topic]

    @property
    def output(self):
        return (self.folder / "server.out").read_text()


AGENT = """\
import os, sys, time
import carla
{top}

def get_entry_point():
    return "Agent"

class Plain:
    def setup(self, config): self.config = config
    def set_global_plan(self, gps, world): pass
    def sensors(self): return []
    def run_step(self, inputs, timestamp): return carla.VehicleControl(0.5)
    def destroy(self): pass

class Agent({base}):
    pass
{body}
"""


def agent_file(folder, body="", top="", base="Plain"):
    """A working agent, with `body` added to its class and `top` to its module."""
    path = Path(folder) / "agent.py"
    path.write_text(AGENT.format(top=dedent(top), body=indent(dedent(body), "    "), base=base))
    return path


def drive(server, route="1", ticks=1, readings=None, **job):
    """One whole attempt. Returns its controls."""
    model = server.model(route=jobs.RouteSpec(route, "Town01", [], [], []), **job)
    try:
        model.start(briefing(route))
        return [model.step(100 + tick, 0.05 * tick, readings or {}, HERO).control for tick in range(1, ticks + 1)]
    finally:
        model.finish()
