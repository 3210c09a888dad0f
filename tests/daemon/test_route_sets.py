"""A set of several files, from the config to the report."""

import json
from types import SimpleNamespace

import pytest

from loopd.config.fingerprint import Part, PartKey, differences, digest
from loopd.config.plan import load_plan
from loopd.errors import InputError
from loopd.journal.upgrade import comparable
from loopd.results.sources import load_sets
from tests.formats.test_route_sets import route, write
from tests.support import loopd
from tests.support.results import record, write_checkpoint
from tests.support.runs import start, write_config


@pytest.mark.long
def test_a_narrowed_folder_is_driven_and_remarked_and_resumes_from_other_files(tmp_path):
    for number, name in enumerate(["left", "right", "spare"]):
        write(tmp_path / "split" / f"{name}.xml", route(0, 40 + number))
    start(tmp_path, runner={"kind": "native"}, routes={"file": "split", "only": [], "skip": ["spare"]})
    (results,) = load_sets(["run1"], tmp_path / "logs")
    assert {key.route: result.record.route for key, result in results.counted.items()} == {n: n for n in results.routes}
    assert list(results.routes) == ["left", "right"]
    assert "narrowed: 2 of the set's 3 routes, so not the whole benchmark" in results.remarks

    (tmp_path / "split").rename(tmp_path / "moved")
    config = write_config(tmp_path, routes={"file": "moved/*t.xml", "only": []})
    assert loopd("start", config, "--run", "run1", cwd=tmp_path).returncode == 0
    write(tmp_path / "moved" / "left.xml", route(0, 40).replace('name="s"', 'name="s" speed="9"'))
    assert "the XML of route left changed" in loopd("start", config, "--run", "run1", cwd=tmp_path).stderr


def test_a_fingerprint_of_the_first_release_is_met_by_its_route_file(tmp_path):
    file = write(tmp_path / "routes.xml", route(1))
    config = write_config(tmp_path, routes={"file": file, "only": []})
    stored = {key: value for key, value in load_plan(config).fingerprint().items() if key.part is not Part.ROUTE_XML}
    stored[PartKey(Part.ROUTE_FILE)] = digest(file.read_bytes())

    def changes():
        plan = load_plan(config)
        header = SimpleNamespace(fingerprint=stored, config={"routes": {"file": tmp_path / "moved.xml"}})
        return differences(*comparable(header, plan, plan.fingerprint()))

    assert changes() == []
    write(file, route(1).replace('name="s"', 'name="s" speed="9"'))
    assert changes() == ["the route file changed"]


def test_results_files_meet_routes_that_share_an_id_by_their_names(tmp_path):
    files = [write(tmp_path / f"{name}.xml", route(0, end)) for name, end in [("left", 41), ("left_wet", 42)]]
    (tmp_path / "out").mkdir()
    write_checkpoint(tmp_path / "out" / "left_res.json", [record("0", 100)])
    write_checkpoint(tmp_path / "out" / "left_wet_res.json", [record("0", 40, failure="Agent got blocked")])
    done = loopd("report", tmp_path / "out", "--routes", files[0], "--routes", files[1], "--json")
    assert json.loads(done.stdout)["agents"]["out"]["driving_score"] == 70
    write_checkpoint(tmp_path / "out" / "other.json", [record("0", 100)])
    with pytest.raises(InputError, match="after its route file"):
        load_sets([str(tmp_path / "out")], tmp_path, files)
