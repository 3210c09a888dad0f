import json
import random
from itertools import combinations

import jsonschema
import pytest

from loopd.errors import InputError
from loopd.journal.values import PlannedRoute
from loopd.results.compare import compare
from loopd.results.compare.study import Gaps, compare_sides, gap_differences
from loopd.results.report import build_report
from loopd.results.sources import load_sides
from loopd.results.sources.result_set import Key
from loopd.views.tables import as_markdown
from loopd.views.tables.comparison import comparison_tables
from loopd.views.tables.latex import as_latex
from tests.support import ROOT, loopd
from tests.support.conditions import config_of, labelled
from tests.support.results import RunLog, note, record

ROUTES = [str(number) for number in range(12)]


def written(log, losses, *, notes=(), leave_out=(), routes=ROUTES, config=None):
    """An agent with a loss of n loses n to 2 × n points, depending on the route."""
    run = RunLog(log, list(losses), routes, config=config).start()
    for agent, loss in losses.items():
        for place, route in enumerate(getattr(route, "id", route) for route in routes):
            if (agent, route) not in leave_out:
                run.attempt(route, record(route, 100 - loss * (1 + place % 3 / 2)), agent=agent, during=notes)
    return run


def compared(folder):
    return compare_sides(*load_sides(["ue4", "ue5"], folder))


def printed(study, form=as_markdown):
    return "\n".join(map(form, comparison_tables(study)))


def test_agents_are_paired_by_name_and_each_has_the_figures_of_its_own_comparison(tmp_path):
    written(tmp_path / "ue4.log", {"net": 0, "lidar": 2, "old": 0})
    written(tmp_path / "ue5.log", {"new": 0, "lidar": 4, "net": 20})
    study, (a, b) = compared(tmp_path), load_sides(["ue4", "ue5"], tmp_path)
    for agent in ("net", "lidar"):
        assert study.agents[agent].model_dump() == compare(a[agent], b[agent]).model_dump(exclude={"ledger"})
    [gaps] = study.gaps
    assert (gaps.first, gaps.second, gaps.routes, gaps.difference) == ("net", "lidar", 12, 27)
    assert study.verdict == "the gaps differ between net and lidar"
    assert (study.left_out, study.whole) == ({"old": "only A (ue4) has it", "new": "only B (ue5) has it"}, False)

    done = loopd("compare", "ue4", "ue5", "--logs", tmp_path, "--json")
    jsonschema.validate(json.loads(done.stdout), json.loads((ROOT / "docs" / "schema.json").read_text()))
    assert (done.returncode, json.loads(done.stdout)["gaps_differ"]) == (1, True)
    assert (printed(study).count("### Ledger"), "Left out: old, as only A (ue4) has it." in printed(study)) == (1, True)


def test_equal_gaps_do_not_differ_however_large_they_are(tmp_path):
    written(tmp_path / "ue4.log", {"net": 0, "lidar": 10})
    written(tmp_path / "ue5.log", {"net": 20, "lidar": 30})
    study = compared(tmp_path)
    assert [figures.winner for figures in study.agents.values()] == ["a", "a"]
    assert (study.whole, study.gaps_differ, study.gaps[0].difference) == (True, False, 0)


def test_a_run_under_way_has_no_verdict_and_no_score(tmp_path):
    written(tmp_path / "ue4.log", {"net": 0, "lidar": 0})
    written(tmp_path / "ue5.log", {"net": 20, "lidar": 1}, leave_out=[("net", "0")])
    study = compared(tmp_path)
    assert study.gaps[0].interval.low > 0
    assert (study.gaps_differ, study.verdict.startswith("no verdict on the gaps yet")) == (False, True)
    agents, gaps, _ = comparison_tables(study)
    assert (agents.rows[0]["Pairs"], "All tasks, B" in agents.headers) == ("11 of 12", False)
    assert "in B, partial: 11 of 12 tasks have a result, so there is no score yet" in agents.remarks["net"]
    assert gaps.rows[0]["Clear"] is False


def test_gaps_do_not_differ_by_leaving_routes_out(tmp_path):
    written(tmp_path / "ue4.log", {"net": 0, "lidar": 0})
    written(tmp_path / "ue5.log", {"net": 5, "lidar": 0}, leave_out=[("lidar", "0"), ("lidar", "1")]).finish()
    study = compared(tmp_path)
    assert (study.gaps[0].routes, study.gaps[0].interval.low > 0, study.gaps_differ) == (10, True, False)
    assert "not if the unpaired ones count too" in study.verdict


def test_routes_that_are_one_drive_count_once(tmp_path):
    routes = [
        PlannedRoute(id=route, town="Town01", length=100, scenarios=["Accident"], path=str(int(route) % 3))
        for route in ROUTES
    ]
    for name, loss in (("ue4", 0), ("ue5", 20)):
        written(
            tmp_path / f"{name}.log", {"net": loss, "lidar": 0}, routes=routes, config={"runner": {"kind": "native"}}
        )
    [gaps] = compared(tmp_path).gaps
    assert (gaps.routes, gaps.routes_that_differ, gaps.interval, gaps.differs) == (12, 3, None, False)


