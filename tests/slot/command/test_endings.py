"""What the `command` runner makes of a program's arguments, output and results file."""

from pathlib import Path

import pytest

from loopd.config.command import PLACEHOLDERS
from loopd.judge.driver import judge_trace
from tests.support import loopd
from tests.support.runs import SHORT_ROUTES, start, write_config

PUPPET = ["sh", str(Path(__file__).with_name("puppet.sh")), "{agent}", "{route}", "{results}"]
CONNECT = {"seconds": 120, "begins": "waiting for the", "ends": "model connected", "gives_up": "no model within * s"}
AWKWARD = "a b; $(touch pwned) '{port}' \"ü\""

ENDINGS = {
    "tells": ("scored", "completed", ""),
    "blocked": ("scored", "blocked", ""),
    "aborts_on_exit": ("scored", "completed", ""),
    "agent_crashed": ("agent_fault", "agent_error", "Agent crashed"),
    "writes_nothing": ("infra_fault", "no_result", "The executor printed: nothing to do"),
    "tears_its_file": ("infra_fault", "no_result", "incomplete or not JSON"),
    "drives_another_route": ("infra_fault", "no_result", "must be RouteScenario_0"),
    "overscores": ("infra_fault", "no_result", "not from 0 to 100"),
    "gives_up": ("infra_fault", "model_missed", "no model within 120 s"),
    "gives_up_and_scores": ("void", "suspect", "but wrote a score"),
    "meets_it_after_all": ("scored", "completed", ""),
    "confesses": ("void", "suspect", "回退 TM Autopilot"),
    "fails": ("infra_fault", "child_failed", "ImportError: no module named torch"),
}


def puppets(folder, agents, **tables):
    runner = {
        "kind": "command",
        "command": PUPPET + [f"{name}={{{name}}}" for name in PLACEHOLDERS],
        "fallback": "回退*autopilot",
        "waits": {"connect": CONNECT},
    }
    routes, recovery = {"only": ["0"], "seeds": [7]}, {"attempts": 1}
    return start(folder, **{"runner": runner, "routes": routes, "agents": agents, "recovery": recovery} | tables)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    agents = {name: {} for name in ENDINGS} | {"tells": {"config": AWKWARD, "env": {"SAVE": "{folder}/{town}"}}}
    return puppets(tmp_path_factory.mktemp("puppets"), agents)


def attempt_of(run, agent):
    (attempt,) = (attempt for attempt in run.attempts if attempt.task.agent == agent)
    return attempt


@pytest.mark.parametrize("behaviour", ENDINGS)
def test_the_ending(run, behaviour):
    attempt, (outcome, cause, detail) = attempt_of(run, behaviour), ENDINGS[behaviour]
    assert (attempt.outcome, attempt.ended.cause) == (outcome, cause)
    assert detail in attempt.ended.detail
    assert attempt.driver.verdict == ("suspect" if cause == "suspect" else "unverified")
    assert judge_trace(run.folder(attempt)) == attempt.driver


def test_the_record_is_the_score(run):
    scores = {row["agent"]: row["score"] for row in run.report()["attempts"] if row["counted"]}
    assert scores == {
        "tells": 100,
        "blocked": 12.5,
        "aborts_on_exit": 100,
        "agent_crashed": 7,
        "meets_it_after_all": 100,
    }


def test_each_placeholder_is_filled_once_and_stays_one_argument(run):
    folder = run.folder(attempt_of(run, "tells"))
    cwd, save, _, _, _, *words = (folder / "results.json.told").read_text().splitlines()
    told, ports = dict(word.split("=", 1) for word in words), run.events("ports_leased")[0].ports
    assert (cwd, save) == (str(run.log.parents[1]), f"{folder}/Practice")
    assert all(Path(told.pop(name)).is_file() for name in ("python", "agent_python", "agent_file"))
    assert told == {
        "host": "127.0.0.1",
        "port": str(ports.rpc),
        "traffic_manager_port": str(ports.traffic_manager),
        "model_port": str(ports.model),
        "routes_file": str(SHORT_ROUTES),
        "route": "0",
        "town": "Practice",
        "seed": "7",
        "results": str(folder / "results.json"),
        "folder": str(folder),
        "agent": "tells",
        "agent_config": AWKWARD,
        "slot": "0",
    }


def test_a_score_that_nobody_saw_driven_comes_with_a_warning(run):
    assert any("saw no ego vehicle" in note.text for note in attempt_of(run, "tells").notes if note.level == "warning")


def test_patterns_mark_a_wait_and_its_giving_up(run):
    (wait,) = (wait for wait in attempt_of(run, "gives_up").waits if wait.began.what == "connect")
    assert (wait.began.source, wait.began.on, wait.began.budget, wait.ended.how) == ("child", "model", 120, "gave_up")


def test_a_flood_of_output_is_thinned_but_its_fallback_message_is_kept(run):
    lines = [note.text for note in attempt_of(run, "confesses").notes if note.topic == "output"]
    assert len(lines) < 120
    assert lines[:2] == ["1", "2"]
    assert "回退 TM Autopilot" in lines[-2]
    assert lines[-1].startswith("left out: 19")


@pytest.mark.long
def test_an_executor_that_hangs_is_ended_and_keeps_a_whole_result(tmp_path):
    timeouts = {"connect": 0.5, "load": 0.5, "world_load": 4, "launch": 60}
    runner = {"kind": "command", "command": PUPPET}
    run = puppets(tmp_path, {"hangs_on_exit": {}, "hangs": {}}, timeouts=timeouts, runner=runner)
    assert attempt_of(run, "hangs_on_exit").outcome == "scored"
    hung = attempt_of(run, "hangs")
    assert (hung.outcome, hung.ended.cause) == ("infra_fault", "child_hung")
    assert "runner.hero_role" in hung.ended.detail
    assert "sleep" in [process.command for process in hung.hangs[0].processes]


def test_a_missing_program_is_refused_before_anything_starts(tmp_path):
    runner = {"kind": "command", "command": PUPPET, "model_command": ["./model.sh"]}
    done = loopd("start", write_config(tmp_path, runner=runner), cwd=tmp_path)
    assert done.returncode == 2
    assert "runner.model_command: ./model.sh is not a program that can be run" in done.stderr
