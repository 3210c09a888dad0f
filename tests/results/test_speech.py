import carla
import numpy as np
import pytest

from loopd.contract.speech import CameraPose
from loopd.results.speech import ground_to_picture


@pytest.mark.parametrize("angles", [(0, 0, 0), (0, -15, 0), (0, 0, 55), (10, -8, -20)])
def test_a_point_of_the_road_is_where_carlas_own_transform_puts_it(angles):
    roll, pitch, yaw = angles
    pose = carla.Transform(carla.Location(1.3, 0.2, 2), carla.Rotation(roll=roll, pitch=pitch, yaw=yaw))
    ahead, right, up, _ = np.array(pose.get_inverse_matrix()) @ (12, 3, 0, 1)
    focal = 400  # pixels, for a width of 800 and 90 degrees
    u, v, depth = ground_to_picture(CameraPose(1.3, 0.2, 2, *angles, 90, 800, 300)) @ (12, 3, 1)
    expected = 400 + focal * right / ahead, 150 - focal * up / ahead
    assert (800 * u / depth, 300 * v / depth) == pytest.approx(expected, abs=0.01)
