import json

import pytest

from loopd.errors import InputError
from loopd.formats.results import read_results
from loopd.journal.values import PlannedRoute
from loopd.results.export import export
from loopd.results.sources import load_sets
from loopd.results.sources.runs import sets_of_run
from tests.support import real_data
from tests.support.results import HIT, RunLog, note, record, write_routes


def exported(log, to):
    return [json.loads(file.path.read_text()) for file in export(sets_of_run(log.path), to)]


@pytest.fixture
def log(tmp_path):
    return RunLog(tmp_path / "run1.log")


def test_only_the_counted_attempt_of_each_route_is_exported_in_the_routes_order(log, tmp_path):
    log.attempt("2", record("2"), outcome="void")
    log.attempt("2", record("2", 100, HIT))
    log.attempt("1", record("1", 50))
    (document,) = exported(log, tmp_path / "out")
    records = document["_checkpoint"]["records"]
    assert [(each["index"], each["scores"]["score_composed"]) for each in records] == [(0, 50), (1, 60)]
    assert [each["loopd"]["attempt"] for each in records] == [3, 2]
    assert (document["entry_status"], document["eligible"]) == ("Finished", False)  # Route 2 was rerun.
    assert (document["labels"][0], document["values"][0]) == ("Avg. driving score", "55.0")


def test_a_whole_run_with_no_stamp_and_no_rerun_is_eligible(log, tmp_path):
    log.attempt("1", record("1"))
    log.attempt("2", record("2"))
    (document,) = exported(log, tmp_path / "out")
    assert (document["entry_status"], document["eligible"]) == ("Finished", True)


def test_a_partial_run_states_no_overall_score(log, tmp_path):
    log.attempt("1", record("1"))
    (document,) = exported(log, tmp_path / "out")
    assert document["_checkpoint"]["progress"] == [1, 2]
    assert (document["entry_status"], document["eligible"], document["values"]) == ("Started", False, [])


def test_a_stamp_travels_with_its_record_and_ends_eligibility(log, tmp_path):
    log.attempt("1", record("1"), during=[note("override", "thin traffic", "stamp")])
    log.attempt("2", record("2"))
    (document,) = exported(log, tmp_path / "out")
    assert [each["loopd"]["stamps"] for each in document["_checkpoint"]["records"]] == [["thin traffic"], []]
    assert not document["eligible"]


def test_each_agent_and_seed_has_one_folder_whatever_its_name(tmp_path):
    log = RunLog(tmp_path / "run1.log", agents=("../up", ".."), routes=("1",), seeds=(0, 7))
    log.attempt("1", record("1").model_copy(update={"save_name": "../../../away"}))
    metrics = tmp_path / "run1/1/agent/deep/metric_info.json"
    metrics.parent.mkdir(parents=True)
    metrics.write_text("{}")
    files = export(sets_of_run(log.path), tmp_path / "out")
    assert len({file.path for file in files}) == 4
    assert all(file.path.resolve().parents[2] == tmp_path / "out" for file in files)
    (only,) = read_results(files[0].path).records
    assert (files[0].path.parent / only.save_name / "metric_info.json").resolve().parents[1] == files[0].path.parent
    assert (files[0].path.parent / only.save_name / "metric_info.json").read_text() == "{}"


def test_ids_that_differ_only_in_zeros_each_get_a_file(tmp_path):
    log = RunLog(tmp_path / "run1.log", routes=(ids := ("1", "01", "0001", "2")))
    for route in ids:
        log.attempt(route, record(route))
    exported(log, tmp_path / "out")
    files = {path.name: read_results(path).records[0].route for path in tmp_path.glob("out/a/seed0/res/*")}
    assert files == {"1_res.json": "1", "01_res.json": "01", "0001_res.json": "0001", "0002_res.json": "2"}


def test_an_exports_records_count_whatever_length_the_evaluator_measured(tmp_path):
    log = RunLog(tmp_path / "run1.log", routes=[PlannedRoute(id="1", town="Town01", length=500)])
    log.attempt("1", record("1"))
    exported(log, out := tmp_path / "out")
    assert len(load_sets([str(out)], tmp_path)[0].counted) == 1
    assert not load_sets([str(out)], tmp_path, write_routes(tmp_path / "other.xml", {"1": "A"}))[0].counted


def test_nothing_is_replaced(log, tmp_path):
    exported(log, tmp_path / "out")
    with pytest.raises(InputError, match="is already there"):
        exported(log, tmp_path / "out")


def test_a_folder_that_cannot_be_made_is_named(log):
    with pytest.raises(InputError, match="cannot export"):
        exported(log, log.path)


@pytest.mark.parametrize(
    ("name", "rules", "figures"),
    # The second is from a fork whose rates are a hundredth of the Leaderboard's, so only its scores are compared.
    [("lb2_one_route.json", "leaderboard-2.0", 15), ("lb1_autopilot_longest6.json", "leaderboard-1.0", 3)],
)
def test_the_overall_figures_are_those_that_the_evaluator_published(tmp_path, name, rules, figures):
    path = real_data() / "results" / name
    records, published = read_results(path).records, json.loads(path.read_text())
    log = RunLog(tmp_path / "run1.log", routes=[str(number) for number in range(len(records))], rules=rules)
    for number, each in enumerate(records):
        log.attempt(str(number), each)
    (document,) = exported(log, tmp_path / "out")
    assert document["labels"] == published["labels"]
    ours, theirs = ([float(value) for value in each["values"][:figures]] for each in (document, published))
    assert ours == pytest.approx(theirs, abs=1e-3)
