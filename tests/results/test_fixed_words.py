"""The words that scripts read: the kinds of stamps, and the codes of causes."""

import json
from pathlib import Path

import pytest

from loopd.journal import events as ev
from loopd.journal.upgrade import exported_stamps
from loopd.results.export import export
from loopd.results.report import build_report
from loopd.results.sources import load_sets
from loopd.results.sources.runs import sets_of_run
from tests.support.results import HIT, RunLog, note, record, write_routes
from tests.support.scripted import Script


@pytest.fixture
def run(tmp_path):
    run = RunLog(tmp_path / "run1.log", types=["Accident"])
    run.attempt("1", record(1, 100, HIT), during=[note("gnss", "reworded", "stamp"), note("new", "later", "stamp")])
    run.attempt("2", record(2), during=[note("scenarios", "skipped", "stamp", missing=["Accident_1"])])
    return run


def test_a_notes_topic_gives_its_stamps_kind(run):
    attempts = build_report(load_sets([str(run.path)], Path())).attempts
    assert [row.stamp_kinds for row in attempts] == [["gnss", "other"], ["scenarios"]]


def test_kinds_travel_through_an_export(run, tmp_path):
    (file,) = export(sets_of_run(run.path), tmp_path / "out")
    (results,) = load_sets([str(file.path)], Path())
    kinds = [[stamp.kind for stamp in result.stamps] for result in results.counted.values()]
    assert kinds == [["gnss", "other"], ["scenarios"]]


def test_an_export_without_kinds_still_leaves_a_skipped_scenario_out_of_the_abilities(run, tmp_path):
    (file,) = export(sets_of_run(run.path), tmp_path / "out")
    document = json.loads(file.path.read_text())
    for each in document["_checkpoint"]["records"]:
        del each["loopd"]["stamp_kinds"]
    file.path.write_text(json.dumps(document))
    routes = write_routes(tmp_path / "routes.xml", {"1": "Accident", "2": "Accident"})
    (agent,) = build_report(load_sets([str(file.path)], Path(), routes)).agents.values()
    assert (agent.abilities["Overtaking"].success_rate, agent.abilities["Overtaking"].results) == (0, 1)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("practice", "practice simulator: not a CARLA score"),
        ("scenarios", "scenarios not run"),
        ("accepted", "void attempt accepted by the user (driver suspect): fine; the rules say so"),
        ("fork", "SimLingo's Bench2Drive has no limit of 4000 ticks"),
        ("gnss", "GNSS readings are corrected to agree with the plan"),
        ("warm", "The agent was warm, and check_ticks = 0 leaves its reuse unchecked"),
        ("unchecked", "The reuse check could not be made, and is put off until the next route: lost"),
        ("override", "A blocked car ends its route after 0.5 s; the rules say 60"),
        ("blueprint", "vehicle.audi.tt stood in for vehicle.lorry"),
        ("other", "written by hand"),
    ],
)
def test_the_first_releases_texts_get_their_kinds(kind, text):
    assert exported_stamps([], [text]) == ((kind, text),)


@pytest.mark.parametrize(
    ("cause", "detail", "code"),
    [
        ("blocked", "", "blocked"),
        ("failed", "Agent got blocked", "blocked"),
        ("failed", "TickRuntime", "tick_limit"),
        ("failed", "A fork's own rule", "failed"),
        ("model_not_started", "cannot run python", "not_started"),
        ("of_a_later_version", "", "of_a_later_version"),
    ],
)
def test_a_stored_cause_gets_its_code_and_keeps_it_when_voided(tmp_path, cause, detail, code):
    script = Script(tmp_path / "run1.log").start()
    number = script.begin("1")
    script.add(ev.AttemptEnded, attempt=number, slot=0, outcome="scored", cause=cause, detail=detail)
    script.add(ev.AttemptVoided, attempt=number, by="user", reason="wrong weights")
    (row,) = build_report(load_sets([str(script.log)], Path())).attempts
    assert (row.outcome, row.cause_code) == ("void", code)
