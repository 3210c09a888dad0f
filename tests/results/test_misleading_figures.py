"""Figures that once misled: missing files, a loser named the winner, success with a penalty, and empty intervals."""

import json
import random
import statistics
from pathlib import Path

import pytest

from loopd.results.audit import audit
from loopd.results.compare import compare
from loopd.results.intervals import mean_interval
from loopd.results.report import build_report
from loopd.results.sources import load_each, load_sets
from loopd.views.tables.report import report_tables
from tests.support import loopd, real_data
from tests.support.benchmarks import SETS, known_record
from tests.support.results import HIT, RunLog, record, write_checkpoint

SLOW = {"min_speed_infractions": ["Average speed is 40.0% of the surrounding traffic's one"]}
OFF_LANE = {"outside_route_lanes": ["Agent went outside its route lanes for about 5.0 meters (5.0% of the route)"]}


def sets(source):
    return load_sets([str(source)], Path())


def only_agent(source):
    [agent] = build_report(sets(source)).agents.values()
    return agent


def write_per_route(folder, title, routes):
    for route in routes:
        write_checkpoint(folder / f"{route}.json", [known_record(SETS[title], route)])
    return folder


@pytest.mark.parametrize("title", ["Bench2Drive-220", "Longest6", "Longest6 v2", "Town13", "Fail2Drive"])
def test_absent_files_of_a_known_set_count_0(tmp_path, title):
    first, *rest = SETS[title].routes
    agent = only_agent(write_per_route(tmp_path, title, rest))
    assert (agent.route_set, agent.partial, agent.trust.missing) == (title, True, [(first, 0)])
    assert agent.driving_score == pytest.approx(100 * len(rest) / (len(rest) + 1))
    assert [(each.kind, each.route) for each in audit(sets(tmp_path)).findings] == [("missing", first)]


def test_published_files_without_those_of_crashed_jobs_get_bench2drives_own_score(tmp_path):
    for file in (real_data() / "results" / "pdm_lite_per_route").glob("*.json"):
        if json.loads(file.read_text())["_checkpoint"]["records"]:
            (tmp_path / file.name).symlink_to(file)
    audited = audit(sets(tmp_path))
    assert (round(audited.driving_score, 2), round(audited.success_rate, 2)) == (90.49, 85.45)
    assert [finding.kind for finding in audited.findings] == ["missing"] * 12


def test_the_denominator_is_unknown_if_several_sets_fit_or_none(tmp_path):
    several = only_agent(write_per_route(tmp_path / "a", "Bench2Drive Dev10", [*SETS["Bench2Drive Dev10"].routes][:9]))
    assert (several.denominator_known, several.route_set) == (False, None)
    assert "the denominator is unknown" in several.remarks[0]
    assert "fit Bench2Drive-220 and Bench2Drive Dev10" in several.notes[0]
    said = loopd("audit", write_checkpoint(tmp_path / "b.json", [record("mine")]), cwd=tmp_path).stdout
    assert said.splitlines()[-1] == "No finding, but the denominator is unknown: give --routes"


def test_a_side_that_lost_routes_to_crashes_is_not_named_the_winner(tmp_path):
    run = RunLog(tmp_path / "run1.log", agents="ab", routes="012345678")
    for route in range(9):
        run.attempt(str(route), record(route, 80), agent="a")
        run.attempt(str(route), record(route), agent="b", outcome="scored" if route < 6 else "infra_fault")
    run.finish()
    result = compare(load_each(["run1:a"], tmp_path)[0], load_each(["run1:b"], tmp_path)[0])
    assert 0 < result.driving_score.interval.low < 20 < result.driving_score.interval.high
    assert result.winner is None
    assert "B leads on the paired routes, but not by the official scores (A 80.00, B 66.67)" in result.verdict


@pytest.mark.parametrize(("rules", "rate"), [("leaderboard-2.0", 0), ("leaderboard-2.1", 0), ("bench2drive", 100)])
def test_a_crawl_is_a_success_only_where_it_costs_nothing(tmp_path, rules, rate):
    RunLog(tmp_path / "run1.log", routes="1", rules=rules).attempt("1", record(1, 100, SLOW, rules=rules))
    agent = only_agent(tmp_path / "run1.log")
    assert (agent.success_rate, agent.driving_score == 100) == (rate, rate == 100)


