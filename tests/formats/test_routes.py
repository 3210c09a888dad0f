import pytest

from loopd.config.plan import load_plan
from loopd.errors import InputError
from loopd.formats import routes as formats
from loopd.formats.routes import read_routes, routes_xml
from tests.support import real_data
from tests.support.runs import write_config

POINTS = '<waypoints><position x="0" y="0" z="0"/><position x="3" y="4" z="0"/></waypoints>'
TWO_DIALECTS = f"""<?xml version="1.0"?>
<routes>
  <route id="17" town="Town01">{POINTS}
    <weathers>
      <weather route_percentage="100" cloudiness="5" haze="thick"/>
      <weather route_percentage="0" wetness="20"/>
    </weathers>
    <scenarios><scenario name="Cut_1" type="Cut"><distance value="9"/></scenario></scenarios>
  </route>
  <route id="2" town="Town02"><waypoint x="0" y="0" z="0"/><waypoint x="1" y="0" z="0"/></route>
</routes>
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "routes.xml"
    path.write_text(TWO_DIALECTS)
    return path


def test_each_dialect_has_its_own_weather_defaults(path):
    new, old = read_routes(path)
    assert (new.id, new.town, new.dialect, new.length, new.scenarios[0].type) == ("17", "Town01", "2.x", 5, "Cut")
    assert [(weather.percentage, weather.fields, weather.ignored) for weather in new.weathers] == [
        (0, {"sun_altitude_angle": 70, "cloudiness": 50, "wetness": 20}, []),
        (100, {"sun_altitude_angle": 70, "cloudiness": 5}, ["haze"]),
    ]
    assert (old.dialect, old.weathers[0].fields) == ("1.0", {"sun_altitude_angle": 70, "cloudiness": 30})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_way_a_file_was_saved_changes_nothing(path, encoding):
    clean = read_routes(path)
    typed = TWO_DIALECTS.replace('"17"', '" 17 "').replace("<routes>", "<routes><!-- mine -->").replace("\n", "\r\n")
    path.write_bytes(typed.encode(encoding))
    assert read_routes(path) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TWO_DIALECTS, "\n", "is empty"),
        ("</routes>", "", "not valid XML: no element found: line 12"),
        ('version="1.0"', 'version="1.0" encoding="klingon"', "not valid XML"),
        ("<routes>", '<!DOCTYPE r [<!ENTITY a "b">]><routes>', "Remove its DOCTYPE"),
        (' town="Town02"', "", "route '2' has no town"),
        ('id="2"', "", "route number 2 has no id"),
        ('id="2"', 'id="17"', "route number 2 repeats the id '17'"),
        ('x="3"', 'x="inf"', "route '17', keypoint 2: x='inf' is not a finite number"),
        ('wetness="20"', 'wetness="2,5"', "route '17', weather 2: wetness='2,5' is not a finite number"),
        ('<waypoint x="1" y="0" z="0"/>', "", "route '2' has fewer than two keypoints"),
        ("waypoints>", "waypionts>", "It has <waypionts>, which is not read. Did you mean <waypoints>"),
        ('<distance value="9"/>', "<a>" * 40 + "</a>" * 40, "nested 32 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_the_place(path, old, new, message):
    path.write_text(TWO_DIALECTS.replace(old, new))
    with pytest.raises(InputError, match=f"routes.xml: .*{message}"):
        read_routes(path)


def test_keypoints_are_found_at_any_depth(path):
    plain = [route.keypoints for route in read_routes(path)]
    nested = TWO_DIALECTS.replace('Town02">', 'Town02"><weather>').replace("/></route>", "/></weather></route>")
    path.write_text(nested.replace("<waypoints>", "<waypoints><leg>").replace("</waypoints>", "</leg></waypoints>"))
    assert [route.keypoints for route in read_routes(path)] == plain


@pytest.mark.parametrize("keys", [{"skip": ["2"]}, {"towns": ["Town01"]}, {"scenarios": ["Cut"]}])
@pytest.mark.parametrize("lost", ['<waypoint x="1" y="0" z="0"/>', ' town="Town02"'])
def test_only_a_route_that_will_be_driven_must_be_sound(path, tmp_path, keys, lost):
    path.write_text(TWO_DIALECTS.replace(lost, ""))
    whole = {"file": path, "only": None}
    plan = load_plan(write_config(tmp_path, routes=whole | keys))
    assert (list(plan.routes), plan.set_size) == (["17"], 2)
    with pytest.raises(InputError, match=r"route '2' has .* routes\.skip: 2\."):
        load_plan(write_config(tmp_path, routes=whole))


def test_too_many_routes_are_refused(path):
    path.write_text("<routes>" + "<route/>" * (formats.MAX_ROUTES + 1) + "</routes>")
    with pytest.raises(InputError, match="over the limit of 20000"):
        read_routes(path)


def test_a_single_route_keeps_its_scenario_parameters(path, tmp_path):
    single = tmp_path / "single.xml"
    single.write_bytes(routes_xml(read_routes(path)[:1]))
    assert [route.digest for route in read_routes(single)] == [read_routes(path)[0].digest]
    assert '<distance value="9"' in single.read_text()


def test_every_published_route_file_is_read():
    folder = real_data() / "routes"
    weathers = folder / "bench2drive_weather_ids.xml"
    read = {path.stem: read_routes(path) for path in folder.glob("*.xml") if path != weathers}
    assert {name: (len(routes), routes[0].dialect) for name, routes in read.items()} == {
        "bench2drive220": (220, "2.x"),
        "bench2drive_0.0.4_val": (220, "2.x"),
        "bench2drive_dev10": (10, "2.x"),
        "lb1_devtest": (4, "1.0"),
        "lb1_training": (50, "1.0"),
        "lb1_testing": (26, "1.0"),
        "lb2_devtest": (2, "2.x"),
        "srunner_town10": (1, "2.x"),
        "longest6": (36, "1.0"),
    }
    assert sum(len(route.scenarios) for route in read["lb2_devtest"]) == 119
    with pytest.raises(InputError, match="weather presets, not a route file"):
        read_routes(weathers)
