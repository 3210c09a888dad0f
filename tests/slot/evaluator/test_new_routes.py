"""200 routes of `loopd routes`, really driven: do they build on both engines, and can an expert solve them?"""

import os
from collections import defaultdict
from pathlib import Path

import pytest

from loopd.formats.routes import read_routes
from tests.support import loopd, real_data
from tests.support.checkouts import BRISK
from tests.support.evaluators import notes, on_ue5, real_runner
from tests.support.runs import Run, write_config

pytestmark = [pytest.mark.long, pytest.mark.timeout(5400)]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """`LOOPD_NEW_ROUTES` can name the file of an earlier run."""
    if made := os.environ.get("LOOPD_NEW_ROUTES"):
        return Path(made)
    folder = tmp_path_factory.mktemp("routes")
    config = write_config(folder, runner=real_runner("BENCH2DRIVE"), simulator={"maps": real_data() / "maps"})
    options = "--town=Town10HD", "--count=200", "--both-engines", "--to=new.xml"
    assert loopd("routes", config, *options, cwd=folder, timeout=1200).returncode == 0
    return folder / "new.xml"


def drive(folder, routes, runner, agent):
    """The counted attempt of each route."""
    simulator = {"maps": real_data() / "maps", "slots": 2}
    tables = {"routes": routes, "runner": runner, "agents": {"a": agent}, "recording": {"clips": "none"}}
    loopd("start", write_config(folder, simulator=simulator, **tables), "--run=new", cwd=folder, timeout=5000)
    return {each.task.route: each for each in Run(folder / "logs/new.log").attempts if each.outcome == "scored"}


@pytest.mark.parametrize("engine", ["ue4", "ue5"])
def test_nearly_all_scenarios_are_built(tmp_path, file, engine):
    runner = real_runner("BENCH2DRIVE", blocked_seconds=5)
    runner = on_ue5(runner) if engine == "ue5" else runner
    driven = drive(tmp_path, {"file": file, "only": None}, runner, {"file": BRISK, "python": runner["python"]})
    routes = read_routes(file)
    built = {route for route, attempt in driven.items() if notes(attempt, "scenarios")[-1].data["ran"]}
    print(engine, len(built), "built; not:", [(r.id, r.scenarios[0].type) for r in routes if r.id not in built])
    assert len(built) >= 0.98 * len(routes)


def test_pdm_lite_completes_two_routes_of_each_type(tmp_path, file):
    """SimLingo's copy of Bench2Drive has all of its types, and the PDM-Lite that was published for it."""
    by_type = defaultdict(list)
    for route in read_routes(file):
        by_type[route.scenarios[0].type].append(route.id)
    sample = {kind: routes[:2] for kind, routes in sorted(by_type.items())}
    ids = [route for routes in sample.values() for route in routes]
    runner = real_runner("SIMLINGO_BENCH2DRIVE", env={"WORK_DIR": real_runner("BENCH2DRIVE")["root"]})
    expert = {"file": runner["root"] / "leaderboard/team_code/autopilot.py", "in_process": True, "debug_output": False}
    driven = drive(tmp_path, {"file": file, "only": ids}, runner, expert)
    for kind, routes in sample.items():
        records = [driven[route].record for route in routes if route in driven]
        print(
            kind,
            *(f"{record.route} {record.status} {record.scores.score_composed:.0f}" for record in records),
            sep=" | ",
        )
    assert sum(attempt.record.scores.score_route == 100 for attempt in driven.values()) >= 0.9 * len(ids)
