"""The `command` runner with an executor that really drives: the observer, the model's process, and faults."""

from pathlib import Path

import pytest

from loopd.config.load import load_config
from loopd.journal.trace import read_trace
from loopd.judge.driver import judge_trace
from tests.support import ROOT, client_python, loopd
from tests.support.runs import Run, start

EXAMPLE = ROOT / "configs" / "command-ue5.toml"
EXECUTOR = load_config(EXAMPLE).runner.command
MODEL = ["{agent_python}", "drills/programs/model.py", "{model_port}"]
DYING_MODEL = str(Path(__file__).with_name("dying_model.py"))


def drive(folder, agents, model_command=MODEL, **tables):
    runner = {"kind": "command", "command": EXECUTOR, "model_command": model_command}
    agents = {name: {"cwd": EXAMPLE.parent} | agent for name, agent in agents.items()}
    return start(folder, runner=runner, agents=agents, **tables)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    client_python("0.10.0")
    folder = tmp_path_factory.mktemp("example")
    done = loopd("start", EXAMPLE, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return Run(folder / "logs" / "run1.log")


def test_the_example_is_scored_and_no_better_than_unverified(example):
    results = [(each.outcome, each.record.scores.score_composed, each.driver.verdict) for each in example.attempts]
    assert results == [("scored", 100, "unverified")] * 2
    assert [judge_trace(example.folder(each)) for each in example.attempts] == [
        each.driver for each in example.attempts
    ]


def test_the_observer_sees_the_executors_ticks_and_adds_none(example):
    for attempt in example.attempts:
        ticks = list(read_trace(example.folder(attempt))[1])
        assert [each.frame - ticks[0].frame for each in ticks] == list(range(len(ticks)))
        assert len(ticks) <= round(attempt.record.meta.duration_game / 0.05)
        assert ticks[0].completion < ticks[-1].completion
        assert attempt.driver.wall_game > 0.1


def test_a_warm_model_serves_both_routes_and_both_sides_waits_are_logged(example):
    assert len(example.events("process_started", role="model")) == 1
    waits = {(wait.began.source, wait.began.what, wait.ended.how) for wait in example.waits(example.attempts[0])}
    assert {("child", "connect", "done"), ("model", "redial", "done")} <= waits


@pytest.mark.long
@pytest.mark.parametrize("version", ["0.9.15", "0.9.16", "0.10.0"])
def test_a_silent_fallback_is_suspect_in_every_dialect(tmp_path, version):
    runner = {"kind": "command", "python": client_python(version), "command": [*EXECUTOR, "--wait=0.5", "--fall-back"]}
    run = start(tmp_path, runner=runner, agents={"absent": {"cwd": EXAMPLE.parent}}, recovery={"attempts": 1})
    assert [(attempt.outcome, attempt.driver.likely_driver) for attempt in run.attempts] == [
        ("void", "the Traffic Manager")
    ] * 2
    assert [judge_trace(run.folder(each)) for each in run.attempts] == [each.driver for each in run.attempts]


def test_a_model_that_crashes_is_at_fault_and_one_that_is_killed_is_not(tmp_path):
    agents = {"crashes": {"config": "11"}, "killed": {"config": "9"}}
    model = ["{agent_python}", DYING_MODEL, "{agent_config}", "{model_port}", "{folder}"]
    run = drive(tmp_path, agents, model, routes={"only": ["0"]}, recovery={"attempts": 1})
    assert {attempt.task.agent: (attempt.outcome, attempt.ended.cause) for attempt in run.attempts} == {
        "crashes": ("agent_fault", "agent_crashed"),
        "killed": ("infra_fault", "model_killed"),
    }


@pytest.mark.long
def test_an_executor_that_fails_beside_a_living_model_is_not_blamed_on_it(tmp_path):
    runner = {"kind": "command", "command": ["false"], "model_command": ["sleep", "infinity"]}
    run = start(tmp_path, runner=runner, agents={"lives": {}}, recovery={"attempts": 1})
    assert [(attempt.outcome, attempt.ended.cause) for attempt in run.attempts] == [("infra_fault", "child_failed")] * 2


@pytest.mark.parametrize(
    ("fault", "cause"), [("crash", "simulator_died"), pytest.param("freeze", "simulator_lost", marks=pytest.mark.long)]
)
def test_a_simulator_that_fails_in_mid_route_is_restarted_and_the_route_rerun(tmp_path, fault, cause):
    run = drive(tmp_path, {"model": {}}, simulator={"faults": [f"{fault}@30"]}, timeouts={"simulator": 10})
    assert [(attempt.outcome, attempt.ended.cause) for attempt in run.attempts] == [
        ("infra_fault", cause),
        *[("scored", "completed")] * 2,
    ]
