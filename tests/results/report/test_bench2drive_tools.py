"""loopd's figures against those of Bench2Drive's own tools, run from a checkout."""

import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from loopd.results.report import build_report
from loopd.results.sources import load_sets
from tests.support import real_data

MERGED = ["zoo_uniad_base", "zoo_vad", "zoo_tcp_traj", "blue_simlingo_run1", "blue_simlingo_run2"]
WITHOUT_MAPS = """
import sys
from types import SimpleNamespace as Object
import ability_benchmark as tool
tool.load_offline_map = lambda town, root: None
tool.GlobalRoutePlanner = lambda town, step: Object(trace_route=lambda start, end: [(Object(is_junction=True), None)])
for results in sys.argv[2:]:
    tool.main(Object(file=sys.argv[1], result_file=results))
"""


def run_tool(*arguments):
    if unset := {"LOOPD_BENCH2DRIVE", "LOOPD_EVALUATOR_PYTHON", "CARLA_ROOT"} - set(os.environ):
        pytest.skip(f"Bench2Drive's tools need {', '.join(sorted(unset))}")
    path = f"{os.environ['LOOPD_BENCH2DRIVE']}/tools:{os.environ['CARLA_ROOT']}/PythonAPI/carla"
    env = os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([os.environ["LOOPD_EVALUATOR_PYTHON"], *arguments], env=env, text=True)


def only_agent(source, routes=None):
    [agent] = build_report(load_sets([str(source)], Path(), routes)).agents.values()
    return agent


def test_abilities_equal_the_tools(tmp_path):
    routes = real_data() / "routes" / "bench2drive220.xml"
    copies = [shutil.copy(real_data() / "results" / f"{name}.json", tmp_path) for name in MERGED]
    run_tool("-c", WITHOUT_MAPS, routes, *copies)
    for name, copy in zip(MERGED, copies, strict=True):
        theirs = json.loads((tmp_path / f"{name}_ability.json").read_text())
        expected = {group: 100 * theirs[group] for group in ("Overtaking", "Merging", "Emergency_Brake", "Give_Way")}
        for plan in (routes, None):
            ours = {group: each.success_rate for group, each in only_agent(copy, plan).abilities.items()}
            assert ours == pytest.approx(expected, abs=1e-9)


def seeded_step(chance, roughness):
    motion = {"acceleration": [chance.gauss(0, roughness) for _ in range(3)], "location": [0] * 3, "rotation": [0] * 3}
    turning = [0, 0, chance.gauss(0, roughness)]
    return motion | {"angular_velocity": turning, "forward_vector": [0.6, 0.8, 0], "right_vector": [-0.8, 0.6, 0]}


def test_efficiency_and_smoothness_equal_the_tools(tmp_path):
    """No metrics files are published, so seeded ones stand beside published records."""
    document = json.loads((real_data() / "results" / "blue_simlingo_run1.json").read_text())
    del document["_checkpoint"]["records"][40:]
    (tmp_path / "merged.json").write_text(json.dumps(document))
    chance = random.Random(0)
    for record in document["_checkpoint"]["records"]:
        roughness = chance.uniform(0.1, 1.2)
        steps = {step: seeded_step(chance, roughness) for step in range(chance.randrange(7, 130))}
        (tmp_path / record["save_name"]).mkdir()
        (tmp_path / record["save_name"] / "metric_info.json").write_text(json.dumps(steps))
    said = run_tool("-m", "efficiency_smoothness_benchmark", "-f", tmp_path / "merged.json", "-m", tmp_path)
    efficiency, smoothness = map(float, re.findall(r"=(\S+)", said))
    agent = only_agent(tmp_path)
    assert 0.2 < smoothness < 0.8
    assert (agent.efficiency.value, agent.smoothness.value) == pytest.approx((efficiency, 100 * smoothness), abs=1e-9)