def test_fail2drive_forgives_slowness_and_leaving_the_lane(tmp_path):
    known = SETS["Fail2Drive"]
    records = [known_record(known, str(route), 100, each) for route, each in enumerate([SLOW, OFF_LANE, HIT])]
    report = build_report(sets(write_checkpoint(tmp_path / "a.json", records)))
    assert [row.success for row in report.routes[:3]] == [True, True, False]


def test_equal_scores_give_a_wide_interval_or_none(tmp_path):
    assert mean_interval([100] * 10, 0, 100) == pytest.approx((78.43, 100), abs=0.01)
    assert mean_interval([0] * 10, 0, 100) == pytest.approx((0, 21.57), abs=0.01)
    run = RunLog(tmp_path / "run1.log", routes="1234", seeds=(0, 1))
    for route in "1234":
        for seed in (0, 1):
            run.attempt(route, record(route), seed=seed)
    assert set(vars(only_agent(run.path).intervals).values()) == {None}


@pytest.mark.parametrize("name", ["blue_simlingo_run1", "zoo_uniad_base"])
@pytest.mark.parametrize("routes", [10, 36, pytest.param(220, marks=pytest.mark.long)])
def test_intervals_hold_the_mean_of_a_published_run(name, routes):
    scores = [each.score for each in sets(real_data() / "results" / f"{name}.json")[0].counted.values()]
    chance, truth = random.Random(0), statistics.fmean(scores)
    found = [mean_interval(chance.choices(scores, k=routes), 0, 100) for _ in range(2000)]
    held = statistics.fmean(low <= truth <= high for low, high in found)
    print(f"\n{name}, {routes} routes: {held:.1%}")
    assert held >= 0.935


def test_abilities_that_lack_routes_are_given_both_ways(tmp_path):
    run = RunLog(tmp_path / "run1.log", routes="1234", types=["Accident"])
    run.attempt("1", record(1))
    run.attempt("2", record(2, 100, HIT))
    [row] = report_tables(build_report(sets(run.path)))["abilities"].rows
    assert (row["Overtaking %"], row["Overtaking %, planned"]) == ((50, 2), (25, 4))


def test_a_stated_score_that_divides_by_too_few_is_a_finding(tmp_path):
    records = [record(route, 100, HIT) for route in "123"]
    file = write_checkpoint(tmp_path / "a.json", records, planned=2, values=["90.0"])
    [finding] = [each for each in audit(sets(file)).findings if each.kind == "denominator"]
    assert "90.00, divides by 2. It should be 60.00" in finding.detail


def test_files_under_two_rule_sets_are_each_named_with_their_own(tmp_path):
    write_checkpoint(tmp_path / "a.json", [record(1, 100, SLOW)])
    write_checkpoint(tmp_path / "b.json", [record(2, 100, SLOW, rules="leaderboard-2.0")])
    [finding] = audit(sets(tmp_path)).findings
    assert finding.detail == (
        f"{tmp_path}/a.json: the penalty fits bench2drive, while {tmp_path}/b.json fits leaderboard-2.0."
    )


@pytest.mark.parametrize(("stated", "remarked"), [(0.1, True), (10.0, False)])
def test_rates_that_a_file_states_as_a_hundredth_are_explained(tmp_path, stated, remarked):
    file = write_checkpoint(tmp_path / "a.json", [record(1, 100, HIT, rules="leaderboard-1.0")])
    document = json.loads(file.read_text())
    document["_checkpoint"]["global_record"] = {"infractions": {"collisions_vehicle": stated, "red_light": 0.0}}
    file.write_text(json.dumps(document))
    table = report_tables(build_report(sets(file)))["infractions"]
    assert (table.rows[0]["collisions_vehicle"], "states a hundredth" in table.footnotes[0]) == ((1, 10), remarked)
