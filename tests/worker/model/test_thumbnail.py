import os

import numpy as np
import pytest
from PIL import Image

from loopd.worker.model.thumbnail import Thumbnails

SENSORS = [{"type": "sensor.other.imu", "id": "imu"}, {"type": "sensor.camera.rgb", "id": "front"}]
READINGS = {"front": np.full((512, 1024, 4), (10, 20, 30, 255), np.uint8)}


def test_a_watched_attempt_gets_a_small_rgb_picture(tmp_path):
    (tmp_path / "watch").touch()
    Thumbnails(str(tmp_path), SENSORS).offer(READINGS)
    with Image.open(tmp_path / "thumbnail.ppm") as picture:
        assert (picture.size, picture.getpixel((0, 0))) == ((147, 74), (30, 20, 10))


@pytest.mark.parametrize("once_watched", [False, True])
def test_an_unwatched_attempt_gets_none(tmp_path, once_watched):
    if once_watched:
        (tmp_path / "watch").touch()
        os.utime(tmp_path / "watch", (0, 0))
    Thumbnails(str(tmp_path), SENSORS).offer(READINGS)
    assert not (tmp_path / "thumbnail.ppm").exists()


def test_a_picture_that_cannot_be_written_costs_only_a_note(tmp_path, reported):
    (tmp_path / "watch").touch()
    (tmp_path / "thumbnail.ppm").mkdir()
    Thumbnails(str(tmp_path), SENSORS).offer(READINGS)
    assert [line["topic"] for line in reported()] == ["thumbnail"]
