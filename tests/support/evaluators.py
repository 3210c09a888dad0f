"""The small evaluator, and checkouts of the real ones, which docs/measurements/accuracy.md says how to name."""

import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from loopd.formats.routes import read_routes
from tests.support import LOOPD, ROOT, real_data

SMALL = Path(__file__).with_name("small_evaluator")
ERRING = Path(__file__).with_name("agents") / "erring.py"
OBLIGING = ERRING.with_name("obliging.py")
TALKING = ERRING.with_name("talking.py")
TOWNS_WITH_MAPS = ("Town01", "Town02", "Town07", "Town10HD")


def _named(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set; see docs/measurements/accuracy.md")
    return Path(os.environ[variable]).absolute()


def real_runner(name, **keys):
    """The [runner] table for the checkout that `LOOPD_<name>` names."""
    return {
        "kind": "evaluator",
        "traffic": None,
        "root": _named(f"LOOPD_{name}"),
        "python": _named("LOOPD_EVALUATOR_PYTHON"),
        "carla_root": _named("LOOPD_CARLA_0_9_10" if name == "LEADERBOARD_1_0" else "CARLA_ROOT"),
        **keys,
    }


def on_ue5(runner):
    """The same checkout, in an interpreter that has the 0.10.0 client."""
    return runner | {"python": _named("LOOPD_UE5_EVALUATOR_PYTHON")}


def bench2drive_routes():
    """The [routes] table for those of the 220 whose maps are at hand."""
    file = real_data() / "routes" / "bench2drive220.xml"
    return {"file": file, "only": [route.id for route in read_routes(file) if route.town in TOWNS_WITH_MAPS]}


def starts_of_version_1_routes(folder):
    """The [routes] table for the first three points of two real routes."""
    lines = []
    for route in read_routes(real_data() / "routes" / "lb1_testing.xml"):
        if route.id in ("0", "2"):
            points = "".join(f'<waypoint x="{x}" y="{y}" z="{z}"/>' for x, y, z in route.keypoints[:3])
            lines.append(f'<route id="{route.id}" town="{route.town}">{points}</route>')
    (folder / "routes.xml").write_text(f"<routes>{''.join(lines)}</routes>")
    return {"file": folder / "routes.xml", "only": None}


def stock(runner, folder, port, routes, route_id, agent_config="", agent=ERRING, faults=()):
    """What `subprocess` needs to run one route as the checkout's own script would. Results go to `results.json`.

    Bench2Drive launches the practice simulator, in the place of CARLA. The others expect one on `port`.
    """
    root = runner["root"]
    top = root if (root / "scenario_runner").exists() else root.parent
    leaderboard = root / "leaderboard" if top == root else root
    launcher = folder / "CarlaUE4.sh"
    launcher.write_text(
        '#!/bin/sh\nPYTHONPATH= exec "$LOOPD" sim --port "${3#*=}" --version 0.9.15 --maps "$LOOPD_REAL_DATA/maps"'
        + "".join(f" --fault={fault}" for fault in faults)
    )
    launcher.chmod(0o755)
    flags = {
        "routes": routes,
        "routes-subset": route_id,
        "agent": agent,
        "agent-config": agent_config,
        "checkpoint": folder / "results.json",
        "debug-checkpoint": folder / "live_results.txt",
        "host": "127.0.0.1",
        "port": int(port),
        "traffic-manager-port": port + 3,
    }
    path = leaderboard, top / "scenario_runner", runner["carla_root"] / "PythonAPI" / "carla", ROOT
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "PYTHONDONTWRITEBYTECODE": "1",
        "SCENARIO_RUNNER_ROOT": top / "scenario_runner",
        "CARLA_ROOT": folder,
        "SAVE_PATH": folder,
        "LOOPD": LOOPD[0],
    }
    script = leaderboard / "leaderboard" / "leaderboard_evaluator.py"
    return {
        "args": [runner["python"], script, *(f"--{name}={value}" for name, value in flags.items())],
        "env": os.environ | {name: str(value) for name, value in variables.items()},
        "cwd": top,
    }


def copy_of_small(folder):
    """The [runner] table for a copy of the small evaluator, which a test may change."""
    root = shutil.copytree(SMALL, folder / "checkout", ignore=shutil.ignore_patterns("__pycache__"))
    return {"kind": "evaluator", "traffic": None, "root": root, "carla_root": root}


def write_routes(folder, scenarios):
    """The [routes] table for 6 m routes in the built-in town. `scenarios` has the types for each id."""
    points = '<waypoints><position x="20" y="1.75" z="0"/><position x="26" y="1.75" z="0"/></waypoints>'
    routes = ElementTree.Element("routes")
    for route_id, kinds in scenarios.items():
        route = ElementTree.SubElement(routes, "route", id=route_id, town="Practice")
        route.append(ElementTree.fromstring(points))
        holder = ElementTree.SubElement(route, "scenarios")
        for kind in kinds:
            ElementTree.SubElement(holder, "scenario", name=f"{kind}_1", type=kind)
    ElementTree.ElementTree(routes).write(folder / "routes.xml")
    return {"file": folder / "routes.xml", "only": None}


def contents(root):
    """Every file of a checkout, ignored or not, and when it was last written."""
    return {path: path.stat().st_mtime_ns for path in root.rglob("*") if path.is_file() and ".git" not in path.parts}


def notes(attempt, topic):
    return [note for note in attempt.notes if note.topic == topic]


def endings(run):
    return [(attempt.task.route, attempt.outcome, attempt.ended.cause) for attempt in run.attempts]


def comparable(record):
    """Without the time of day, the wall time, actors' ids, and the record's place in its file."""
    document = record.model_dump(exclude={"timestamp", "save_name", "index"})
    del document["meta"]["duration_system"]
    # A server never reuses an actor's id, so the ids depend on what it has driven before.
    return json.loads(re.sub(r"id=\d+", "id", json.dumps(document)))
