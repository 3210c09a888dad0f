"""How the estimate, and an agent that a race stopped, appear in each view."""

import json
import os
import re
import subprocess

import pytest

from loopd.journal import events as ev
from loopd.journal.reader import read_run
from loopd.journal.values import Task
from loopd.sampling.race import decisions
from loopd.sampling.sequence import steps
from loopd.views.tracking import track
from tests.support import LOOPD, ROOT, loopd, real_data
from tests.support.console import LARGE, console
from tests.support.results import RunLog, record

ROUTES = [str(route) for route in range(40)]


def racing(folder, strong_routes):
    """A race in which `weak` was stopped with 16 results of 25: a mean of 25.00, or 10.00 over the planned tasks."""
    (folder / "logs").mkdir()
    run = RunLog(folder / "logs" / "sweep.log", agents=["strong", "weak"], routes=ROUTES)
    texts = dict.fromkeys(["loopd", "host", "socket", "mark", "config_path"], "")
    run.add(ev.DaemonStarted, pid=1, born=0, config={}, environment={}, order_seed=0, **texts)
    run.add(ev.RaceStarted, among_agents=True, baseline=None, entrants=2)
    order = [route for route, _ in steps(read_run(run.path)[0])]
    for agent, routes, score in (("strong", strong_routes, 100), ("weak", 16, 25)):
        for route in order[:routes]:
            run.attempt(route, record(route, score), agent=agent)
    (stop,) = decisions(read_run(run.path)[0])
    run.add(ev.AgentStopped, **stop.model_dump(exclude={"utc", "mono"}))
    return run, order


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decided")
    racing(folder, 40)[0].add(ev.DaemonStopped, reason="finished")
    return folder


@pytest.mark.parametrize(
    "command",
    ["status sweep", "report sweep", "report sweep --format latex", "report sweep --by town", "export sweep --to out"],
)
def test_a_decided_race_exits_0_and_its_stopped_agent_has_no_score(decided, command):
    done = loopd(*command.split(), cwd=decided)
    assert (done.returncode, done.stderr) == (0, "")
    assert "stopped by the race after 8 tasks: worse than strong" in " ".join(done.stdout.lower().split())
    assert not re.search(r"\b10\.00?\b|nan", done.stdout)
    assert not (decided / "out" / "weak").exists()


@pytest.mark.parametrize("command", ["status", "report"])
def test_in_json_it_has_an_estimate_and_null_figures(decided, command):
    agents = json.loads(loopd(command, "sweep", "--json", cwd=decided).stdout, parse_constant=pytest.fail)["agents"]
    weak, strong = agents["weak"], agents["strong"]
    assert (weak["driving_score"], weak["success_rate"], weak["estimate"]["routes"]) == (None, None, 16)
    assert weak["estimate"]["low"] < weak["estimate"]["driving_score"] == 25 < weak["estimate"]["high"]
    assert (strong["driving_score"], strong["estimate"], strong["stopped"]) == (100, None, None)


def test_a_comparison_names_the_winner_and_gives_the_stopped_side_no_official_figure(decided):
    compared = json.loads(loopd("compare", "sweep:weak", "sweep:strong", "--json", cwd=decided).stdout)
    assert (compared["winner"], compared["a"]["totals"]["driving_score"]) == ("b", None)


def test_a_partial_report_has_the_estimate_and_not_the_mean_so_far(tmp_path):
    run, order = racing(tmp_path, 20)
    run.add(ev.TasksSkipped, tasks=[Task("strong", order[20], 0)], reason="")
    said = " ".join(loopd("report", "sweep", "--table", "scores", cwd=tmp_path).stdout.split())
    assert ("95.24" in said, "counted only" in said, "Driving score" in said) == (True, False, False)
    assert "the estimated score counts 1 task as 0 (skipped or set aside)" in said


async def test_the_console_draws_each_interval(tmp_path):
    async with console(racing(tmp_path, 20)[0].path, LARGE) as user:
        await user.sees("~25", "━●━", "stopped by the race after 8 tasks: worse than strong", "24 not needed")


@pytest.mark.parametrize(("other", "routes"), [("zoo_tcp_traj", range(55, 76)), ("zoo_vad", [None])])
def test_compare_says_when_a_race_would_have_known(other, routes):
    files = [real_data() / "results" / f"{name}.json" for name in ("zoo_uniad_base", other)]
    assert json.loads(loopd("compare", *files, "--json").stdout)["decided_after"] in routes


def test_a_tracker_gets_each_result_with_its_estimate_and_only_official_scores(decided):
    class Tracker(list):
        log, summary = list.append, {}

    track(decided / "logs" / "sweep.log", tracker := Tracker())
    assert (len(tracker), tracker[-1]["weak/estimate"], tracker[-1]["weak/route_score"]) == (56, 25, 25)
    assert (tracker.summary["strong/driving_score"], "weak/driving_score" in tracker.summary) == (100, False)


def test_the_manuals_example_for_wandb_runs_offline(decided):
    pytest.importorskip("wandb")
    (words,) = re.findall(
        r"^WANDB_MODE=offline loopd (.*)$", (ROOT / "docs/reference/races.md").read_text(), re.MULTILINE
    )
    env = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(decided)}
    subprocess.run([*LOOPD, *words.split()], cwd=decided, env=env, check=True)
    (stored,) = decided.glob("wandb/offline-run-*/*.wandb")
    assert all(name in stored.read_bytes() for name in (b"weak/estimate_high", b"strong/driving_score"))
