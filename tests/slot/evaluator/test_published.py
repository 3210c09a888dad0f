"""The evaluators that published projects use, unmodified."""

import json
import os
import shutil
import subprocess

import pytest

from loopd.config.plan import load_plan
from loopd.formats.results import read_results
from loopd.preflight.checks import runner_problems
from loopd.slot.runners.evaluator import EvaluatorRunner
from tests.support import ROOT, loopd, real_data
from tests.support.checkouts import BRISK, DEMANDING, FORKS, LOCAL, OFFICIAL, UNKNOWN, checkouts
from tests.support.evaluators import comparable, endings, notes
from tests.support.runs import start, write_config
from tests.support.simulator import simulator

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]


def assert_scored(run, attempts=None):
    found = [(attempt.outcome, attempt.driver.verdict) for attempt in attempts or run.attempts]
    assert found == [("scored", "verified")] * 2, (run.output, [attempt.cause for attempt in run.attempts])


@pytest.mark.parametrize("name", OFFICIAL | FORKS)
def test_two_routes_are_scored_with_the_right_stamp(tmp_path, name):
    published = (OFFICIAL | FORKS)[name]
    presets = {"WORK_DIR": str(checkouts() / "Bench2Drive")}  # SimLingo's copy ships without them
    run = start(tmp_path, env=presets, **published.tables(tmp_path))
    assert_scored(run)
    variables = [f"The evaluator read {key}={value}" for key, value in published.keys.get("env", {}).items()]
    for attempt in run.attempts:
        assert notes(attempt, "evaluator")[0].data["name"] == published.name
        stamps = [note.text for note in notes(attempt, "fork")]
        assert stamps[: len(variables)] == variables
        assert [text.startswith(published.name) for text in stamps[len(variables) :]] == [True] * (name in FORKS)
    assert json.loads(loopd("audit", run.log, "--json").stdout)["findings"] == []
    scores = [attempt.record.scores.score_composed for attempt in run.attempts]
    assert run.report()["agents"]["a"]["driving_score"] == pytest.approx(sum(scores) / 2)
    print(name, endings(run), scores)


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_fork_that_loopd_does_not_know_drives_and_is_stamped(tmp_path, name):
    """TCP hands its agent live waypoints, so the first attempt only finds that it must run in process."""
    run = start(tmp_path, **UNKNOWN[name].tables(tmp_path))
    counted = [attempt for attempt in run.attempts if attempt.ended.cause != "reached"]
    assert_scored(run, counted)
    assert all(notes(attempt, "evaluator")[0].data["name"] == UNKNOWN[name].name for attempt in counted)
    print(name, endings(run), [attempt.record.scores.score_composed for attempt in counted])
    print([note.text for note in notes(counted[0], "fork")])


@pytest.mark.parametrize("name", DEMANDING)
def test_a_new_user_passes_doctor_and_scores_a_route_with_the_bundled_follower(tmp_path, name):
    tables = DEMANDING[name].tables(tmp_path)
    del tables["agents"]
    tables["routes"]["only"] = ["7" if DEMANDING[name].is_version_1 else "24224"]
    if name == "diver":  # It ships without the weather presets.
        tables["runner"]["env"] = {"WORK_DIR": checkouts() / "Bench2Drive"}
    checked = loopd("doctor", write_config(tmp_path, **tables), cwd=tmp_path)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    run = start(tmp_path, **tables)
    last = run.attempts[-1]
    assert (last.outcome, last.driver.verdict) == ("scored", "verified"), run.output
    assert last.record.completed
    print(name, endings(run), last.record.scores.score_composed)


def own_script(config, folder, *flags):
    """The records that the project's script writes with no loopd, on a new simulator."""
    runner = EvaluatorRunner(load_plan(config))
    checkout, settings = runner.checkout, runner.plan.config
    path = os.pathsep.join(map(str, [*checkout.homes.values(), ROOT]))
    env = os.environ | checkout.environment | settings.runner.env | {"PYTHONPATH": path, "SAVE_PATH": str(folder)}
    version_1 = checkout.is_version_1
    with simulator("0.9.15", real_data() / "maps", ["bare-map-names"] if version_1 else []) as port:
        command = [
            str(settings.runner.python),
            checkout.homes["leaderboard"] / "leaderboard" / checkout.script,
            f"--routes={next(iter(runner.plan.routes.values())).file}",
            f"--agent={BRISK}",
            f"--checkpoint={folder / 'own.json'}",
            "--host=127.0.0.1",
            f"--port={int(port)}",
            f"--scenarios={settings.runner.scenarios}" if version_1 else f"--debug-checkpoint={folder / 'live.txt'}",
            f"--trafficManagerPort={port + 3}" if version_1 else f"--traffic-manager-port={port + 3}",
            *flags,
        ]
        with (folder / "own.out").open("w") as output:
            subprocess.run(command, env=env, cwd=checkout.root, stdout=output, stderr=output, timeout=170)
    return read_results(folder / "own.json").records


