"""Runs the native runner or the probe as the daemon would, with the agent in the child, and no daemon."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from loopd import bundled
from loopd.config.agent import Agent
from loopd.config.runner import RunnerSettings
from loopd.config.timeouts import Timeouts
from loopd.contract.jobs import RouteJob
from loopd.formats.routes import Route, Weather, read_routes
from loopd.formats.rules import load_rules
from loopd.journal.trace import TICK
from loopd.process.children import LAUNCH, pickled
from loopd.slot.jobs import agent_job, make_job, route_job

FOLLOWER = bundled.AGENTS / "route_follower.py"
BLIND = {"radar": False, "camera": False}


def bundled_route(file, route_id):
    return next(route for route in read_routes(bundled.ROUTES / f"{file}.xml") if route.id == route_id)


def route_through(*points, town="Practice", **fields):
    fields = {"weathers": [Weather(percentage=0, fields={})], "scenarios": [], **fields}
    fields |= {"file": "routes.xml", "id_in_file": "t", "digest": ""}
    return Route(id="t", town=town, dialect="2.x", keypoints=[(x, y, 0) for x, y in points], **fields)


class Child:
    """What a route child has reported and written so far."""

    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    def lines(self, event):
        whole = (self.folder / "report.jsonl").read_text().split("\n")[:-1]
        return [line for line in map(json.loads, whole) if line["event"] == event]

    def notes(self, topic):
        return [note for note in self.lines("note") if note["topic"] == topic]

    def data(self, topic):
        (note,) = self.notes(topic)
        return note["data"]

    @property
    def ticks(self):
        return [TICK.validate_python(line) for line in self.lines("tick")]

    @property
    def output(self):
        return (self.folder / "child.out").read_text()

    @property
    def result(self):
        assert (self.folder / "result.json").exists(), self.output
        return json.loads((self.folder / "result.json").read_text())

    @property
    def ending(self):
        return self.result["ending"]

    @property
    def infractions(self):
        return self.result["infractions"]


def job_for(folder, port, route, agent, timeouts, seed=0, limits=(), **runner):
    """`limits` changes criteria, as in `{"blocked": {"seconds": 2}}`. Other keywords are keys of [runner]."""
    runner = RunnerSettings(**{"traffic": 0, **runner})
    criteria = dict(load_rules(runner.rules).criteria)
    for name, change in dict(limits).items():
        criteria[name] = criteria[name] | change if isinstance(change, dict) else change
    place = {"folder": folder, "host": "127.0.0.1", "port": int(port), "traffic_manager_port": port + 3}
    task = {"route": route_job(route), "routes_file": "", "seed": seed, "agent": agent_job("tested", agent)}
    return make_job(RouteJob, rules=runner.rules, criteria=criteria, runner=runner, timeouts=timeouts, **place, **task)


@contextmanager
def driving(port, route, folder, *, agent=FOLLOWER, options=BLIND, python=sys.executable, timeouts=(), **others):
    folder = Path(tempfile.mkdtemp(dir=folder))
    table = Agent(file=agent, config=json.dumps(options), in_process=True)
    job = job_for(folder, port, route, table, Timeouts(**dict(timeouts)), **others)
    with (folder / "report.jsonl").open("wb") as lines, (folder / "child.out").open("wb") as output:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output, "pass_fds": [lines.fileno()]}
        with subprocess.Popen([python, LAUNCH, "native", str(lines.fileno())], **streams) as process:
            try:
                process.stdin.write(pickled(job))
                process.stdin.close()
                yield Child(process, folder)
                process.wait(timeout=600)
            finally:
                process.kill()


def drive(*arguments, **keywords):
    with driving(*arguments, **keywords) as child:
        return child
