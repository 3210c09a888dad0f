"""The lanes that are kept for the views from above, checked against the client's own map."""

import carla
import pytest
from matplotlib.path import Path as Outline

from loopd.worker.roads import lanes_near
from tests.support import ROOT, real_data


def driving_outlines(lanes):
    return [Outline(lane["left"] + lane["right"][::-1]) for lane in lanes if lane["kind"] in ("driving", "junction")]


def place(waypoint):
    return waypoint.transform.location.x, waypoint.transform.location.y, waypoint.transform.location.z


def check_town(file):
    town = carla.Map(file.stem, file.read_text())
    centres = [place(waypoint) for waypoint in town.generate_waypoints(3)]
    outlines = driving_outlines(lanes_near(town, centres))
    flat = [centre[:2] for centre in centres]
    covered = sum(outline.contains_points(flat, radius=radius) for outline in outlines for radius in (-0.2, 0.2))
    assert (covered > 0).mean() > 0.995
    corners = [corner for outline in outlines for corner in outline.vertices]
    for x, y in corners[:: len(corners) // 300 + 1]:
        nearest = town.get_waypoint(carla.Location(x, y, 0), lane_type=carla.LaneType.Any)
        assert nearest.transform.location.distance_2d(carla.Location(x, y, 0)) < 4
    return town, centres, outlines


def test_every_lane_near_the_route_is_kept_and_far_ones_are_not():
    town, centres, everywhere = check_town(ROOT / "routes" / "Practice.xodr")
    assert 0 < len(driving_outlines(lanes_near(town, [min(centres)]))) < len(everywhere) / 3


@pytest.mark.long
@pytest.mark.parametrize("name", ["Town01", "Town02", "Town07", "Town10HD_Opt"])
def test_published_towns(name):
    check_town(real_data() / "maps" / f"{name}.xodr")
