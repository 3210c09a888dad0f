"""Clips of real drives. The agent keeps each picture that it was given, to compare with the clip's frame."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import real_data
from tests.support.clips import pictures_by_tick
from tests.support.evaluators import bench2drive_routes, real_runner
from tests.support.runs import start

RECKLESS = Path(__file__).with_name("agents") / "reckless.py"


def drive(folder, options, agent=None, **tables):
    (folder / "seen").mkdir(parents=True)
    agents = {"a": {"file": RECKLESS, "config": json.dumps({"keep": str(folder / "seen"), **options}), **(agent or {})}}
    run = start(folder, agents=agents, recovery={"attempts": 1}, **tables)
    assert run.log.exists(), run.output
    return run, run.attempts[0], pictures_by_tick(run.folder(run.attempts[0]))


def difference(folder, picture, tick):
    return np.abs(picture[::3, ::3].astype(float) - np.load(folder / "seen" / f"{tick}.npy")).mean()


def test_a_child_that_is_killed_leaves_its_last_seconds_up_to_the_frame_that_it_died_on(tmp_path):
    _, attempt, pictures = drive(tmp_path, {"speed": 8, "die_at": 12}, {"in_process": True}, routes={"only": ["0"]})
    assert attempt.ended.ticks == 11
    assert list(pictures) == list(range(1, 13))
    assert difference(tmp_path, pictures[12], 12) < 4


def test_all_keeps_a_whole_drive(tmp_path):
    run, attempt, pictures = drive(tmp_path, {}, recording={"clips": "all"}, routes={"only": ["0"]})
    assert attempt.outcome == "scored", run.output
    assert list(pictures) == list(range(1, attempt.ended.ticks + 1))
    assert difference(tmp_path, pictures[len(pictures)], len(pictures)) < 4


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("in_process", [False, True])
def test_bench2drive_gets_a_clip_of_each_failure_and_drives_as_without_clips(tmp_path, in_process):
    runner = real_runner("BENCH2DRIVE")
    tables = {"simulator": {"maps": real_data() / "maps"}, "runner": runner}
    tables["routes"] = bench2drive_routes() | {"only": ["28035"]}
    options, agent = {"speed": 10, "stand": [6.6, 36]}, {"python": runner["python"], "in_process": in_process}
    _, attempt, pictures = drive(tmp_path / "on", options, agent, **tables)
    events = {seen.kind: seen.tick for seen in attempt.infractions} | {"stall": min(attempt.stalls)}
    for kind in ("collisions_vehicle", "red_light", "stall"):
        tick = events[kind]
        assert {max(tick - 100, 1), tick + 40} <= pictures.keys()
        gaps = {other: difference(tmp_path / "on", pictures[tick], other) for other in range(tick - 10, tick + 11)}
        assert gaps[tick] < 4
        assert kind == "stall" or min(gaps, key=gaps.get) == tick

    _, without, none = drive(tmp_path / "off", options, agent, recording={"clips": "none"}, **tables)
    assert none == {}
    assert (without.record.scores, without.record.infractions) == (attempt.record.scores, attempt.record.infractions)
    inputs = [(tmp_path / name / "seen" / "inputs.txt").read_text().split() for name in ("on", "off")]
    assert inputs[0] == inputs[1]
