import sys

import pytest

from loopd.cli._maps import with_junctions
from loopd.errors import InputError
from loopd.results.report import build_report
from loopd.results.sources import load_sets
from tests.support import real_data
from tests.support.benchmarks import SETS, known_record
from tests.support.results import record, write_checkpoint, write_routes


@pytest.fixture
def failed(tmp_path):
    """The sets, the folder of maps and the routes, for a route of Town01 that failed halfway."""
    routes = [write_routes(tmp_path / "routes.xml", {"1": "T_Junction"})]
    return load_sets([str(write_checkpoint(tmp_path / "a.json", [record(1, 50)]))], tmp_path, routes), tmp_path, routes


@pytest.mark.parametrize(("completion", "rate"), [(5, 0), (95, 100)])
def test_a_map_decides_whether_a_failed_route_passed_its_junction(tmp_path, completion, rate):
    routes = [real_data() / "routes" / "bench2drive220.xml"]
    file = write_checkpoint(tmp_path / "a.json", [known_record(SETS["Bench2Drive-220"], "28048", completion)])
    sets = with_junctions(load_sets([str(file)], tmp_path, routes), real_data() / "maps", routes)
    assert build_report(sets).agents["a"].abilities["Traffic_Signs"].success_rate == rate


def test_a_town_with_no_map_stays_unmeasured(failed):
    assert with_junctions(*failed)[0].junctions == {}


def test_a_damaged_map_is_named(failed, tmp_path):
    (tmp_path / "Town01.xodr").write_text("<Open")
    with pytest.raises(InputError, match=r"Town01\.xodr: not an OpenDRIVE map"):
        with_junctions(*failed)


def test_without_carla_only_a_map_is_refused(failed, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "carla", None)
    (tmp_path / "Town01.xodr").write_text("")
    assert build_report(failed[0]).agents["a"].counted == 1
    with pytest.raises(InputError, match="needs carla in loopd"):
        with_junctions(*failed)
