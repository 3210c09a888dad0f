import numpy as np
import pytest

from loopd.practice.sensors import Sensor
from loopd.worker.conditions.sparse_cameras import SHORTFALL


def rendered_frames(sensor_tick, frames, step=0.05):
    sensor = Sensor.__new__(Sensor)
    sensor._interval, sensor.cooldown = np.float32(sensor_tick), None
    return [frame for frame in range(frames) if sensor.is_due(step)]


def test_an_interval_of_whole_ticks_loses_its_rhythm_as_in_carla():
    assert any(rendered_frames(period * 0.05, 200) != [*range(0, 200, period)] for period in range(2, 11))


@pytest.mark.parametrize("step", [0.05, 0.1])
@pytest.mark.parametrize("period", [2, 3, 4, 7, 10, 20, 200])
def test_the_interval_that_loopd_asks_for_keeps_it(period, step):
    interval = period * float(np.float32(step)) * (1 - SHORTFALL)
    assert rendered_frames(interval, 40_000, step) == [*range(0, 40_000, period)]
