import os

import numpy as np
import pytest
from PIL import Image

from loopd.worker.model.camera import CameraCopies, forward_camera

PICTURE = np.full((512, 1024, 4), (10, 20, 30, 255), np.uint8)


def offer(folder, frames_fd=None):
    camera = CameraCopies(str(folder), frames_fd)
    camera.offer(1, PICTURE)
    camera.offer(2, PICTURE)


def test_the_camera_that_points_ahead_is_chosen_wherever_it_is_listed():
    angles = {"left": {"yaw": -55}, "above": {"pitch": -90}, "back": {"yaw": 180}, "front": {"yaw": 360}, "wide": {}}
    cameras = [{"type": "sensor.camera.rgb", "id": name, **angle} for name, angle in angles.items()]
    assert forward_camera([{"type": "sensor.camera.depth", "id": "depth"}, *cameras]) == "front"
    assert forward_camera([{"type": "sensor.other.imu", "id": "imu"}]) is None


def test_frames_that_cannot_be_kept_cost_only_one_note(tmp_path, reported):
    with open(os.devnull) as read_only:
        offer(tmp_path, read_only.fileno())
    assert [line["topic"] for line in reported()] == ["clips"]


def test_a_watched_attempt_gets_a_small_rgb_picture(tmp_path):
    (tmp_path / "watch").touch()
    offer(tmp_path)
    with Image.open(tmp_path / "thumbnail.ppm") as picture:
        assert (picture.size, picture.getpixel((0, 0))) == ((147, 74), (30, 20, 10))


@pytest.mark.parametrize("once_watched", [False, True])
def test_an_unwatched_attempt_gets_none(tmp_path, once_watched):
    if once_watched:
        (tmp_path / "watch").touch()
        os.utime(tmp_path / "watch", (0, 0))
    offer(tmp_path)
    assert not (tmp_path / "thumbnail.ppm").exists()


def test_a_picture_that_cannot_be_written_costs_only_a_note(tmp_path, reported):
    (tmp_path / "watch").touch()
    (tmp_path / "thumbnail.ppm").mkdir()
    offer(tmp_path)
    assert [line["topic"] for line in reported()] == ["thumbnail"]
