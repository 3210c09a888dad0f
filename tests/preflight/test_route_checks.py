"""The slips of a hand-written route file."""

import pytest

from loopd.formats.routes import read_routes
from loopd.preflight.route_checks import problems
from tests.support import ROOT, loopd, real_data
from tests.support.runs import write_config

POINTS = "".join(f'<position x="{x}" y="1.75" z="0"/>' for x in range(20, 52, 2))
ROUTE = f"""<route id="ID" town="Practice">
    <waypoints>{POINTS}</waypoints>
    <scenarios><scenario name="A_1" type="A"><trigger_point x="25" y="2" z="0" yaw="0"/></scenario></scenarios>
    <weathers><weather route_percentage="0" cloudiness="12"/></weathers>
</route>"""


def write(folder, *changes):
    """A sound route, and then one for each change."""
    routes = [ROUTE, *(ROUTE.replace(old, new) for old, new in changes)]
    text = "".join(route.replace("ID", str(number)) for number, route in enumerate(routes, 1))
    (folder / "routes.xml").write_text(f"<routes>{text}</routes>")
    return folder / "routes.xml"


@pytest.mark.parametrize(
    ("old", "new", "is_warning", "words"),
    [
        ("<weather ", "<weathxer ", False, "route '2' has <weathxer>, which is not read. Did you mean <weather>?"),
        ("weathers>", "Weathers>", False, "Did you mean <weathers>?"),
        ("scenarios>", "senarios>", False, "Did you mean <scenarios>?"),
        ('<position x="30"', '<positon x="30"', False, "Did you mean <position>?"),
        ('<position x="30"', '<point x="30"', True, "has <point> in <waypoints>, where only <position> is read"),
        ("cloudiness", "cloudyness", False, "Did you mean the weather attribute cloudiness?"),
        ("cloudiness", "rain", True, "has the weather attribute rain, which CARLA lacks"),
        ("</waypoints>", '</waypoints><position x="60" y="2" z="0"/>', False, "has a <position> outside <waypoints>"),
        ("</waypoints>", "</waypoints><waypoints_old/>", True, "has <waypoints_old>, which is not read"),
        ("</weathers>", "</weathers><weathers/>", True, "has several <weathers>"),
        ('percentage="0"', 'percentage="150"', True, "has a weather at 150%"),
        ('x="36" y="1.75"', 'x="36" y="-60"', True, "about 2 m apart, but keypoint 9 of 16 is 62 m from keypoint 8"),
        ('x="36" y="1.75" z="0"', 'x="36" y="1.75" z="90"', True, "keypoint 9 of 16"),
        ('x="20"', 'x="-200"', True, "keypoint 1 of 16 is 222 m from keypoint 2"),
        ('x="50"', 'x="500"', True, "keypoint 16 of 16"),
        (POINTS, '<position x="1" y="1" z="0"/>' * 2, True, "ends where it begins"),
        ('x="25" y="2"', 'x="25" y="200"', True, "passes 198 m from the trigger point of 'A_1'"),
    ],
)
def test_a_slip_in_a_later_route_is_named(tmp_path, old, new, is_warning, words):
    routes = read_routes(write(tmp_path, (old, new)))
    (problem,) = problems(routes)
    assert problem.warning == is_warning
    assert words in problem.text and "route '2'" in problem.text
    assert problems(routes, begun=["1", "2"])[0].warning


def test_a_misspelt_route_is_not_silently_left_out(tmp_path):
    file = write(tmp_path)
    file.write_text(file.read_text().replace("</routes>", '<rout id="2"/></routes>'))
    (problem,) = problems(read_routes(file))
    assert "Did you mean <route>?" in problem.text


def test_a_forks_own_tags_and_a_weathers_label_pass(tmp_path):
    assert not problems(read_routes(write(tmp_path, ("<weathers>", "<obstacles/><weathers>"), ("cloudiness", "id"))))


def test_start_refuses_a_slip_once_and_names_each_route_that_has_it(tmp_path):
    file = write(tmp_path, *[("<weather ", "<wether ")] * 3)
    done = loopd("start", write_config(tmp_path, routes={"file": file, "only": None}), cwd=tmp_path)
    said = " ".join((done.stdout + done.stderr).split())
    assert (done.returncode, said.count("<wether>")) == (2, 1)
    assert "Check also: 3, 4." in said


def test_loopds_own_routes_pass():
    assert [problems(read_routes(file)) for file in (ROOT / "routes").glob("*.xml")] == [[], []]


def test_published_routes_pass():
    files = [file for file in (real_data() / "routes").glob("*.xml") if "weather" not in file.name]
    assert files
    assert [problem for file in files for problem in problems(read_routes(file))] == []
