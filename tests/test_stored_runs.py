"""tests/stored holds a run of each format version, as the release that had it wrote it. Never write one anew."""

import json
import shutil

import pytest

from loopd.journal.reader import read_run
from loopd.journal.trace import read_trace
from tests.support import ROOT, loopd
from tests.support.console import LARGE, console
from tests.support.runs import SHORT_ROUTES, Run, write_config

TICKS = [0, 21, 87, 84, 87]
SETTINGS = {
    "routes": {"only": ["0", "5"]},
    "agents": {"follower": {"config": '{"camera": false, "radar": false, "speed": 12}'}},
}


@pytest.fixture
def v1(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored", tmp_path / "logs")
    return Run(tmp_path / "logs" / "v1.log")


def test_every_line_and_tick_is_read(v1):
    state, reader = read_run(v1.log)
    assert (state.header.format, reader.damaged) == (1, [])
    assert [(attempt.outcome, attempt.driver.verdict) for attempt in v1.attempts] == [
        ("infra_fault", "unverified"),
        ("void", "foreign"),
        ("void", "verified"),
        ("scored", "verified"),
        ("scored", "verified"),
    ]
    assert [len(list(read_trace(v1.folder(attempt))[1])) for attempt in v1.attempts] == TICKS


@pytest.mark.parametrize(
    ("command", "status", "shown"),
    [
        ("status v1", 1, "likely driven by another client"),
        ("timeline v1", 0, "SIGSEGV"),
        ("why v1 --attempt 1", 0, "The render thread was lost"),
        ("report v1", 0, "the GPU was shared"),
        ("report v1 --format html", 0, "the GPU was shared"),
        ("audit v1", 0, "practice simulator"),
        ("compare v1 v1", 0, "0.9.16"),
        ("export v1 --to export", 0, "results.json"),
        ("replay v1 --attempt 5 --config config.toml", 0, "5 ticks"),
    ],
)
def test_it_opens_in_every_command(v1, tmp_path, command, status, shown):
    write_config(tmp_path, **SETTINGS)
    done = loopd(*command.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (status, "")
    assert shown in " ".join(done.stdout.split())


@pytest.mark.parametrize(("attempt", "said"), [(1, "no tick to replay"), (5, "megabytes too low")])
def test_replay_says_why_a_recording_has_no_tick(v1, tmp_path, attempt, said):
    header = (v1.folder(v1.attempts[4]) / "recording.bin").read_bytes().splitlines(keepends=True)[0]
    (v1.folder(v1.attempts[attempt - 1]) / "recording.bin").write_bytes(header)
    config = write_config(tmp_path, **SETTINGS)
    done = loopd("replay", "v1", "--attempt", str(attempt), "--config", config, cwd=tmp_path)
    assert done.returncode == 2 and said in " ".join((done.stdout + done.stderr).split())


def test_its_json_keeps_the_contracts_fields(v1):
    report = v1.report()
    promised = {"planned": 2, "counted": 2, "driving_score": 100, "success_rate": 100}
    assert report["agents"]["follower"].items() >= promised.items()
    promised = {"agent": "follower", "route": "0", "seed": 0, "number": 3, "outcome": "scored", "cause": "completed"}
    promised |= {"counted": True, "driver": "verified", "stall": None, "ticks": TICKS[-1], "score": 100}
    assert report["attempts"][-1].items() >= promised.items()
    assert report["attempts"][-1]["route_length"] == pytest.approx(30, abs=1)
    assert json.loads(loopd("audit", v1.log, "--json").stdout).items() >= {"records": 2, "findings": []}.items()


async def test_it_opens_in_the_console(v1):
    async with console(v1.log, LARGE) as user:
        await user.sees("FOREIGN DRIVER", "2 of 2")
        await user.press("g")
        await user.sees("route 5", "Throttle")


def test_the_second_releases_run_resumes_and_its_new_bundle_audits_clean(tmp_path):
    stored = shutil.copytree(ROOT / "tests" / "stored" / "second-release", tmp_path / "logs")
    shutil.copy(SHORT_ROUTES, stored)
    run = Run(stored / "second.log")
    before = len(run.attempts)
    for command in (
        "skip second --undo --agent slow",
        "void second --agent follower --route 0 --reason again",
        "start logs/loopd.toml --run second",
        "bundle second --anonymous --to new.zip",
        "audit new.zip",
    ):
        done = loopd(*command.split(), cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
    assert [attempt.outcome for attempt in run.attempts[before:]] == ["scored"] * 2
