"""Each project's set-up, against that project's launch script."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from loopd.config.load import load_config
from loopd.config.plan import load_plan
from loopd.config.set_ups import Yours, write_set_up
from loopd.formats.routes import read_routes
from loopd.formats.seeding import evaluator_seed
from loopd.slot.runners import runner_for
from tests.support import ROOT, real_data
from tests.support.checkouts import BRISK, checkouts
from tests.support.launch_scripts import calls_of, spy_on_the_parser
from tests.support.runs import start

QUIET = {"DEBUG_CHALLENGE": "0"}
TRAJ, ONLY_TRAJ = {"PLANNER_TYPE": "traj"}, {"PLANNER_TYPE": "only_traj"}
AUTOMOT = {
    "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
    "TORCH_COMPILE_DISABLE": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


@pytest.mark.parametrize(
    ("name", "seeds", "track", "seconds", "variables"),
    [
        ("bench2drive", [0], "SENSORS", 600, QUIET | ONLY_TRAJ),
        ("uniad", [0], "SENSORS", 600, QUIET | TRAJ),
        ("transfuser++", [0], "SENSORS", 600, QUIET | TRAJ),
        ("simlingo", [1, 2, 3], "SENSORS", 600, {}),
        ("automot", [3407], "SENSORS", 1200, QUIET | ONLY_TRAJ | AUTOMOT),
        ("lead", [0], "SENSORS", 600, ONLY_TRAJ | {"IS_BENCH2DRIVE": "1", "BENCHMARK_ROUTE_ID": "{route}"}),
        ("leaderboard", [0], "SENSORS", 300, {}),
        ("fail2drive", [1, 2, 3], "MAP", 300, {}),
        ("longest6", [0], "SENSORS", 600, {"BENCHMARK": "longest6", "DATAGEN": "0", "UNCERTAINTY_THRESHOLD": "0.33"}),
        ("pdm-lite", [0], "MAP", 2000, QUIET | {"DATAGEN": "0"}),
    ],
)
def test_the_values_of_the_launch_script(name, seeds, track, seconds, variables):
    config = load_config(ROOT / "configs" / f"{name}.toml")
    (agent,) = config.agents.values()
    assert (config.routes.seeds, config.runner.track) == (seeds, track)
    assert config.runner.seeding == ("fail2drive" if name == "fail2drive" else None)
    assert min(config.timeouts.world_load, config.timeouts.load, config.timeouts.tick) == seconds
    assert (config.runner.env | agent.env).items() >= variables.items()


class Project(NamedTuple):
    set_up: str
    folder: str
    command: str
    left: dict = {}
    """What differs, as (the script's, loopd's), beyond what differs for every project."""
    edits: dict = {}
    root: str | None = None
    """The evaluator's checkout, if the script is not from the one that the set-up takes."""
    drives_one_route: bool = False


SCRIPTS = "leaderboard/scripts"
LEAD = {"--record": ("None", ""), "EVALUATION_OUTPUT_DIR": ("a path", None)}  # Only its launchers read that one.
GARAGE = {r"/mnt/[\w/]+/garage_2_cleanup": "", r"\$\{WORK_DIR\}/leaderboard/data": "leaderboard/data"}
PROJECTS = [
    Project("bench2drive", "Bench2Drive", f"{SCRIPTS}/run_evaluation_debug.sh"),
    Project("uniad", "Bench2Drive", f"{SCRIPTS}/run_evaluation_multi_uniad.sh"),
    Project(
        "transfuser++", "simlingo-743b243", f"Bench2Drive/{SCRIPTS}/run_evaluation_tf++.sh", {}, GARAGE, "Bench2Drive"
    ),
    Project("simlingo", "simlingo-743b243", "start_eval_simlingo.py", edits={"/PATH/TO/REPO": ""}),
    Project("automot", "AutoMoT", f"{SCRIPTS}/run_evaluation_route.sh"),
    Project("lead", "lead", "scripts/eval_bench2drive.sh", LEAD, drives_one_route=True),
    Project("lead", "lead-4489176", "scripts/eval_bench2drive.sh", LEAD, drives_one_route=True),
    Project(
        "leaderboard",
        "lb-2.0",
        "leaderboard/run_leaderboard.sh",
        {"--debug": (1, 0), "DEBUG_CHALLENGE": ("1", None)},
        root="lb-2.0/leaderboard",
        drives_one_route=True,
    ),
    Project(
        "fail2drive",
        "fail2drive",
        "slurm_evaluate.py --retries 1 --agent_file team_code/sensor_agent.py --agent_config checkpoints/tfpp",
        {"VIZ_PATH": ("a path", None)},
    ),
    Project(
        "longest6",
        "carla_garage-main",
        f"{SCRIPTS}/local_evaluation.sh",
        {"SAVE_PATH": ("a path", None)},
        {r"/home/\w+/carla_garage": ""},
    ),
    Project("pdm-lite", "carla_garage-leaderboard_2", "start_expert_local.sh", {"SAVE_PATH": ("a path", None)}),
]

PLACES = re.compile(r"--(agent|agent_config|(debug_)?checkpoint|routes|scenarios|host|.*[pP]ort)")
LOOPDS_JOB = {"--timeout", "--resume", "--routes_subset", "--gpu_rank", "CUDA_VISIBLE_DEVICES", "PYTHONPATH"}
ALWAYS_SET = {"CHALLENGE_TRACK_CODENAME", "IS_BENCH2DRIVE", "SDL_VIDEODRIVER"}


