import io
import re

import numpy as np
import pytest

from loopd.contract.lines import Control
from loopd.worker.model.messages import AttemptInfo, Observation
from loopd.worker.model.recording import FILE_NAME, Recorder, Recording, RecordingError
from tests.support.models import HERO, briefing


def observation(tick):
    image = np.arange(4000).astype(np.uint8).reshape(10, 100, 4)[:, ::-1]
    readings = {"speed": {"speed": np.float32(tick / 3)}, "camera": image, "radar": np.zeros((0, 4), "f4")}
    return Observation(tick, tick / 20, readings, HERO)


def record(folder, **bounds):
    recorder = Recorder(str(folder), **bounds)
    recorder.start(briefing(), AttemptInfo("somewhere", seed=5))
    for tick in range(5):
        recorder.ask(observation(tick))
        recorder.answer(Control(tick / 7, 0, 0, False, True, True, -1))
    return folder / FILE_NAME


def ticks_of(data):
    return list(Recording(io.BytesIO(data)).ticks())


def test_nothing_is_recorded_unless_asked(tmp_path):
    assert not record(tmp_path).exists()


def test_what_is_read_is_what_was_given_up_to_the_last_tick_asked_for(tmp_path):
    recording = Recording(io.BytesIO(record(tmp_path, ticks=3, megabytes=1).read_bytes()))
    assert (recording.attempt.seed, recording.route.opendrive) == (5, "<OpenDRIVE/>")
    *_, (read, control) = recording.ticks()
    assert (read.frame, read.game_time, control) == (2, 0.1, (2 / 7, 0, 0, False, True, True, -1))
    assert list(read.readings) == ["speed", "camera", "radar"] and read.readings["camera"].flags.writeable
    np.testing.assert_equal(read.readings, observation(2).readings)


def test_a_control_that_was_recorded_without_a_gear_is_read(tmp_path):
    data = record(tmp_path, ticks=1, megabytes=1).read_bytes()
    ((_, control),) = ticks_of(re.sub(rb", ?true, ?-1\]", b"]", data))
    assert control[3:] == (False, True, False, 0)


def test_it_stays_within_its_megabytes_and_says_so(tmp_path, reported):
    data = record(tmp_path, ticks=99, megabytes=0.025).read_bytes()
    ticks = ticks_of(data)
    assert len(data) <= 25_000 and 0 < len(ticks) < 5 and all(control for _, control in ticks)
    assert [line["text"] for line in reported()] == [
        f"The recording ends after {len(ticks)} ticks, as recording.megabytes is 0.025."
    ]


def test_a_full_disk_ends_the_recording_and_not_the_drive(tmp_path, reported):
    (tmp_path / FILE_NAME).symlink_to("/dev/full")
    record(tmp_path, ticks=5, megabytes=1)
    assert [(line["level"], "No space left" in line["text"]) for line in reported()] == [("warning", True)]


def test_a_cut_anywhere_costs_only_the_last_tick(tmp_path):
    data = record(tmp_path, ticks=2, megabytes=1).read_bytes()
    second = data.rindex(b'{"frame"')
    for end in range(second, len(data), 7):
        assert [control and control.throttle for _, control in ticks_of(data[:end])] in ([0], [0, None])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'{"version":1', b'{"version":2', "version 2"),
        (b'{"v', b"PK\3", "does not start with"),
        (b"NUMPY", b"x", "damaged"),
    ],
)
def test_another_version_and_damage_are_named(tmp_path, old, new, cause):
    with pytest.raises(RecordingError, match=cause):
        ticks_of(record(tmp_path, ticks=2, megabytes=1).read_bytes().replace(old, new, 1))
