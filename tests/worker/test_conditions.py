"""The filter's parts, with no simulator."""

import itertools
import statistics
import threading
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.contract.conditions import ConditionSpec
from loopd.contract.lines import Control
from loopd.worker.conditions.latency import Latency, LidarCheck
from loopd.worker.conditions.sensor_faults import SensorFaults
from loopd.worker.model.messages import ModelAnswer

STEP = 0.05


def drive(condition, frames, overlaps, fails_at=None, folder="."):
    """The frames that the model was asked about, and for each tick the frame whose answer was due."""
    latency, asked, due = Latency(condition, str(folder), overlaps), [], []

    def think(frame):
        asked.append(frame)
        if frame == fails_at:
            raise ZeroDivisionError
        return ModelAnswer(Control(frame, 0, 0), 0, own_seconds=0.06 * (frame % 3))

    try:
        for frame in frames:
            answer = latency.due_answer(frame, STEP, partial(think, frame) if latency.takes_question(frame) else None)
            assert answer.control.throttle == answer.asked_at
            due.append(answer.asked_at)
    except ZeroDivisionError:
        due.append("failed")
    latency.finish()
    return asked, due


@pytest.mark.parametrize(
    ("delays", "holds", "asked", "due"),
    [
        ([0.1], False, [1, 2, 3, 4, 5, 6, 7], [0, 0, 1, 2, 3, 4, 5]),
        ([0.1], True, [1, 3, 5, 7], [0, 0, 1, 1, 3, 3, 5]),
        ([0.04], True, [1, 2, 3, 4, 5, 6, 7], [1, 2, 3, 4, 5, 6, 7]),
        ([0.15, 0.05], True, [1, 4, 5], [0, 0, 0, 1, 4, 4, 4]),
        ([0.15, 0, 0, 0], False, [1, 2, 3, 4, 5, 6, 7], [0, 0, 0, 4, 4, 4, 4]),
    ],
)
def test_which_answer_is_due(delays, holds, asked, due):
    assert drive(ConditionSpec(delays, holds=holds), range(1, 8), overlaps=False) == (asked, due)


def test_a_hold_stays_in_step_with_its_cameras_when_a_scenario_ticks_the_world():
    asked, _ = drive(ConditionSpec([0.15], holds=True), [1, 2, 3, 5, 6, 7, 8, 9, 10], overlaps=False)
    assert asked == [1, 5, 7, 10]


@given(
    st.lists(st.floats(0, 0.3), min_size=1, max_size=4),
    st.booleans(),
    st.lists(st.integers(1, 2), max_size=30),
    st.integers(1, 40),
)
def test_overlap_changes_nothing(delays, holds, gaps, fails_at):
    condition, frames = ConditionSpec(delays, holds=holds), list(itertools.accumulate(gaps))
    assert drive(condition, frames, True, fails_at) == drive(condition, frames, False, fails_at)


def test_the_world_goes_on_while_the_model_thinks():
    latency, world_went_on = Latency(ConditionSpec([0.1], holds=True), ".", True), threading.Event()
    latency.due_answer(1, STEP, lambda: ModelAnswer(Control(world_went_on.wait(30), 0, 0), 0))
    latency.due_answer(2, STEP, None)
    world_went_on.set()
    assert latency.due_answer(3, STEP, None).control.throttle is True
    latency.finish()


@pytest.mark.parametrize("holds", [False, True])
def test_the_logged_delays_repeat_a_measured_drive(tmp_path, holds):
    measured = drive(ConditionSpec(is_measured=True, holds=holds), range(1, 30), True, folder=tmp_path)
    logged = [float(line) for line in (tmp_path / "delays.txt").read_text().splitlines()]
    assert set(logged) <= {0, 0.06, 0.12}
    assert drive(ConditionSpec(logged, holds=holds), range(1, 30), True) == measured


def test_steps_before_the_car_sets_off_are_not_charged(tmp_path):
    latency = Latency(ConditionSpec(is_measured=True), str(tmp_path), False)
    for frame, (throttle, seconds) in enumerate([(0, 11), (1, 3), (1, 0.2), (0, 0.1)], 1):
        latency.due_answer(frame, STEP, partial(ModelAnswer, Control(throttle, 0, 0), 0, own_seconds=seconds))
    assert (tmp_path / "delays.txt").read_text().split() == ["0", "0", "0.2", "0.1"]


