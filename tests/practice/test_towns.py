"""Towns, their signals, and the routes that ship with loopd."""

from itertools import pairwise
from xml.etree import ElementTree

import carla
import pytest

from loopd.bundled import ROUTES
from loopd.practice.dialects import transverse_mercator
from loopd.practice.town import Towns
from tests.support import real_data
from tests.support.simulator import simulator


def survey(ground, town):
    """What the official red-light and stop criteria make of each signal."""
    world = ground.load(town)
    roads, faults = world.get_map(), []
    lights, signs = (world.get_actors().filter(kind) for kind in ("traffic.traffic_light", "traffic.stop"))
    for light in lights:
        centre = light.get_transform().transform(light.trigger_volume.location)
        for lane in light.get_stop_waypoints():
            reaches_junction = any(ahead.is_junction for step in range(1, 9) for ahead in lane.next(step))
            heading = lane.transform.get_forward_vector().dot(light.get_transform().get_right_vector())
            if (
                lane.is_junction
                or not reaches_junction
                or heading > -0.8
                or centre.distance(lane.transform.location) > 8
            ):
                faults.append(f"light {light.get_opendrive_id()}")
    for sign in signs:
        centre = sign.get_transform().transform(sign.trigger_volume.location)
        if roads.get_waypoint(centre).transform.location.distance_2d(centre) > 0.5:
            faults.append(f"sign {sign.id}")
    for signal in (*lights, *signs):
        if roads.get_waypoint(signal.get_location(), project_to_road=False) is not None:
            faults.append(f"pole {signal.id} stands in a lane")
    is_crowded = any(
        world.try_spawn_actor(ground.library.find("vehicle.audi.tt"), spot) is None for spot in roads.get_spawn_points()
    )
    return {"name": roads.name, "lights": len(lights), "signs": len(signs), "faults": faults, "crowded": is_crowded}


def test_the_built_in_town_has_sound_signals_and_spawn_points(practise):
    expected = {"name": "Carla/Maps/Practice", "lights": 10, "signs": 2, "faults": [], "crowded": False}
    assert practise(survey, "Practice") == expected


def test_real_towns_have_sound_signals_and_spawn_points(in_client):
    counts = {"Town01": (36, 0), "Town02": (24, 0), "Town07": (17, 19), "Town10HD": (17, 3)}
    with simulator(maps=real_data() / "maps") as port:
        for town, (lights, signs) in counts.items():
            expected = {"name": f"Carla/Maps/{town}", "lights": lights, "signs": signs, "faults": [], "crowded": False}
            assert in_client(port, survey, town) == expected


def test_a_maps_folder_serves_both_names_and_explains_a_bad_file(in_client, tmp_path):
    def browse(ground):
        names = [name.rpartition("/")[2] for name in ground.client.get_available_maps()]
        loaded = [ground.load(name).get_map().name for name in ("Mine", "Mine_Opt")]
        return names, loaded, [ground.refusal(lambda name=name: ground.load(name)) for name in ("Broken", "Empty")]

    opendrive = Towns(None).load("Practice").opendrive
    (tmp_path / "Mine_Opt.xodr").write_text(opendrive.replace("><", ">\r\n<"), encoding="utf-8-sig")
    (tmp_path / "Broken.xodr").write_text(opendrive[:5000])
    (tmp_path / "Empty.xodr").write_text("<OpenDRIVE/>")
    with simulator(maps=tmp_path) as port:
        names, loaded, refusals = in_client(port, browse)
    assert names == ["Broken", "Empty", "Mine", "Mine_Opt", "Practice"]
    assert loaded == ["Carla/Maps/Mine", "Carla/Maps/Mine_Opt"]
    assert "Broken.xodr is not an OpenDRIVE map" in refusals[0]
    assert "Empty.xodr has no driving lane" in refusals[1]


def test_the_built_in_town_has_no_dead_end():
    town = Towns(None).load("Practice")
    for waypoint in town.waypoints:
        steps = [ahead.transform.location.distance(waypoint.transform.location) for ahead in waypoint.next(1)]
        assert steps and all(0.5 < step < 1.5 for step in steps)


def test_the_reversed_projection_holds_away_from_the_equator():
    town = Towns(None).load("Practice")
    north = carla.Map("North", town.opendrive.replace("+lat_0=0 +lon_0=0", "+lat_0=49 +lon_0=8"))
    expected = north.transform_to_geolocation(carla.Location(300, -200))
    assert transverse_mercator(49, 8, 300, -200) == pytest.approx((expected.latitude, expected.longitude), abs=1e-9)


@pytest.mark.parametrize(("file", "shortest", "longest"), [("demo.xml", 100, 200), ("short.xml", 25, 40)])
def test_bundled_routes_lie_on_lanes(file, shortest, longest):
    roads = Towns(None).load("Practice").map
    routes = list(ElementTree.parse(ROUTES / file).iter("route"))
    assert len(routes) >= 4
    for route in routes:
        points = [carla.Location(float(point.get("x")), float(point.get("y"))) for point in route.iter("position")]
        assert all(roads.get_waypoint(point).transform.location.distance(point) < 0.1 for point in points)
        assert shortest <= sum(here.distance(there) for here, there in pairwise(points)) <= longest


def test_no_id_that_a_client_has_seen_is_given_to_another_actor(in_client, tmp_path):
    def leave_a_car(ground):
        ground.load("Other")
        return ground.car().id

    def look_and_load(ground):
        """As an evaluator's Traffic Manager does."""
        ground.client.get_world().tick()
        seen = {actor.id: actor.type_id for actor in ground.client.get_world().get_actors()}
        world = ground.load()
        walker = ground.spawn("walker.*", 20, 1.75, 1)
        ground.tick()
        is_new = walker.id not in seen and world.get_actor(walker.id).type_id == walker.type_id
        return is_new, sorted(seen.keys() & {actor.id for actor in world.get_actors()})

    (tmp_path / "Other.xodr").write_text(Towns(None).load("Practice").opendrive)
    with simulator(maps=tmp_path) as port:
        first = in_client(port, leave_a_car)
        assert in_client(port, look_and_load) == [True, []]
        assert in_client(port, leave_a_car) > first
