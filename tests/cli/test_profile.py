import json

import pytest

from tests.support import loopd
from tests.support.evaluators import SMALL, write_routes
from tests.support.runs import start

AGENT = """\
import os

import carla
import numpy as np
from leaderboard.autoagents.autonomous_agent import AutonomousAgent
from PIL import Image

NOISE = np.random.default_rng(0).integers(0, 255, (300, 300, 3), np.uint8)


def get_entry_point():
    return "Saver"


class Saver(AutonomousAgent):
    def setup(self, config): pass
    def destroy(self): pass
    def sensors(self): return [{"type": "sensor.other.gnss", "id": "gps", "x": 0, "y": 0, "z": 0}]

    def run_step(self, input_data, timestamp):
        self.save()
        return carla.VehicleControl(1)

    def save(self):
        Image.fromarray(NOISE).save(os.environ["PICTURE"])
"""
FOUND = "in save(), at saver.py:25, writing PNG files"


@pytest.mark.parametrize("in_process", [False, pytest.param(True, marks=pytest.mark.long)])
def test_the_views_name_the_line_that_writes_pictures(tmp_path, in_process):
    (tmp_path / "saver.py").write_text(AGENT)
    agent = {"file": "saver.py", "in_process": in_process}
    run = start(
        tmp_path,
        runner={"kind": "evaluator", "traffic": None, "root": SMALL, "carla_root": SMALL},
        routes=write_routes(tmp_path, {"1": ["Quiet"], "2": ["Quiet"]}),
        agents={"saver": agent | {"env": {"PICTURE": "{folder}/debug.png"}}},
    )
    assert run.status == 0, run.output
    profile = run.report()["agents"]["saver"]["profile"]
    assert profile["steps"] == sum(attempt.ended.ticks for attempt in run.attempts)
    picture = (run.folder(run.attempts[0]) / "debug.png").stat().st_size
    assert profile["written_bytes"] == pytest.approx(picture * profile["steps"], rel=0.01)
    assert FOUND in loopd("report", run.log, "--table", "time").stdout
    assert FOUND in loopd("why", run.log, "--attempt", 2).stdout
    assert FOUND in loopd("profile", run.log, "--speedscope", tmp_path / "steps.json").stdout
    (exported,) = json.loads((tmp_path / "steps.json").read_text())["profiles"]
    assert sum(exported["weights"]) == pytest.approx(profile["seconds"])
