"""loopd's figures against those of each project's own tool, which is run from its checkout on loopd's export."""

import csv
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from loopd.cli._maps import with_junctions
from loopd.formats.results import read_results
from loopd.formats.routes import read_routes
from loopd.results import load
from loopd.results.export import export
from loopd.results.report.abilities import GROUPS, SIGNS
from loopd.results.sources import load_sets
from loopd.results.sources.runs import sets_of_run
from tests.support import loopd, real_data
from tests.support.benchmarks import SETS, known_record, known_run
from tests.support.evaluators import bench2drive_routes, real_runner
from tests.support.results import HIT, write_checkpoint
from tests.support.runs import write_config

pytestmark = pytest.mark.long

INFRACTIONS = HIT | {
    "red_light": ["Agent ran a red light 7 at (x=1.0, y=2.0, z=0.0)"] * 2,
    "stop_infraction": ["Agent ran a stop with id=7 at (x=1.0, y=2.0, z=0.0)"],
    "min_speed_infractions": ["Average speed is 61.25% of the surrounding traffic's one"],
    "outside_route_lanes": ["Agent went outside its route lanes for about 12.5 meters (3.5% of the completed route)"],
}
LABELS = {
    "Avg. infraction penalty": "infraction_penalty",
    "Avg. Normalized DS": "normalised_driving_score",
    "Avg. Normalized IS": "normalised_penalty",
    "Collisions with pedestrians": "collisions_pedestrian_per_km",
    "Collisions with vehicles": "collisions_vehicle_per_km",
    "Collisions with layout": "collisions_layout_per_km",
    "Red lights infractions": "red_light_per_km",
    "Stop sign infractions": "stop_infraction_per_km",
    "Off-road infractions": "off_road_percent",
    "Route deviations": "route_dev_per_km",
    "Route timeouts": "route_timeout_per_km",
    "Agent blocked": "vehicle_blocked_per_km",
}
FAIL2DRIVE = """
import json, sys
from pathlib import Path
import f2d_result_parser as tool
rows, warnings, _ = tool.load_rows("a", Path(sys.argv[1]), tool.build_route_mapping(Path("fail2drive_split")))
assert not warnings, warnings
figures = {}
for half, printed in tool.build_main_table(rows).set_index("Split").iterrows():
    own = rows[rows.Split == half]
    figures[half.lower() + "_driving_score"] = own.DS.mean()
    figures[half.lower() + "_success_rate"] = 100 * own.Success.mean()
    figures[half.lower() + "_harmonic_mean"] = tool.harmonic_mean(printed.DS, printed.Success)
print(json.dumps(figures))
"""


def folder_named(variable):
    if unset := {variable, "LOOPD_TOOLS_PYTHON", "CARLA_ROOT"} - set(os.environ):
        pytest.skip(f"this project's tool needs {', '.join(sorted(unset))}")
    return Path(os.environ[variable])


def run_tool(checkout, *arguments, cwd=None, **env):
    path = f"{checkout}/tools:{os.environ['CARLA_ROOT']}/PythonAPI/carla"
    env = os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", **env}
    command = [os.environ["LOOPD_TOOLS_PYTHON"], *arguments]
    return subprocess.check_output(command, env=env, text=True, cwd=cwd or checkout)


def seeded_record(chance, known, route):
    infractions = {kind: said for kind, said in INFRACTIONS.items() if chance.random() < 0.2}
    return known_record(known, route, chance.choice([100, 100, round(chance.uniform(1, 99), 2)]), infractions)


def exported(tmp_path, title, published=None, seeds=(0,), **options):
    """A run of published records, or else of seeded ones. Gives its figures, and the folder of its export."""
    known, chance = SETS[title], random.Random(0)
    run = known_run(tmp_path / "run1.log", known, seeds, **options)
    files = (real_data() / "results").glob(published) if published else []
    records = {record.route: record for file in files for record in read_results(file).records}
    # carla_garage's evaluator adds this field to each record, and its tool needs it.
    records = {route: record.model_copy(update={"timestamp": f"route{route}"}) for route, record in records.items()}
    for seed in seeds:
        for route in known.routes:
            run.attempt(route, records[route] if published else seeded_record(chance, known, route), seed=seed)
    export(sets_of_run(run.path), tmp_path / "out")
    return load(run.path).agents["a"], tmp_path / "out" / "a"


def assert_equal(ours, theirs):
    print(f"\n{len(theirs)} figures, off by at most {max(abs(ours[name] - theirs[name]) for name in theirs):.1g}")
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=0.01)


def assert_equal_to_csv(agent, path, expected):
    stated = {row[0]: row[1] for row in csv.reader(path.read_text().splitlines()) if len(row) == 2}
    theirs = {
        name: float(stated[label])
        for label, name in LABELS.items()
        if label in stated and name in agent.benchmark_figures
    }
    assert len(theirs) == expected
    theirs |= {"score": float(stated["Avg. driving score"]), "completion": float(stated["Avg. route completion"])}
    assert_equal(agent.benchmark_figures | {"score": agent.driving_score, "completion": agent.completion}, theirs)


