"""The site's data, and the HTML report, have the figures that the terminal has."""

import json
import re
from base64 import b64decode
from pathlib import Path

import pytest

from loopd.journal import events as ev
from loopd.journal.facts import Depth
from loopd.journal.values import PlannedRoute, Task
from loopd.results.report import build_report
from loopd.results.sources import load_sets
from loopd.views.site import writer
from loopd.views.site.addresses import default_site
from loopd.views.site.overview import overview, pairs_of
from loopd.views.tables import shown
from loopd.views.tables.page import as_html
from loopd.views.tables.report import report_tables
from tests.results.test_current import Standing
from tests.support import loopd
from tests.support.results import RunLog, note, record
from tests.support.scripted import FOREIGN, Script
from tests.support.site import sweep, write


def sets_of(*logs):
    return load_sets(list(map(str, logs)), Path(), depth=Depth.WHOLE)


def paired(a, b):
    return next(pairs_of([a, b]))[2]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("sweep") / "run1.log").log


@pytest.fixture(scope="module")
def data(log):
    return overview(sets_of(log))


@pytest.fixture
def page_data(monkeypatch, tmp_path):
    """Writes a run's site, and reads one of its data files."""
    monkeypatch.setattr(writer, "as_html", lambda *_, **__: "")  # Its plots take most of the time.

    def read(log, name):
        write(log, tmp_path / "site")
        script = (tmp_path / "site" / "data" / "run1" / f"{name}.js").read_text()
        return json.loads(script.partition('", ')[2].removesuffix(");\n"))

    return read


def test_a_skipped_task_is_there_and_costs_its_points(tmp_path):
    run = RunLog(tmp_path / "run1.log", routes="123").start()
    for route in "12":
        run.attempt(route, record(route))
    run.add(ev.TasksSkipped, tasks=[Task("a", "3", 0)], reason="too slow")
    data = overview(sets_of(run.finish().path))
    assert (data["agents"][0]["score"], data["agents"][0]["estimate"]) == (pytest.approx(200 / 3), None)
    assert [(task["score"], task["lost"], task["reason"]) for task in data["tasks"]] == [
        (100, {}, None),
        (100, {}, None),
        (None, {"skipped": 100}, "skipped by the user: too slow"),
    ]
    assert (data["runs"]["run1"]["status"], data["runs"]["run1"]["alerts"]) == ("finished", [])


def test_only_a_finished_agent_has_a_score_and_its_points_add_up(data):
    assert [agent["score"] for agent in data["agents"]] == [70, 95, None, None, None]
    assert [bool(agent["estimate"]) for agent in data["agents"]] == [False, False, True, True, False]
    lost = [[sum(task["lost"].values()) for task in data["tasks"] if task["agent"] == agent] for agent in range(5)]
    assert [sum(points) / 8 for points in lost] == pytest.approx([30, 5, 0, 0, 0])
    assert len(data["tasks"]) == 40


def test_an_attempt_says_why_it_does_not_count_and_is_void_unless_accepted(data):
    rows = {row["id"]: row for row in data["attempts"]}
    assert [number for number, row in rows.items() if "void" in row["kinds"]] == [1, 20]
    assert rows[3]["outcome"] == "accepted"
    assert (rows[1]["whyNot"], rows[2]["whyNot"]) == ("void: voided by the user: wrong weights", None)
    assert (rows[2]["tags"], rows[3]["tags"]) == (["rerun"], ["accepted", "likely driver: the Traffic Manager"])


