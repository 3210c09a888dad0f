"""Agents that collect data, and the export of what they saved."""

import errno
import gzip
import json
import os
import re
import stat
from pathlib import Path

import pytest

from loopd.config.plan import load_plan
from loopd.daemon.opening.changed_agents import refuse_changed_agents
from loopd.errors import InputError
from loopd.preflight.checks import problems
from loopd.results.data_set import gather_data
from loopd.results.sources.runs import sets_of_run
from loopd.slot.runners import runner_for
from tests.slot.evaluator.test_forks import SCRIPT, fork
from tests.support import loopd, real_data
from tests.support.checkouts import FORKS, checkouts
from tests.support.evaluators import OBLIGING, copy_of_small, endings, notes, write_routes
from tests.support.runs import running, start, write_config

COLLECTOR = OBLIGING.with_name("collector.py")
ON, IN_THE_ATTEMPT = {"DATAGEN": "1"}, "{folder}/data/"
WRITING_FIRST = "        self.statistics_manager.write_statistics()\n        if self.agent_instance:"


def files_in(folder):
    return {path.relative_to(folder): path.stat().st_ino for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collecting")
    return start(
        folder,
        simulator={"faults": ["crash@15"]},
        runner=copy_of_small(folder) | {"env": ON},
        routes=write_routes(folder, {route: ["Quiet"] for route in ("7", "8", "raises", "idle")}),
        agents={"expert": {"file": COLLECTOR, "in_process": True}},
    )


def test_the_export_links_the_whole_routes_and_names_the_others(run, tmp_path):
    assert [outcome for _, outcome, _ in endings(run)].count("infra_fault") == 1, run.output
    done = loopd("export", run.log, "--to", tmp_path)
    data = tmp_path / "expert/seed0/data"
    assert sorted(os.listdir(data)) == ["7", "8"]
    for attempt in run.attempts:
        if attempt.outcome == "scored" and (route := attempt.task.route) != "idle":
            assert files_in(data / route) == files_in(run.folder(attempt) / "data")
            saved = json.loads((data / route / "Practice_route0/results.json").read_text())
            assert saved == {
                "frames": len(files_in(data / route)) - 1,
                "config": str(run.log.parents[1] / "routes.xml"),
            }
    said = " ".join(done.stdout.split())
    assert done.returncode == 1 and "the data of 2 of 4 routes" in said
    assert "a crash ended the drive: raises" in said and "the agent saved nothing: idle" in said
    report = json.loads(loopd("report", tmp_path, "--json").stdout)["agents"]
    assert [agent["counted"] for agent in report.values()] == [4]
    assert "route0" not in loopd("audit", tmp_path).stdout


@pytest.mark.parametrize("in_process", [False, True])
@pytest.mark.long
def test_a_route_whose_destroy_did_not_finish_is_not_whole(tmp_path, in_process):
    run = start(
        tmp_path,
        runner=fork(tmp_path, {SCRIPT: {"        if self.agent_instance:": WRITING_FIRST}}) | {"env": ON},
        routes=write_routes(tmp_path, {route: ["Quiet"] for route in ("7", "full", "killed")}),
        agents={"a": {"file": COLLECTOR, "in_process": in_process}},
    )
    assert [attempt.outcome for attempt in run.attempts] == ["scored"] * 3, run.output
    done = loopd("export", run.log, "--to", tmp_path / "out")
    assert (done.returncode, os.listdir(tmp_path / "out/a/seed0/data")) == (1, ["7"])
    said = " ".join(done.stdout.split())
    assert "destroy() did not finish" in said and "loopd void" in said
    assert {int(number) for number in re.findall(r"--attempt (\d)", said)} == {
        attempt.id for attempt in run.attempts if attempt.task.route != "7"
    }


def test_a_resume_is_refused_if_the_shell_has_lost_datagen(tmp_path, monkeypatch):
    (agent := tmp_path / "agent.py").write_text(COLLECTOR.read_text().replace("DATAGEN", "UNUSED") + "# SAVE_PATH")
    monkeypatch.setenv("DATAGEN", "1")
    monkeypatch.setenv("SAVE_PATH", "/shared")
    routes = write_routes(tmp_path, {"7": ["Quiet"]})
    run = start(tmp_path, runner=copy_of_small(tmp_path), routes=routes, agents={"a": {"file": agent}})
    runner = runner_for(load_plan(Path(run.state.config_path)))
    refuse_changed_agents(run.log, run.state, runner, ["a"])
    monkeypatch.delenv("DATAGEN")
    with pytest.raises(InputError, match=r"comparable: \$DATAGEN changed\."):
        refuse_changed_agents(run.log, run.state, runner, ["a"])


def test_a_route_with_no_data_is_a_warning(run):
    assert [attempt.task.route for attempt in run.attempts if notes(attempt, "data")] == ["idle"]
    assert "saved no data" in run.output


def test_the_data_is_closed_as_one_folder_and_is_not_in_the_log(run, tmp_path):
    (tmp_path / "as-usual").touch()
    for attempt in run.attempts:
        data = run.folder(attempt) / "data"
        assert stat.S_IMODE(data.stat().st_mode) == 0o700
        assert {(data / file).stat().st_mode for file in files_in(data)} <= {(tmp_path / "as-usual").stat().st_mode}
    assert ".npy" not in run.log.read_text()
    assert not [path for path in run.state.baselines["expert"].inputs if path.endswith("routes.xml")]


def test_another_file_system_gets_a_symbolic_link_for_each_route(run, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))

    monkeypatch.setattr(os, "link", refuse)
    found = gather_data(sets_of_run(run.log)[0], 0, tmp_path)
    assert found.why_symbolic == os.strerror(errno.EXDEV)
    assert {path.name: (path / "Practice_route0").is_dir() for path in found.folder.iterdir()} == {"7": True, "8": True}


