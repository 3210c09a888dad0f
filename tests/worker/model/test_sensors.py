import json

import numpy as np
import pytest

from loopd.worker.model.messages import ContractError
from loopd.worker.model.sensors import validated

POSE = dict.fromkeys(("x", "y", "z", "roll", "pitch", "yaw"), 0.0)
CAMERA = {"type": "sensor.camera.rgb", "id": "front", **POSE, "width": 64, "height": 32, "fov": 90}
MAP = {"type": "sensor.opendrive_map", "id": "map", "reading_frequency": 1}


def cameras(count):
    return [{**CAMERA, "id": str(number)} for number in range(count)]


def test_only_what_an_evaluator_reads_is_passed_on_as_plain_numbers():
    asked = [
        {**CAMERA, "width": np.int64(64), "height": 32.0, "x": np.float32(0), "sensor_tick": object()},
        {"type": "sensor.other.radar", "id": "old", **POSE, "fov": 30},
        {"type": "sensor.speedometer", "id": "speed", "reading_frequency": 20},
        MAP,
    ]
    assert json.loads(json.dumps(validated(asked, "MAP", few=False, radius=3))) == [
        CAMERA,
        {"type": "sensor.other.radar", "id": "old", **POSE, "horizontal_fov": 30, "vertical_fov": 30},
        {"type": "sensor.speedometer", "id": "speed"},
        MAP,
    ]


@pytest.mark.parametrize(
    ("sensors", "cause"),
    [
        (CAMERA, "must return a list of dicts"),
        ([CAMERA, CAMERA], "'front' 2 times"),
        ([{**CAMERA, "id": None}], "needs an 'id'"),
        ([{**CAMERA, "type": "sensor.camera.depth"}], "Use one of sensor.camera.rgb"),
        ([{"type": "sensor.other.gnss", "id": "gps"}], "'gps' needs a number for 'x', which is missing"),
        ([{**CAMERA, "yaw": float("nan")}], "number for 'yaw', not nan"),
        ([{**CAMERA, "width": 0}], "Use 1 to 16384 pixels"),
        ([{**CAMERA, "x": 2, "z": 2.3}], "is 3.05 m from the car's origin, and the limit is 3 m"),
        ([MAP], "not allowed on the SENSORS track"),
    ],
)
def test_bad_sensors_are_refused_by_their_cause(sensors, cause):
    with pytest.raises(ContractError, match=cause):
        validated(sensors, "SENSORS", few=False, radius=3)


@pytest.mark.parametrize(("track", "few", "most"), [("", False, 8), ("MAP", True, 4), ("MAP_QUALIFIER", False, 4)])
def test_the_number_of_cameras_is_limited(track, few, most):
    assert len(validated(cameras(most), track, few, radius=3)) == most
    with pytest.raises(ContractError, match=f"the limit is {most}"):
        validated(cameras(most + 1), track, few, radius=3)
