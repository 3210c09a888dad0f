"""Reruns and their floor stand beside the official figure, wherever it is shown."""

import json
import shutil

import pytest

from loopd.journal import events as ev
from loopd.results.export import export
from loopd.results.report import build_report
from loopd.results.sources import load_each
from loopd.results.sources.runs import sets_of_run
from loopd.views.tables import as_csv, as_markdown
from loopd.views.tables.latex import as_latex
from loopd.views.tables.report import report_tables
from tests.support import ROOT, loopd
from tests.support.results import HIT, RunLog, note, record, write_checkpoint


@pytest.fixture
def rerolled(tmp_path):
    run = RunLog(tmp_path / "r.log")
    run.add(ev.AttemptVoided, attempt=run.attempt("1", record(1, 70, HIT)), by="user", reason="unlucky")
    run.attempt("1", record(1))
    run.attempt("2", record(2, 80))
    return sets_of_run(run.path)


@pytest.mark.parametrize("form", [as_csv, as_latex, as_markdown])
def test_the_scores_table(rerolled, form):
    table = report_tables(build_report(rerolled))["scores"]
    assert [table.rows[0][name] for name in ("Driving score", "Reruns", "Score floor")] == [90, 1, 61]
    assert "Score floor" in form(table) and "61" in form(table)


def test_the_export_and_a_report_of_it(rerolled, tmp_path):
    (file,) = export(rerolled, tmp_path / "export")
    document = json.loads(file.path.read_text())
    assert (document["loopd"], document["eligible"]) == ({"reruns": 1, "driving_score_floor": 61}, False)
    read = load_each([str(file.path)], tmp_path, None)[0]
    assert (read.standing.driving_score, read.standing.reruns, read.standing.driving_score_floor) == (90, 1, 61)


def test_an_evaluators_own_file_cannot_tell(tmp_path):
    read = load_each([str(write_checkpoint(tmp_path / "results.json", [record(1)]))], tmp_path)[0]
    assert (read.standing.reruns, read.standing.driving_score_floor) == (None, None)


def test_a_run_that_the_release_stored(tmp_path):
    shutil.copytree(ROOT / "tests" / "stored", tmp_path / "logs")
    agent = json.loads(loopd("report", "v1", "--json", cwd=tmp_path).stdout)["agents"]["follower"]
    assert (agent["reruns"], agent["driving_score_floor"]) == (2, 100)


def test_the_score_is_given_with_and_without_the_routes_whose_scenarios_were_skipped(tmp_path):
    run = RunLog(tmp_path / "r.log")
    run.attempt("1", record(1), during=[note("skipped", "counted without its scenario X_1", "stamp")])
    run.attempt("2", record(2, 80))
    agent = build_report(sets_of_run(run.path)).agents["a"]
    assert (agent.driving_score, agent.driving_score_without_skipped) == (90, 80)
    assert any(remark.startswith("driving score 80.00 without") for remark in agent.remarks)