def test_fail2drive(tmp_path):
    checkout = folder_named("LOOPD_FAIL2DRIVE")
    agent, folder = exported(tmp_path, "Fail2Drive", seeds=(1, 2, 3))
    assert_equal(agent.benchmark_figures, json.loads(run_tool(checkout, "-c", FAIL2DRIVE, folder)))
    printed = run_tool(checkout, "tools/f2d_result_parser.py", folder, "--strict")
    assert " & ".join(f"{figure:.1f}" for figure in list(agent.benchmark_figures.values())[:3]) in printed


@pytest.mark.parametrize(
    ("title", "xml", "options", "figures"),
    [
        ("Town13", "Town13.xml", {}, 12),
        ("Longest6 v2", "longest6.xml", {}, 12),
        ("Longest6 v2", "longest6.xml", {"published": "blue_longest6/*", "rules": "bench2drive"}, 10),
    ],
)
def test_lead(tmp_path, title, xml, options, figures):
    checkout = folder_named("LOOPD_LEAD")
    agent, folder = exported(tmp_path, title, **options)
    results = folder / "seed0" / "res"
    run_tool(checkout, "scripts/tools/result_parser.py", f"--xml=data/benchmark_routes/{xml}", f"--results={results}")
    assert_equal_to_csv(agent, results / "results.csv", figures)


def test_carla_garage(tmp_path):
    checkout = folder_named("LOOPD_CARLA_GARAGE")
    agent, folder = exported(tmp_path, "Longest6", "lb1_autopilot_longest6.json")
    results = folder / "seed0" / "res"
    run_tool(
        checkout,
        "result_parser.py",
        "--device=cpu",
        f"--results={results}",
        f"--log_dir={results}",
        cwd=checkout / "tools",
    )
    assert_equal_to_csv(agent, results / "results.csv", 10)


@pytest.mark.parametrize("published", ["zoo_uniad_base", "zoo_vad", "zoo_tcp_traj", "blue_simlingo_run1", None])
def test_bench2drive_on_the_known_maps(tmp_path, published):
    """Failed Traffic_Signs routes of other towns are left out, as the tool cannot decide them without their maps."""
    checkout, known, chance = folder_named("LOOPD_BENCH2DRIVE"), SETS["Bench2Drive-220"], random.Random(0)
    maps, routes = tmp_path / "CarlaUE4/Content/Carla/Maps/OpenDrive", real_data() / "routes" / "bench2drive220.xml"
    maps.mkdir(parents=True)
    for town in ("Town01", "Town02", "Town07", "Town10HD_Opt"):
        shutil.copy(real_data() / "maps" / f"{town}.xodr", maps / f"{town.removesuffix('_Opt')}.xodr")
    if published:
        records = read_results(real_data() / "results" / f"{published}.json").records
    else:
        records = [known_record(known, route.id, chance.choice([100, 20, 40, 60, 80])) for route in read_routes(routes)]
    kept = [
        record
        for record in records
        if known.routes[record.route].scenario not in GROUPS[SIGNS]
        or (maps / f"{known.routes[record.route].town}.xodr").exists()
        or (record.completed and record.scores.score_penalty == 1)
    ]
    file = write_checkpoint(tmp_path / "a.json", kept)
    run_tool(checkout, "tools/ability_benchmark.py", "-f", routes, "-r", file, CARLA_ROOT=str(tmp_path))
    theirs = json.loads((tmp_path / "a_ability.json").read_text())
    ours = json.loads(loopd("report", file, "--routes", routes, "--maps", maps, "--json").stdout)["agents"]["a"]
    figures = {
        name: each["success_rate"] for name, each in (ours["abilities"] | {"mean": ours["mean_ability"]}).items()
    }
    assert_equal(figures, {name: 100 * theirs[name] for name in (*GROUPS, "mean")})


@pytest.mark.timeout(600)
def test_the_junction_noted_while_driving_is_the_one_on_the_map(tmp_path):
    runner, routes = real_runner("BENCH2DRIVE"), ["24211", "25863"]
    agent = {"file": "loopd:route_follower", "python": runner["python"]}
    tables = {"simulator": {"maps": real_data() / "maps"}, "routes": bench2drive_routes() | {"only": routes}}
    loopd(
        "start", write_config(tmp_path, **tables, runner=runner, agents={"a": agent}), "--logs", tmp_path, timeout=500
    )
    [driven] = sets_of_run(tmp_path / "run1.log")

    failed = [known_record(SETS["Bench2Drive-220"], route, 50) for route in routes]
    file = [real_data() / "routes" / "bench2drive220.xml"]
    sets = load_sets([str(write_checkpoint(tmp_path / "a.json", failed))], tmp_path, file)
    [measured] = with_junctions(sets, real_data() / "maps", file)
    assert list(driven.junctions) and driven.junctions == pytest.approx(measured.junctions)