def test_a_run_whose_daemon_was_killed_is_lost(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    with script.held():
        assert overview(sets_of(script.log))["runs"]["run1"]["status"] == "running"
    run = overview(sets_of(script.log))["runs"]["run1"]
    assert (run["status"], run["alerts"][0][:20]) == ("lost", "Daemon lost in run1:")


def test_uneven_seeds_give_one_pair_and_the_rest_have_a_reason(tmp_path):
    three, one = RunLog(tmp_path / "x.log", routes="1", seeds=(0, 1, 2)), RunLog(tmp_path / "y.log", routes="1")
    for seed in (2, 1, 0):
        three.attempt("1", record("1"), seed=seed)
    one.attempt("1", record("1", 50))
    found = paired(*sets_of(three.path, one.path))
    assert found["pairs"] == [[3, 1]]
    assert [{why: sorted(tasks) for why, tasks in side.items()} for side in found["unpaired"]] == [
        {"the other side has no such drive": [("1", 1), ("1", 2)]},
        {},
    ]


def test_routes_that_only_share_an_id_are_not_paired(tmp_path):
    runs = [RunLog(tmp_path / f"{town}.log", routes=[PlannedRoute(id="1", town=town, length=100)]) for town in "AB"]
    for run in runs:
        run.attempt("1", record("1"))
    found = paired(*sets_of(*(run.path for run in runs)))
    assert (found["pairs"], found["warning"]) == ([], None)
    assert found["refusal"].startswith("A:a and B:a drove different routes")


def test_the_site_has_the_warning_of_compare(tmp_path):
    for name, nearby in (("x", 2), ("y", 9)):
        RunLog(tmp_path / f"{name}.log").attempt("1", record("1"), during=[note("density", mean_nearby=nearby)])
    warning = "Not aligned: Mean vehicles within 50 m."
    assert warning in loopd("compare", "x.log", "y.log", cwd=tmp_path).stdout
    loopd("show", "x.log", "y.log", "--to", "site", cwd=tmp_path)
    assert [warning in file.read_text() for file in tmp_path.glob("site/data/*/pairs-*.js")] == [True, True]


def test_each_agents_file_has_its_own_side_first(log, page_data):
    a, b, *_ = sets = sets_of(log)
    key = overview(sets)["agents"][0]["key"]
    assert page_data(log, "pairs-1")[key] == json.loads(json.dumps(paired(b, a)))


def test_an_agents_address_is_the_same_before_its_first_attempt_and_after(tmp_path):
    runs = [RunLog(tmp_path / f"{name}.log") for name in "xy"]
    runs[0].attempt("1", record("1"))
    assert [agent["key"] for agent in overview(sets_of(*(run.path for run in runs)))["agents"]] == ["x:a", "y:a"]


def test_an_attempt_has_the_facts_so_far_while_it_runs_and_after_a_kill(tmp_path, page_data):
    script = Standing(tmp_path / "run1.log").stand(90).script
    with script.held():
        running = page_data(script.log, 1)
    for drive in (running, page_data(script.log, 1)):
        assert "on 1799 ticks" in drive["driver"]["reason"].replace(",", "")
        assert drive["stall"] == "model: 90 s of game time, 180 s of wall time"
        assert "The car stood for 90 s" in drive["incidents"][0]["message"]


def test_the_likely_driver_is_named_and_the_applied_control_is_given_where_it_differs(log, page_data):
    taken, clean = page_data(log, 3), page_data(log, 2)
    assert [incident["name"] for incident in taken["incidents"]] == ["Likely driver: the Traffic Manager"]
    assert taken["applied"] == {"throttle": [None] * 149 + [0.85] * 51, "steer": [None] * 149 + [-0.4] * 51}
    assert json.dumps(taken).count(FOREIGN.reason) == 1
    assert clean["applied"] == {}
    sent = clean["ticks"]["steer"]
    assert taken["ticks"]["steer"] == sent[:149] + sent[148:-1]  # Beside an applied control is the one that was due.


def test_a_void_is_no_event_of_the_drive(log, page_data):
    assert [incident["kind"] for incident in page_data(log, 1)["incidents"]] == ["collisions_vehicle"]
    assert [(one["kind"], one["message"]) for one in page_data(log, 20)["incidents"]] == [
        ("route_timeout", "timed_out")
    ]


def test_the_plots_have_no_bar_for_an_agent_without_a_score(log):
    sets = sets_of(log)
    page = as_html(build_report(sets))
    plot = b64decode(re.search(r'base64,([^"]*)', page)[1]).decode()
    assert plot.count("opacity: 0.75") == 2 * 2
    assert plot.count(f"estimate {sets[2].estimate.in_short}, not a score") == 2
    assert [f"model_003{epoch}<" in plot for epoch in range(5)] == [True] * 5
    assert page.index("This is not a result yet") < page.index("<table")


@pytest.mark.parametrize(("reason", "said"), [("stopped", "the run was stopped"), ("halted", "the run has halted")])
def test_the_report_says_that_a_run_stopped_and_has_no_figure_for_what_was_not_driven(tmp_path, reason, said):
    run = RunLog(tmp_path / "run1.log", agents="ab", routes="1", seeds=(0, 1, 2)).start()
    for seed in (0, 1):
        run.attempt("1", record("1"), seed=seed)
    report = build_report(sets_of(run.finish(reason).path))
    page, tables = as_html(report), report_tables(report)
    assert f"from 2 tasks. 2 of 3 tasks have a result, and {said}." in page
    assert f"{said}: 2 of 3 tasks" in b64decode(re.search(r'base64,([^"]*)', page)[1]).decode()
    assert f"All: {said}." in tables["scores"].footnotes
    assert [set(line[1:]) for line in tables["infractions"].cells()[1:]] == [{"0 (0.000)"}, {"-"}]
    assert [shown(row["Success"]) for row in tables["routes"].rows] == ["yes", "yes", "-", "-", "-", "-"]


def test_a_report_that_is_saved_elsewhere_has_no_link_and_names_no_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    script = Script(tmp_path / "run1.log").start()
    script.attempt("1", outcome="infra_fault", detail=f"cannot open {tmp_path}/weights.pth")
    script.attempt("1")
    sets = sets_of(script.log)
    page = as_html(build_report(sets), site=default_site(sets))
    assert ("href=" in page, str(tmp_path) in page) == (False, False)
    assert "cannot open ~/weights.pth" in page and "<code>loopd show run1</code>" in page
