"""The dense plan, made with the real client's map and no simulator."""

from itertools import groupby

import carla
import pytest

from loopd.worker.model.plan import RoadOption
from loopd.worker.native.ending import RouteEnded
from loopd.worker.native.planner import plan_route
from tests.worker.native.layout import STREET, opendrive


@pytest.fixture(scope="module")
def plan():
    town = carla.Map("Practice", opendrive())
    return lambda *keypoints: plan_route(town, [(x, y, 0) for x, y in keypoints])


@pytest.mark.parametrize(
    ("start", "end", "manoeuvre"),
    [
        ((-1.75, -40), (30, 1.75), RoadOption.LEFT),
        ((-1.75, -40), (-30, -1.75), RoadOption.RIGHT),
        ((-1.75, -40), (-1.75, 30), RoadOption.STRAIGHT),
        ((84.75, -62), (88.25, -30), RoadOption.CHANGELANELEFT),
        ((88.25, -62), (84.75, -30), RoadOption.CHANGELANERIGHT),
    ],
)
def test_a_manoeuvre_has_its_road_option(plan, start, end, manoeuvre):
    points = plan(start, end).points
    options = [option for option, _ in groupby(point.option for point in points)]
    assert options[-2:] == [manoeuvre, RoadOption.LANEFOLLOW]
    assert set(options[:-2]) <= {RoadOption.LANEFOLLOW}
    assert points[0][:2] == pytest.approx(start, abs=0.6)
    assert points[-1][:2] == pytest.approx(end, abs=2)


def test_the_start_is_raised_and_that_counts_towards_the_length(plan):
    street = plan(*STREET)
    assert [point.z for point in street.points[:2]] == [0.5, 0]
    assert street.length == pytest.approx(len(street.points) - 1 + 0.118, abs=0.001)


def test_keypoints_snap_to_the_nearest_lane_however_far(plan):
    assert plan((5000, 40), (95.25, 20)).points[0][:2] == pytest.approx((95.25, 40), abs=0.6)


@pytest.mark.parametrize("end", [(40, 2.5), (30, 1.75)])
def test_a_route_of_no_length_is_refused(plan, end):
    with pytest.raises(RouteEnded, match="ends at or just behind its start"):
        plan((40, 1.75), end)