@pytest.mark.parametrize("name", ["garage-1", "fail2drive", "lead-bench2drive"])
def test_the_records_are_those_of_the_projects_own_script(tmp_path, name):
    """Their script gets a new server for each route, as in their jobs. loopd uses one for both."""
    tables = FORKS[name].tables(tmp_path)
    run = start(tmp_path, **tables)
    assert_scored(run)
    ours = {attempt.task.route: comparable(attempt.record) for attempt in run.attempts}
    if FORKS[name].is_version_1:  # It has no --routes-subset, so it resumes at the second route, whose index is a seed.
        first, _ = own_script(tmp_path / "config.toml", tmp_path)
        stored = json.loads((tmp_path / "own.json").read_text())
        stored["_checkpoint"].update(progress=[1, 2], records=stored["_checkpoint"]["records"][:1])
        (tmp_path / "own.json").write_text(json.dumps(stored))
        records = [first, own_script(tmp_path / "config.toml", tmp_path, "--resume=1")[1]]
    else:
        seeds = {route: int(route) % 1000 if name == "fail2drive" else 0 for route in ours}
        flags = [(f"--routes-subset={route}", f"--traffic-manager-seed={seed}") for route, seed in seeds.items()]
        records = [own_script(tmp_path / "config.toml", tmp_path, *each)[0] for each in flags]
    assert ours == {record.route: comparable(record) for record in records}
    print(name, [(record.scores.score_composed, record.meta.duration_game) for record in records])


@pytest.mark.parametrize("name", ["garage-2", "fail2drive-local", "simlingo-autopilot"])
def test_pdm_lite_drives_with_its_scenarios(tmp_path, name):
    tables = FORKS[name].tables(tmp_path, track="MAP")
    expert = checkouts() / FORKS[name].root.partition("/")[0] / "team_code" / "autopilot.py"
    tables["agents"]["a"] |= {"file": expert, "in_process": True, "path": [expert.parents[1]]}
    run = start(tmp_path, **tables)
    assert_scored(run)
    for attempt in run.attempts:
        assert LOCAL in notes(attempt, "evaluator")[0].data["name"]
        assert attempt.record.completed
        assert notes(attempt, "scenarios")[0].data["ran"]
    print(name, [attempt.record.scores.score_composed for attempt in run.attempts])


def test_the_npc_agent_scores_by_default_what_it_scores_in_process(tmp_path):
    tables = OFFICIAL["leaderboard-2.0"].tables(tmp_path)
    npc = tables["agents"]["a"] | {"file": checkouts() / "lb-2.0/leaderboard/leaderboard/autoagents/npc_agent.py"}
    run = start(tmp_path, **tables | {"agents": {"default": npc, "inside": npc | {"in_process": True}}})
    records = {}
    for agent in ("default", "inside"):
        counted = [attempt for attempt in run.attempts if attempt.task.agent == agent and attempt.outcome != "void"]
        assert_scored(run, counted)
        assert not any(notes(attempt, "fork") for attempt in counted)
        records[agent] = {attempt.task.route: comparable(attempt.record) for attempt in counted}
    assert records["default"] == records["inside"]
    print([record["scores"]["score_composed"] for record in records["default"].values()])


@pytest.mark.parametrize("name", ["leaderboard-1.0", "leaderboard-2.0", "leaderboard-2.1", "bench2drive"])
def test_crlf_is_no_fork_and_one_changed_line_is(tmp_path, name):
    tables = OFFICIAL[name].tables(tmp_path)
    copy = tmp_path / "copy"
    for part in ("leaderboard/leaderboard", "scenario_runner/srunner"):
        shutil.copytree(tables["runner"]["root"] / part, copy / part, ignore=shutil.ignore_patterns("data", "examples"))
    (copy / "leaderboard/data").symlink_to(tables["runner"]["root"] / "leaderboard/data")
    for file in [*copy.glob("leaderboard/leaderboard/**/*.py"), *copy.glob("scenario_runner/**/*.py")]:
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    tables["runner"]["root"] = copy
    tables["routes"]["only"] = tables["routes"]["only"][:1]
    (attempt,) = start(tmp_path, **tables).attempts
    assert (attempt.outcome, notes(attempt, "fork")) == ("scored", [])
    with (copy / "scenario_runner/srunner/scenariomanager/timer.py").open("a") as file:
        file.write("CHANGED = True\n")
    (attempt,) = start(tmp_path, name="changed", **tables).attempts
    (stamp,) = notes(attempt, "fork")
    assert stamp.text == f"A fork of {OFFICIAL[name].name}: it differs in srunner/scenariomanager/timer.py"


def test_leads_newer_commit_is_known_too(tmp_path):
    published = FORKS["lead-bench2drive"]._replace(root="lead-4489176/3rd_party/Bench2Drive")
    run = start(tmp_path, **published.tables(tmp_path, env={"LEAD_PROJECT_ROOT": str(checkouts() / "lead-4489176")}))
    assert_scored(run)
    assert {notes(attempt, "evaluator")[0].data["name"] for attempt in run.attempts} == {published.name}


def test_longest6_is_refused_without_its_variable(tmp_path):
    config = write_config(tmp_path, **FORKS["garage-1"].tables(tmp_path, env={}))
    (problem,) = runner_problems(EvaluatorRunner(load_plan(config)))
    assert "needs the variable BENCHMARK" in problem.text


@pytest.mark.parametrize(("name", "cause"), [("lmdrive", "completed"), ("leaderboard-1.0", "invalid_sensors")])
def test_the_checkout_decides_whether_a_model_may_have_depth_and_semantic_cameras(tmp_path, name, cause):
    tables = (OFFICIAL | FORKS)[name].tables(tmp_path)
    tables["agents"]["a"]["file"] = BRISK.with_name("labelling.py")
    tables["routes"]["only"] = ["7"]
    run = start(tmp_path, **tables)
    assert [attempt.ended.cause for attempt in run.attempts] == [cause], run.output
