import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopd.daemon.opening.open_run import open_run
from loopd.journal.reader import read_run
from tests.support import loopd, until
from tests.support.gate import Gate, are_gone, children_of
from tests.support.runs import SHORT_ROUTES, Run, running, start, write_config

# Route 2 is the longer, and so is driven first.
ROUTES = {"only": ["2", "5"]}


def outcomes(run):
    return [(attempt.task.route, attempt.outcome) for attempt in run.attempts]


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    """A run that was ended in its second route by each signal in turn, and then left to finish."""
    folder = tmp_path_factory.mktemp("interrupted") / ("a long name with spaces " * 6)
    folder.mkdir()
    gate, seen = Gate(folder, "5"), {}
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        with running(folder, routes=ROUTES, agents=gate.agents) as run:
            gate.reached("5")
            children, sockets = children_of(run), Path(run.state.daemon.socket).parent
            run.process.send_signal(number)
            run.finish()
            until(lambda: are_gone(children.values()) and not sockets.exists())  # noqa: B023
            seen[number] = run.status, set(children), run.state.stopped
    gate.open()
    return start(folder, routes=ROUTES, agents=gate.agents), seen


def test_a_run_goes_on_after_any_signal_and_redoes_nothing_that_counted(interrupted):
    run, _ = interrupted
    assert run.status == 0, run.output
    assert outcomes(run) == [("2", "scored"), *[("5", "interrupted")] * 3, ("5", "scored")]
    assert all((run.folder(attempt) / "trace.jsonl").exists() for attempt in run.attempts)


def test_a_signal_is_named_in_the_log_and_ends_every_child(interrupted):
    _, seen = interrupted
    for number, (status, roles, stopped) in seen.items():
        assert roles == {"simulator", "model", "child"}
        if number == signal.SIGKILL:
            assert (status, stopped) == (-number, None)
        else:
            assert (status, stopped.reason, stopped.detail) == (1, "stopped", f"by {number.name}")


@settings(max_examples=60)
@given(data=st.data())
def test_a_log_cut_at_any_byte_folds_and_opens_for_resume(interrupted, tmp_path_factory, data):
    run, _ = interrupted
    whole = run.log.read_bytes()
    ends = [offset for offset, byte in enumerate(whole) if byte == ord("\n")]
    near_an_end = st.builds(lambda end, step: end + step, st.sampled_from(ends), st.integers(-1, 1))
    cut = whole[: data.draw(st.integers(0, len(whole)) | near_an_end)]
    log = tmp_path_factory.mktemp("cut") / "run1.log"
    log.write_bytes(cut)
    lines = [json.loads(line) for line in whole.splitlines() if line + b"\n" in cut or cut.endswith(line)]
    finished = {line["attempt"] for line in lines if line["event"] == "attempt_ended" and line["outcome"] == "scored"}

    opened = open_run(run.log.parent.parent / "config.toml", "run1", log.parent)
    os.close(opened.descriptor)
    for state in (opened.state, read_run(log)[0]):
        assert {attempt.id for task in state.tasks if (attempt := state.counted(task))} == finished


def test_a_torn_line_costs_only_itself_and_no_folder_is_reused(interrupted, tmp_path):
    run, _ = interrupted
    shutil.copytree(run.log.parent, tmp_path / "logs")
    whole = run.log.read_bytes()
    torn = Run(tmp_path / "logs" / "run1.log")
    torn.log.write_bytes(whole[: whole.rindex(b'"event":"attempt_started"') + 40])
    done = loopd("start", "--run", "run1", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [attempt.id for attempt in torn.attempts] == [1, 2, 3, 4, 6]
    assert len(read_run(torn.log)[1].damaged) == 1


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"routes": {"only": ["2"]}}, "route 5 was removed"),
        ({"routes": {**ROUTES, "seeds": [1]}}, "routes.seeds was [0], and is now [1]"),
        ({"runner": {"rules": "bench2drive"}}, "the rule set was leaderboard-2.0, and is now bench2drive"),
        ({"agents": {"gated": {}}}, "agents.gated.config was removed"),
    ],
)
def test_a_changed_plan_is_refused_and_the_difference_named(interrupted, tmp_path, change, named):
    run, _ = interrupted
    before = run.log.read_bytes()
    config = write_config(tmp_path, **{"routes": ROUTES, "agents": Gate(run.log.parent.parent).agents} | change)
    done = loopd("start", config, "--run", "run1", "--logs", run.log.parent)
    assert (done.returncode, run.log.read_bytes()) == (2, before)
    assert named in done.stderr


def test_a_route_file_saved_on_windows_is_the_same_plan(interrupted, tmp_path):
    run, _ = interrupted
    saved = tmp_path / "routes.xml"
    saved.write_bytes(b"\xef\xbb\xbf" + SHORT_ROUTES.read_bytes().replace(b"\n", b"\r\n"))
    shutil.copy(run.log, tmp_path)
    agents = Gate(run.log.parent.parent).agents
    config = write_config(tmp_path, routes={"file": saved, "only": [2, 5]}, agents=agents, simulator={"slots": 2})
    assert loopd("start", config, "--run", "run1", "--logs", tmp_path).returncode == 0
    assert len(Run(tmp_path / "run1.log").attempts) == len(run.attempts)


def test_what_outlives_daemon_and_reaper_is_reaped_on_resume(tmp_path):
    gate = Gate(tmp_path, "5")
    with running(tmp_path, routes=ROUTES, agents=gate.agents) as run:
        gate.reached("5")
        children = children_of(run)
        daemon = psutil.Process(run.process.pid)
        helpers = set(daemon.children()) - set(children.values())
        (reaper,) = (helper for helper in helpers if helper.cmdline() != daemon.cmdline())  # The other is the display.
        reaper.kill()
        until(lambda: are_gone([reaper]))
        run.process.kill()
        run.finish()
    sockets = Path(run.state.daemon.socket).parent
    assert not are_gone([children["simulator"]])
    gate.open()

    resumed = start(tmp_path, routes=ROUTES, agents=gate.agents)
    assert resumed.status == 0, resumed.output
    assert children["simulator"].pid in resumed.events("note", topic="reaped")[0].data["pids"]
    assert are_gone(children.values())
    assert not sockets.exists()