def test_one_ledger_says_for_which_agents_an_item_differs(tmp_path):
    labels = labelled({"clean": {}, "linear": {"steering": "linear"}})
    for name, power in (("ue4", 1), ("ue5", 2)):
        notes = [note("simulator", version=name, steering=power)]
        written(tmp_path / f"{name}.log", dict.fromkeys(labels, power), notes=notes, config=config_of(labels))
    ledger = compared(tmp_path).ledger
    assert [(one.item, one.a, one.b, one.agents) for one in ledger if one.state == "not aligned"] == [
        ("Simulator version", ["ue4"], ["ue5"], ["net@clean", "net@linear"]),
        ("Steering", ["linear"], ["squared"], ["net@clean"]),
    ]
    aligned = {one.item: (one.b, one.agents) for one in ledger if one.state == "aligned"}
    assert (aligned["Steering"], aligned["Condition"][1]) == ((["linear"], ["net@linear"]), list(labels))
    report = build_report(list(load_sides(["ue5"], tmp_path)[0].values()))
    assert report.conditions["net@linear"].loss.also_differs == []


def test_names_stay_text(tmp_path):
    for name in ("ue4", "ue5"):
        written(tmp_path / f"{name}.log", {r"\input{x}": 0, "<b>|": 0}, routes=["1"])
    study = compared(tmp_path)
    assert (r"\input" in printed(study, as_latex), r"| \<b\>\| |" in printed(study)) == (False, True)


@pytest.mark.parametrize(
    ("agents", "routes", "sides", "message"),
    [
        ("xy", "1", ["ue4", "ue5"], "ue4 has a, b, and ue5 has x, y. Name one of each, as ue4:a ue5:x."),
        ("ab", "2", ["ue4", "ue5"], "ue4:a and ue5:a have no finished route in common. Compare drives of the same"),
        ("xy", "1", ["ue4:a", "ue5"], "ue5 has the agents x, y. Name one, as ue5:x."),
        ("ab", "1", ["ue4:a", "ue4"], "ue4 has the agents a, b. Name one"),
    ],
)
def test_sides_that_cannot_be_paired_are_refused(tmp_path, agents, routes, sides, message):
    written(tmp_path / "ue4.log", dict.fromkeys("ab", 0), routes="1")
    written(tmp_path / "ue5.log", dict.fromkeys(agents, 0), routes=routes)
    with pytest.raises(InputError, match=message):
        compare_sides(*load_sides(sides, tmp_path))


def test_one_named_agent_is_compared_with_its_namesake(tmp_path):
    for name in ("ue4", "ue5"):
        written(tmp_path / f"{name}.log", dict.fromkeys("ab", 0), routes="1")
    assert compare_sides(*load_sides(["ue4", "ue5:b"], tmp_path)).a.name == "ue4:b"


@pytest.mark.parametrize(("name", "words"), [("ue4.toml", "is a config"), ("study.zip", "is a zip")])
def test_a_file_of_another_kind_is_named_as_that(tmp_path, name, words):
    (tmp_path / name).write_bytes(b"\xb2")
    with pytest.raises(InputError, match=words):
        load_sides([str(tmp_path / name)], tmp_path)


def coverage(agents, routes, studies):
    """The shares of studies in which all intervals hold the truth, and in which gaps that are equal seem to differ.

    Routes differ in difficulty and in how the engine changes them. The last agent alone loses 10% of its score on B.
    """
    rng, covered, false_alarms = random.Random(26), 0, 0
    for _ in range(studies):
        gaps = {str(agent): {} for agent in range(agents)}
        for route in range(routes):
            chances = [chance := rng.uniform(0.2, 0.9), chance + rng.uniform(-0.1, 0.1)]
            for agent, by_task in gaps.items():
                a, b = (100 if rng.random() < chance else rng.uniform(0, 70) for chance in chances)
                by_task[Key(str(route), 0)] = b * (0.9 if agent == str(agents - 1) else 1) - a
        found = gap_differences({agent: Gaps(by_task, {}, None, False) for agent, by_task in gaps.items()})
        assert [(each.first, each.second) for each in found] == list(combinations(gaps, 2))
        truths = [-0.1 * (0.55 * 100 + 0.45 * 35) * (each.second == str(agents - 1)) for each in found]
        both = list(zip(found, truths, strict=True))
        covered += all(not each.interval or each.interval.low <= truth <= each.interval.high for each, truth in both)
        false_alarms += any(each.differs for each, truth in both if not truth)
    return covered / studies, false_alarms / studies


@pytest.mark.parametrize(
    ("agents", "routes", "studies"),
    [
        (2, 40, 1000),
        (4, 20, 1000),
        *(pytest.param(agents, routes, 4000, marks=pytest.mark.long) for agents in (2, 4, 8) for routes in (20, 40)),
    ],
)
def test_the_intervals_of_a_study_hold_together(agents, routes, studies):
    covered, false_alarms = coverage(agents, routes, studies)
    print(f"{agents} agents on {routes} routes: all intervals hold in {covered:.1%}; false alarms {false_alarms:.1%}")
    assert 0.93 <= covered <= 0.99
    assert false_alarms <= 0.05
