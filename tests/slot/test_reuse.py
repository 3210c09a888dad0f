"""The reuse check and `loopd replay`, which share the recording."""

import json
import random
import shutil
from pathlib import Path

import pytest

from loopd.contract.lines import Control
from loopd.contract.results import Replay
from loopd.journal.trace import read_trace
from loopd.slot.model.reuse import Unclean, judged
from tests.support import loopd
from tests.support.runs import start, write_config


def agents(folder, flaw="", **settings):
    config = json.dumps({"log": str(folder / "loads"), "flaw": flaw})
    file = Path(__file__).with_name("agents") / "remembering.py"
    return {"kept": {"file": file, "config": config, "keep": ["load"], "check_ticks": 20, **settings}}


def seeds(count):
    return {"only": ["0", "1"], "seeds": list(range(count))}


def loads(folder):
    return len((folder / "loads").read_text().split())


def checks(run):
    return [(note.attempt, note.data["clean"]) for note in run.events("note", topic="reuse")]


def outcomes(run):
    return [attempt.outcome for attempt in run.attempts]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return start(folder, agents=agents(folder), routes=seeds(2), recording={"ticks": 12})


def test_a_clean_agent_is_checked_without_a_second_load(clean):
    assert (clean.status, outcomes(clean)) == (0, ["scored"] * 4)
    assert checks(clean) == [(2, True), (3, True), (4, True)]
    assert loads(clean.log.parents[1]) == 1


def test_a_leak_voids_every_warm_route_and_the_agent_stays_cold_on_a_resume(tmp_path):
    tables = {"agents": agents(tmp_path, "late"), "routes": {"only": ["0"], "seeds": [0, 1, 2]}}
    run = start(tmp_path, **tables)
    assert (run.status, outcomes(run)) == (0, ["scored", "void", "void", "scored", "scored"])
    assert checks(run) == [(2, True), (3, False)]
    assert "failed its reuse check" in run.output and "They first differ at tick 7" in run.output
    first, *others = ([tick.control for tick in read_trace(run.folder(one))[1]] for one in run.attempts)
    assert [controls == first for controls in others] == [True, False, True, True]

    # The daemon is killed just after the failed check, before it has voided anything.
    lines = run.log.read_text().splitlines(keepends=True)
    run.log.write_text("".join(lines[: next(n for n, line in enumerate(lines) if '"attempt_voided"' in line)]))
    before = loads(tmp_path)
    resumed = start(tmp_path, **tables)
    assert outcomes(resumed) == ["scored", "void", "void", "scored", "scored"]
    assert loads(tmp_path) == before + 2


@pytest.mark.long
def test_noise_is_no_leak_and_is_measured_once(tmp_path):
    run = start(tmp_path, agents=agents(tmp_path, "noisy"), routes={"only": ["0"], "seeds": [0, 1, 2]})
    assert (outcomes(run), checks(run)) == (["scored"] * 3, [(2, True), (3, True)])
    assert loads(tmp_path) == 3
    assert [path.parent for path in run.log.parent.rglob("recording.bin")] == [run.folder(run.attempts[0])]


@pytest.mark.long
@pytest.mark.parametrize("flaw", ["noisy late", "raises", "aborts"])
def test_a_leak_is_found_under_noise_and_a_crash_that_it_causes_is_not_the_agents(tmp_path, flaw):
    run = start(tmp_path, agents=agents(tmp_path, flaw), routes=seeds(2))
    assert [clean for _, clean in checks(run)].count(False) == 1
    assert [run.state.counted(task).outcome for task in run.state.tasks] == ["scored"] * 4


@pytest.mark.long
def test_a_leak_found_on_one_slot_voids_the_warm_routes_of_all(tmp_path):
    run = start(tmp_path, agents=agents(tmp_path, "late"), routes=seeds(4), simulator={"slots": 2})
    warm = {note.attempt for note in run.events("note", topic="warm")}
    assert run.status == 0 and {attempt.id for attempt in run.attempts if attempt.outcome == "void"} == warm != set()


@pytest.mark.long
def test_unchecked_reuse_is_stamped(tmp_path):
    run = start(tmp_path, agents=agents(tmp_path, check_ticks=0))
    assert "Stamped: The agent was warm, and check_ticks = 0 leaves its reuse unchecked" in run.output
    assert not checks(run) and not list(run.log.parent.rglob("recording.bin"))


def failures_in_a_thousand(each_tick=0.0, each_route=0.0, leak=0.0):
    """Of checks on 100 ticks, with Gaussian noise of these sizes on the throttle."""
    chance, failures = random.Random(0), 0

    def controls(throttle):
        throttle += chance.gauss(0, each_route)
        return [Control(chance.gauss(throttle, each_tick), 0, 0) for _ in range(100)]

    for _ in range(1000):
        try:
            judged(Replay(recorded=[], replayed=controls(0.5 + leak)), [controls(0.5) for _ in range(3)], "")
        except Unclean:
            failures += 1
    return failures


@pytest.mark.long
def test_the_manuals_table_of_noise_and_leaks():
    cases = [(0, 0, 1e-6), (0.01, 0, 0), (0.01, 0, 0.03), (0.01, 0, 0.06), (0, 0.01, 0)]
    assert [failures_in_a_thousand(*case) for case in cases] == [1000, 0, 0, 1000, 31]


def test_a_replay_gives_the_recorded_controls_up_to_the_bound(clean):
    done = loopd("replay", clean.log, "--attempt", 4)
    assert done.returncode == 0 and "the same on 12 ticks" in done.stdout, done.stderr


def test_a_replay_shows_the_first_tick_that_differs(clean, tmp_path):
    changed = (
        "replay",
        clean.log,
        "--attempt",
        2,
        "--config",
        write_config(tmp_path, agents=agents(tmp_path, "changed")),
    )
    done = loopd(*changed)
    assert done.returncode == 1 and "at tick 7. They differ on 6 of 12 ticks, by at most 0.25." in done.stdout
    throttle = list(read_trace(clean.folder(clean.attempts[1]))[1])[6].control.throttle
    assert f"recorded{throttle:14.7g}" in done.stdout


def test_a_replay_names_what_it_lacks(clean, tmp_path):
    log = Path(shutil.copy(clean.log, tmp_path))
    assert "no such attempt was recorded" in loopd("replay", log).stderr
    folder = log.with_suffix("") / clean.attempts[0].started.folder
    folder.mkdir(parents=True)
    (folder / "recording.bin").write_text('{"version": 2}\n')
    done = loopd("replay", log)
    assert done.returncode == 2 and "it has version 2" in done.stderr and "Traceback" not in done.stderr
