import pytest

from loopd.errors import InputError
from loopd.formats.route_sets import narrow, read_route_set


def route(route_id, end=40, town="Practice", kind="Quiet"):
    points = f'<position x="20" y="1.75" z="0"/><position x="{end}" y="1.75" z="0"/>'
    scenarios = f'<scenarios><scenario name="s" type="{kind}"/></scenarios>'
    return f'<route id="{route_id}" town="{town}"><waypoints>{points}</waypoints>{scenarios}</route>'


def write(path, *routes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<routes>{''.join(routes)}</routes>")
    return path


def ids(places):
    return [route.id for route in read_route_set(places).routes]


def test_a_folder_a_glob_and_a_list_give_the_same_routes(tmp_path):
    folder = tmp_path / "set [v2]"
    files = [write(folder / name, route(n)) for n, name in enumerate(["2.xml", "10.XML", "more/1.xml"])]
    (folder / "._2.xml").write_bytes(b"\0\5")
    (folder / "README").write_text("not XML")
    (folder / "more" / "loop").symlink_to(folder)
    assert ids(folder) == ids(files) == ids(folder / "*") == ids([files[0], folder]) == ["0", "1", "2"]
    assert ids(folder / "m*" / "?.xml") == ["2"]


def test_other_xml_is_skipped_in_a_folder_and_refused_by_name(tmp_path):
    write(tmp_path / "1.xml", route(1))
    (tmp_path / "weather.xml").write_text("<weathers/>")
    assert "Ignored 1 XML file with no route" in read_route_set(tmp_path).notes[0]
    with pytest.raises(InputError, match="weather presets"):
        read_route_set(tmp_path / "weather.xml")
    (tmp_path / "2.xml").write_text("<routes><route")
    with pytest.raises(InputError, match=r"2\.xml: not valid XML"):
        read_route_set(tmp_path)


@pytest.mark.parametrize("place", [".", "*.xml"])
def test_a_place_with_no_route_file_is_refused(tmp_path, place):
    with pytest.raises(InputError, match=r"no \.xml file is here"):
        read_route_set(tmp_path / place)


def test_files_name_the_routes_whose_ids_collide(tmp_path):
    write(tmp_path / "left.xml", route(0, 41))
    write(tmp_path / "pair.xml", route(0, 42), route(5))
    write(tmp_path / "x" / "same.xml", route(0, 43))
    write(tmp_path / "y" / "same.xml", route(0, 44))
    assert ids(tmp_path) == ["left", "pair_0", "5", "x_same", "y_same"]
    assert [route.id_in_file for route in read_route_set(tmp_path).routes] == ["0", "0", "5", "0", "0"]


def test_a_route_is_the_same_route_in_any_file(tmp_path):
    write(tmp_path / "all.xml", route(1), route(2))
    spaced = route(2).replace("><", ">\r\n  <!-- note --><").replace('y="1.75" z="0"', "z='0' y='1.75'")
    write(tmp_path / "split" / "2.xml", spaced)
    found = read_route_set(tmp_path)
    assert [route.id for route in found.routes] == ["1", "2"]
    assert found.notes == ["A route that is in several files is used only once: 2."]


@pytest.fixture
def routes(tmp_path):
    some = route(9), route(3, town="Town02"), route("a-b", kind="Loud"), route(4, town="Town02", kind="Loud"), route(1)
    return read_route_set(write(tmp_path / "routes.xml", *some)).routes


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({}, "9 3 a-b 4 1"),
        ({"only": ["1", "9"]}, "9 1"),
        ({"only": ["3-4"]}, "3 a-b 4"),
        ({"only": ["9, 4 - 1"]}, "9 4 1"),
        ({"only": ["a-b"]}, "a-b"),
        ({"only": ["a-b-1"], "skip": ["4"]}, "a-b 1"),
        ({"skip": ["9-4"]}, "1"),
        ({"towns": ["Town02"]}, "3 4"),
        ({"towns": ["Town02"], "scenarios": ["Loud"]}, "4"),
    ],
)
def test_narrowing_keeps_the_order_of_the_set(routes, filters, kept):
    assert [route.id for route in narrow(routes, **filters)] == kept.split()


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({"only": ["a-c"]}, "no route 'a-c'. Did you mean 'a-b'"),
        ({"only": ["3-77"]}, "no route '77'"),
        ({"only": [""]}, "no route ''"),
        ({"only": ["4-3"]}, "Write 3-4"),
        ({"only": ["3-4", "4"]}, "'4' is selected 2 times"),
        ({"skip": ["77"]}, "routes.skip: there is no route '77'"),
        ({"towns": ["town02"]}, "Did you mean 'Town02'"),
        ({"scenarios": ["Lout"]}, "Did you mean 'Loud'"),
        ({"only": ["9"], "towns": ["Town02"]}, "no route is left after filtering by only, towns"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(routes, filters, words):
    with pytest.raises(InputError, match=words):
        narrow(routes, **filters)