@pytest.mark.parametrize("holds", [False, True])
def test_a_slow_answer_counts_although_the_next_replaces_it(monkeypatch, holds):
    notes = []
    monkeypatch.setattr("loopd.worker.report.note", lambda *_, **data: notes.append(data))
    drive(ConditionSpec([0, 0, 3] + [0] * 100, holds=holds), range(1, 80), overlaps=False)
    (rate,) = notes
    assert (rate["longest_delay"], rate["answers"], rate["seconds"]) == (3, 18, 3.9)


@pytest.mark.parametrize(
    ("ticks", "lidar", "stamps"), [(4, {}, 1), (3, {}, 0), (1, {}, 0), (4, {"rotation_frequency": 20}, 0)]
)
def test_a_hold_that_shows_the_agent_one_half_of_its_lidar_is_stamped(monkeypatch, ticks, lidar, stamps):
    topics, check = [], LidarCheck([camera("c"), {"type": "sensor.lidar.ray_cast", **lidar}])
    monkeypatch.setattr("loopd.worker.report.note", lambda topic, *_: topics.append(topic))
    for frame in range(101, 200, ticks):
        check.see_question(frame, STEP)
    assert topics.count("lidar") == stamps


def camera(name, yaw=0):
    return {"type": "sensor.camera.rgb", "id": name, "yaw": yaw}


def readings_given(condition, sensors, reading, ticks, seed="route 0", every=1):
    faults, given = SensorFaults(condition, sensors, seed), []
    for tick in range(ticks):
        readings = {sensor["id"]: reading(tick) for sensor in sensors}
        faults.see(100 + tick, readings)
        if tick % every == 0:
            given.append(faults.apply(100 + tick, readings))
    return given


def numbered(tick):
    return np.full((20, 40, 4), tick + 1, np.uint16)


def test_between_pictures_the_agent_gets_the_last_one():
    given = readings_given(ConditionSpec(camera_every=3), [camera("c")], numbered, 7)
    assert [each["c"][0, 0, 0] for each in given] == [1, 1, 1, 4, 4, 4, 7]


def test_drops_come_in_bursts_of_two_to_five_ticks():
    given = readings_given(ConditionSpec(camera_drop=0.02), [camera("c")], numbered, 5000)
    bursts = [len(list(alike)) - 1 for _, alike in itertools.groupby(each["c"][0, 0, 0] for each in given)]
    bursts = [length for length in bursts[1:-1] if length]
    assert 70 < len(bursts) < 130
    assert (min(bursts), statistics.median(bursts) in (3, 4), 5 in bursts) == (2, True, True)


def test_a_mask_is_a_whole_rectangle_at_a_new_place():
    pictures = [each["c"] for each in readings_given(ConditionSpec(camera_mask=0.3), [camera("c")], numbered, 50)]
    assert {int((picture[..., :3] == 0).all(axis=2).sum()) for picture in pictures} == {6 * 12}
    assert len({picture[..., 0].argmin() for picture in pictures}) > 40


def test_agents_meet_the_same_faults_however_they_name_and_order_their_sensors():
    condition = ConditionSpec(camera_drop=0.2, camera_mask=0.5)
    few = readings_given(condition, [camera("rgb")], numbered, 40)
    many = readings_given(condition, [camera("LEFT", -55), camera("BACK", 180), camera("FRONT")], numbered, 40)
    other_seed = readings_given(condition, [camera("rgb")], numbered, 40, seed="route 1")
    front = [each["rgb"].tolist() for each in few]
    assert front == [each["FRONT"].tolist() for each in many]
    assert front not in ([each["LEFT"].tolist() for each in many], [each["rgb"].tolist() for each in other_seed])


def test_noise_has_the_stated_size_and_does_not_depend_on_how_often_the_agent_is_asked():
    gnss, home = {"type": "sensor.other.gnss", "id": "gps"}, np.array([60.0, 8.0, 0.0])
    noisy = partial(readings_given, ConditionSpec(gnss_noise=5), [gnss], lambda _: home, 2000)
    fixes = np.array([each["gps"] for each in noisy()])
    assert ((fixes - home) * (111_319, 111_319 / 2, 1)).std(axis=0) == pytest.approx([5] * 3, rel=0.06)
    assert [each["gps"].tolist() for each in noisy(every=4)] == fixes[::4].tolist()

    speedometer = {"type": "sensor.speedometer", "id": "v"}
    given = readings_given(ConditionSpec(speed_noise=0.1), [speedometer], lambda _: {"speed": 10}, 2000)
    speeds = [each["v"]["speed"] for each in given]
    assert (statistics.fmean(speeds), statistics.stdev(speeds)) == pytest.approx((10, 1), abs=0.07)