@pytest.mark.parametrize(
    ("shell", "runner", "agent", "save_path", "is_warned"),
    [
        ({}, ON, {}, IN_THE_ATTEMPT, False),
        ({}, {}, {"env": ON}, IN_THE_ATTEMPT, False),
        (ON | {"SAVE_PATH": "/shared"}, {}, {}, IN_THE_ATTEMPT, False),
        (ON, {"DATAGEN": "0"}, {}, None, False),
        ({}, {}, {}, None, False),
        ({}, ON, {"file": "loopd:route_follower"}, None, False),
        ({}, ON, {"profile": "uniad", "checkout": "zoo", "checkpoint": "uniad.pth"}, None, False),
        ({}, ON | {"SAVE_PATH": "/shared"}, {}, "/shared", True),
        ({}, ON, {"env": {"SAVE_PATH": "{folder}/data/{town}"}}, "{folder}/data/{town}", False),
    ],
)
def test_who_gets_the_attempts_folder(tmp_path, monkeypatch, shell, runner, agent, save_path, is_warned):
    for name, value in shell.items():
        monkeypatch.setenv(name, value)
    tables = {"runner": copy_of_small(tmp_path) | {"env": runner}, "agents": {"a": {"file": COLLECTOR} | agent}}
    found = runner_for(load_plan(write_config(tmp_path, **tables)))
    assert found.agent("a").env.get("SAVE_PATH") == save_path
    assert any("an incomplete route" in problem.text for problem in problems(found, tmp_path)) == is_warned


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_pdm_lite_collects_three_whole_routes_through_a_crash(tmp_path):
    tables, routes = FORKS["garage-2"].tables(tmp_path, track="MAP", env=ON), ["24224", "24294", "24784"]
    (labelled := tmp_path / "MyScenario").mkdir()
    (labelled / "routes.xml").symlink_to(real_data() / "routes" / "bench2drive220.xml")
    expert = checkouts() / FORKS["garage-2"].root / "team_code" / "data_agent.py"
    tables["agents"]["a"] |= {"file": expert, "in_process": True}
    tables["simulator"]["faults"] = ["crash@60"]
    tables |= {"routes": {"file": labelled, "only": routes}, "recovery": {"attempts": 2}}
    with running(tmp_path, **tables) as run:
        assert run.process.wait() == 0, run.log.with_suffix(".out").read_text()
    half, *whole = run.attempts
    assert [attempt.outcome for attempt in run.attempts] == ["infra_fault", "scored", "scored", "scored"]
    assert list(run.folder(half).glob("data/*/rgb/*.jpg"))

    done = loopd("export", run.log, "--to", tmp_path / "export")
    assert done.returncode == 0, done.stdout
    data = tmp_path / "export/a/seed0/data"
    assert sorted(os.listdir(data)) == routes
    for attempt in whole:
        (saved,) = (data / attempt.task.route).iterdir()
        assert files_in(saved.parent) == files_in(run.folder(attempt) / "data")
        frames = {len(os.listdir(kind)) for kind in saved.iterdir() if kind.is_dir()}
        assert frames == {-(-attempt.ended.ticks // 5)}  # It saves each fifth tick.
        record = json.loads(gzip.decompress((saved / "results.json.gz").read_bytes()))
        assert record["scores"]["score_route"] == 100
        boxes = json.loads(gzip.decompress((saved / "boxes/0000.json.gz").read_bytes()))
        assert [box["scenario"] for box in boxes if "scenario" in box] == ["MyScenario"]
        print(attempt.task.route, attempt.ended.ticks, "ticks", frames, "frames", len(files_in(saved)), "files")
    print("the crashed attempt left", len(files_in(run.folder(half) / "data")), "files, and none is in the export")
