"""Runs the native runner or the probe as the daemon would, with the agent in the child, and no daemon."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from loopd import bundled
from loopd.config.agent import Agent
from loopd.config.runner import Runner
from loopd.config.timeouts import Timeouts
from loopd.formats.routes import Route, Weather, read_routes
from loopd.formats.rules import load_rules
from loopd.journal.trace import Tick
from tests.support import ROOT

LAUNCH = str(ROOT / "loopd/worker/launch.py")
FOLLOWER = bundled.AGENTS / "route_follower.py"
BLIND = {"radar": False, "camera": False}


def bundled_route(file, route_id):
    return next(route for route in read_routes(bundled.ROUTES / f"{file}.xml") if route.id == route_id)


def route_through(*points, town="Practice", **fields):
    fields = {"weathers": [Weather(percentage=0, fields={})], "scenarios": [], **fields}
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
        return [Tick.model_validate(line) for line in self.lines("tick")]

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


@contextmanager
def driving(
    port,
    route,
    folder,
    *,
    agent=FOLLOWER,
    options=BLIND,
    python=sys.executable,
    seed=0,
    limits=(),
    timeouts=(),
    **runner,
):
    """`limits` changes criteria, as in `{"blocked": {"seconds": 2}}`. Other keywords are keys of [runner]."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    runner = Runner(**{"traffic": 0, **runner})
    criteria = dict(load_rules(runner.rules).criteria)
    for name, change in dict(limits).items():
        criteria[name] = criteria[name] | change if isinstance(change, dict) else change
    table = Agent(config=json.dumps(options), in_process=True).model_dump(mode="json")
    with (folder / "report.jsonl").open("wb") as lines, (folder / "child.out").open("wb") as output:
        job = {
            "folder": str(folder),
            "host": "127.0.0.1",
            "port": int(port),
            "traffic_manager_port": port + 3,
            "route": route.model_dump(mode="json"),
            "routes_file": "",
            "seed": seed,
            "rules": {"name": runner.rules, "criteria": criteria},
            "runner": runner.model_dump(mode="json"),
            "agent": table | {"name": "agent", "file": str(agent)},
            "timeouts": Timeouts(**dict(timeouts)).model_dump(),
            "model_fd": None,
            "report_fd": lines.fileno(),
        }
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output, "pass_fds": [lines.fileno()]}
        with subprocess.Popen([python, LAUNCH, "native"], **streams) as process:
            try:
                process.stdin.write(json.dumps(job).encode())
                process.stdin.close()
                yield Child(process, folder)
                process.wait(timeout=600)
            finally:
                process.kill()


def drive(*arguments, **keywords):
    with driving(*arguments, **keywords) as child:
        return child


def probe(folder, python=sys.executable, env=None, **job):
    result = folder / "probe.json"
    job = {"result": str(result), "timeouts": Timeouts().model_dump(), **job}
    subprocess.run([python, LAUNCH, "probe"], input=json.dumps(job).encode(), env=env, check=True, timeout=120)
    return json.loads(result.read_text())
