"""One probing agent sees the same calls under an unmodified evaluator as under loopd."""

import json
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import real_data
from tests.support.evaluators import real_runner, stock
from tests.support.runs import SHORT_ROUTES, start
from tests.support.simulator import port_block, simulator

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

RULES = {"LEADERBOARD_2_0": "leaderboard-2.0", "BENCH2DRIVE": "bench2drive"}


def write_routes(path):
    """Two routes, each with the scenario that Bench2Drive insists on. It is at the end, which the probe never sees."""
    tree = ElementTree.parse(SHORT_ROUTES)
    tree.getroot()[2:] = []
    for route, yaw in zip(tree.getroot(), ("0", "180"), strict=True):
        scenario = ElementTree.SubElement(route.find("scenarios"), "scenario", name="ControlLoss_1", type="ControlLoss")
        ElementTree.SubElement(scenario, "trigger_point", route.find("waypoints")[-1].attrib, yaw=yaw)
    tree.write(path)


class Trial:
    def __init__(self, name, folder):
        self.runner, self.rules, self.folder = real_runner(name), RULES[name], folder
        # A copy, as an agent's folder comes first on its path, and the probe's holds a stand-in for ScenarioRunner.
        self.probe = shutil.copy(Path(__file__).with_name("agents") / "probe.py", folder)
        self.routes = folder / "routes.xml"
        write_routes(self.routes)

    def officially(self):
        launches = self.rules == "bench2drive"
        with port_block() as port, nullcontext(real_data()) if launches else simulator("0.9.15", port=port):
            command = stock(self.runner, self.folder, port, self.routes, "0,1", "weights.pt")
            # After a crash, Bench2Drive kills whatever was launched with its rank.
            command["args"] += [f"--agent={self.probe}", *([f"--gpu-rank={port}"] if launches else [])]
            command["env"]["PROBE_LOG"] = str(self.folder / "official.jsonl")
            with (self.folder / "official.out").open("w") as output:
                subprocess.run(**command, stdout=output, stderr=output, timeout=600)
        return self._calls("official")

    def under_loopd(self, kind):
        python, root = self.runner["python"], self.runner["root"]
        top = root if self.rules == "bench2drive" else root.parent
        agent = {
            "file": self.probe,
            "config": "weights.pt",
            "python": python,
            "path": [top / "leaderboard", top / "scenario_runner"],
            "env": {"PROBE_LOG": str(self.folder / f"{kind}.jsonl"), "PYTHONDONTWRITEBYTECODE": "1"},
        }
        runner = {"kind": kind, "rules": self.rules, "python": python} if kind == "native" else self.runner
        run = start(self.folder, name=kind, runner=runner, routes={"file": self.routes}, agents={"probe": agent})
        assert [attempt.outcome for attempt in run.attempts] == ["scored"] * 2, run.output
        return self._calls(kind)

    def _calls(self, name):
        return [json.loads(line) for line in (self.folder / f"{name}.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module", params=RULES)
def trial(request, tmp_path_factory):
    return Trial(request.param, tmp_path_factory.mktemp("official"))


@pytest.fixture(scope="module")
def official(trial):
    calls = trial.officially()
    assert [call["call"] for call in calls].count("run_step") == 6
    if trial.rules == "bench2drive":
        # Bench2Drive never takes a name off again, so its second route also gets the first's.
        second = [call for call in calls if call["call"] == "setup"][1]
        config, earlier, name = second["config"].split("+")
        assert earlier.startswith("RouteScenario_0_")
        second["config"] = f"{config}+{name}"
    # An evaluator validates the sensors on a process's first route. Under loopd, each route has its own process.
    asked = [place for place, call in enumerate(calls) if call["call"] == "sensors"]
    calls.insert(asked[-1], calls[asked[-1]])
    return calls


@pytest.mark.parametrize("kind", ["native", "evaluator"])
def test_order_arguments_shapes_and_types_agree(trial, official, kind):
    assert trial.under_loopd(kind) == official