def variables_named_in(folder):
    """Those that any of the project's Python files may read."""
    texts = (re.sub(r"(?m)^\s*#.*", "", path.read_text(errors="replace")) for path in folder.rglob("*.py"))
    return {name for text in texts for name in re.findall(r"(?:environ|getenv)[.\w]*[\[(]\s*['\"](\w+)", text)}


def under_loopd(config, route, calls, folder):
    """Begin that route, as the set-up says, up to the evaluator's parser. Only the simulator and the model differ."""
    heard = spy_on_the_parser(folder / "spy", calls)
    (folder / "maps").mkdir()
    (folder / "maps" / f"{route.town}.xodr").symlink_to(real_data() / "maps" / "Town02.xodr")
    (agent,) = config.agents.values()
    runner = config.runner.model_dump(mode="json", exclude_unset=True) | {"traffic": None}
    runner["path"] = [heard.parent, *filter(Path.exists, config.runner.path)]
    run = start(
        folder,
        simulator={"maps": folder / "maps"},
        runner=runner,
        routes={"file": config.routes.file, "only": [route.id], "seeds": config.routes.seeds[-1:]},
        agents={"a": {"file": BRISK, "in_process": True, "env": agent.env, "config": agent.config}},
        timeouts=config.timeouts.model_dump(exclude_unset=True),
        recovery={"attempts": 1},
    )
    assert heard.exists(), run.output
    return json.loads(heard.read_text())


def as_compared(values):
    is_path = re.compile(r"(PATH|ROOT|_DIR|ROUTES)$").search
    return {name: "a path" if value and is_path(name) else value for name, value in values.items()}


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("project", PROJECTS, ids=lambda project: f"{project.set_up}-{project.folder}")
def test_the_evaluator_gets_what_the_launch_script_gives_it(tmp_path, project):
    top, home = checkouts(), tmp_path / "home"
    if not (top / project.folder).is_dir():
        pytest.skip(f"{top} has no {project.folder}")
    python, root = str(top / "venvs/py38-torch/bin/python"), top / (project.root or project.folder)
    calls = calls_of(top / project.folder, project.command.split(), project.edits, python, home)

    carla = top / ("carla-0.9.10" if project.set_up == "longest6" else "carla-0.9.15")
    (path,) = write_set_up(project.set_up, tmp_path / "set-up.toml", Yours(root, carla, python))
    text = path.read_text().replace("/opt/Bench2Drive", str(top / "Bench2Drive"))
    public = top / "lb-1.0/leaderboard/data/all_towns_traffic_scenarios_public.json"  # As in the other tests of 1.0.
    path.write_text(re.sub(r"(?m)^scenarios = .*", f'scenarios = "{public}"', text))
    runner = runner_for(plan := load_plan(path))
    planned = {
        (route.digest, evaluator_seed(runner.checkout.seeding, route, seed))
        for route in plan.routes.values()
        for seed in plan.config.routes.seeds
    }
    route = plan.routes.get("23687") or list(plan.routes.values())[-1]  # LEAD's script drives the first of these.
    heard = under_loopd(plan.config, route, calls, tmp_path)
    assert ({call.script for call in calls}, heard["unknown"]) == ({runner.checkout.script}, [])

    def seed_in(arguments):
        return int(arguments.get("traffic_manager_seed", arguments.get("trafficManagerSeed")))

    routes_in = cache(lambda file: read_routes(home / "copy" / file))
    driven = {
        (each.digest, seed_in(theirs))
        for theirs in heard["theirs"]
        for each in routes_in(theirs["routes"])
        if theirs.get("routes_subset") in (None, "", each.id)
    }
    assert driven and (driven <= planned if project.drives_one_route else driven == planned)
    assert (route.digest, seed_in(heard["ours"])) in planned

    at = list(map(seed_in, heard["theirs"])).index(seed_in(heard["ours"]))
    call, flags = calls[at], heard["theirs"][at]
    assert Path(flags.get("scenarios", "")).name in text
    if project.set_up not in ("bench2drive", "leaderboard", "pdm-lite"):  # These scripts name an example.
        assert [agent.file.name for agent in plan.config.agents.values()] == [Path(flags["agent"]).name]
    assert float(flags["timeout"]) <= min(getattr(plan.config.timeouts, key) for key in ("world_load", "load", "tick"))
    theirs = as_compared({f"--{name}": value for name, value in flags.items()} | call.env)
    ours = as_compared({f"--{name}": value for name, value in heard["ours"].items()} | heard["env"])
    differing = {name: (value, ours.get(name)) for name, value in theirs.items() if value != ours.get(name)}
    read = variables_named_in(top / project.folder) | variables_named_in(root)
    unread = {name for name, (_, value) in differing.items() if value is None and name not in read | {*project.left}}
    left = {name: differing[name] for name in differing.keys() - unread - LOOPDS_JOB if not PLACES.fullmatch(name)}
    added = {name for name in read & heard["env"].keys() - {*os.environ, *theirs} if ours[name] != "a path"}
    print(f"\n{project.set_up}: {len(driven)} of {len(planned)} drives; left {left}; added {added}; unread {unread}")
    assert left == project.left
    assert added <= ALWAYS_SET
