import json
from pathlib import Path

import pytest

from loopd.journal import events as ev
from loopd.journal.values import Stall
from loopd.results.report import build_report
from loopd.results.sources import load_sets
from loopd.views.tables.report import report_tables
from tests.support import real_data
from tests.support.results import HIT, RunLog, note, record, write_checkpoint, write_routes


def reported(*sources, routes=None, each=False):
    return build_report(load_sets(list(map(str, sources)), Path(), routes, each=each))


def only_agent(*sources, **options):
    [agent] = reported(*sources, **options).agents.values()
    return agent


def stall(kind):
    seen = Stall(kind=kind, first_tick=1, game_seconds=20, wall_seconds=200, x=3, y=4, evidence="", advice="")
    return ev.StallSeen, {"stall": seen}


def test_a_partial_set_divides_by_the_plan_and_says_so_in_every_table_of_figures(tmp_path):
    report = reported(write_checkpoint(tmp_path / "a.json", [record(1), record(2, 100, HIT)], planned=4))
    agent, tables = report.agents["a"], report_tables(report)
    assert (agent.driving_score, agent.success_rate, agent.completion, report.partial) == (40, 25, 50, True)
    assert (agent.over_counted.driving_score, agent.over_counted.success_rate) == (80, 50)
    for name in ("scores", "infractions", "trust", "routes"):
        assert tables[name].footnotes[0].startswith("a: partial: 2 of 4 tasks have a result")


def test_a_torn_shard_makes_the_report_partial_although_its_plan_is_lost(tmp_path):
    write_checkpoint(tmp_path / "0.json", [record(1)])
    (tmp_path / "1.json").write_text('{"_checkpoint": {"glo')
    agent = only_agent(tmp_path)
    assert (agent.partial, agent.remarks[0]) == (True, "1 file could not be read")


def test_intervals_take_a_route_as_one_sample_and_a_seed_as_one_sample(tmp_path):
    run = RunLog(tmp_path / "run1.log", routes="0123456789", seeds=(0, 1))
    for route in range(10):
        for seed in (0, 1):
            run.attempt(str(route), record(route, 20 + 60 * (route % 2) + 2 * seed), seed=seed)
    intervals = only_agent(run.path).intervals
    # Student's t is 2.262 for ten samples, and 12.706 for two.
    assert intervals.driving_score_over_routes == pytest.approx((51 - 22.62, 51 + 22.62), abs=0.01)
    assert intervals.driving_score_over_seeds == pytest.approx((51 - 12.71, 51 + 12.71), abs=0.01)
    assert intervals.success_rate_over_routes == pytest.approx((0, 100 * (1 - 0.025 ** (1 / 10))))


def test_the_account_of_trust_tells_what_was_retried_thrown_out_and_changed(tmp_path):
    run = RunLog(tmp_path / "run1.log", routes="1234")
    run.attempt("1", outcome="infra_fault", driver="unverified")
    run.attempt("1", record(1), during=[stall("traffic"), note("override", "thinner traffic", "stamp")])
    run.add(ev.AttemptAccepted, attempt=run.attempt("2", record(2), outcome="void", driver="suspect"), reason="fine")
    run.attempt("3", record(3), during=[stall("model")])
    run.add(ev.AttemptVoided, attempt=4, by="user", reason="wrong weights")
    report = reported(run.path)
    agent, trust = report.agents["a"], report.agents["a"].trust

    assert trust.drivers == {"verified": 1, "foreign": 0, "suspect": 1, "unverified": 0}
    assert trust.outcomes == {"scored": 1, "agent_fault": 0, "infra_fault": 1, "void": 2, "interrupted": 0}
    assert (trust.retries, trust.accepted, trust.missing) == (1, 1, [("3", 0), ("4", 0)])
    assert trust.stalls == {"traffic": 1, "model": 1, "unclear": 0}
    spent = {part: seconds for part, seconds in trust.wall_seconds.items() if seconds}
    assert spent == {"driving": 1200, "stalled": 200, "waiting for the model": 10, "attempts that did not count": 710}
    assert agent.stamps == {"thinner traffic": 1, "void attempt accepted by the user (driver suspect): fine": 1}
    problems = {row["What"]: row["Detail"] for row in report_tables(report)["problems"].rows}
    assert list(problems) == ["missing", "infra_fault", "void, accepted", "void", "stalls"]
    assert problems["void, accepted"] == "test. Accepted: fine"
    assert problems["void"] == "voided by the user: wrong weights"
    places = [(row["Route"], row["Seed"], row["Attempt"]) for row in report_tables(report)["problems"].rows[:5]]
    assert places == [("3", 0, None), ("4", 0, None), ("1", 0, 1), ("2", 0, 3), ("3", 0, 4)]


def test_agents_of_one_name_are_told_apart_everywhere(tmp_path):
    logs = [tmp_path / "run1.log", tmp_path / "run2.log", tmp_path / "copy" / "run2.log"]
    logs[2].parent.mkdir()
    for log in logs:
        RunLog(log).attempt("1", record(1))
    report = reported(*logs)
    assert list(report.agents) == [row.agent for row in report.attempts] == ["run1:a", f"{logs[1]}:a", f"{logs[2]}:a"]


def test_a_route_whose_scenario_did_not_run_shows_no_ability(tmp_path):
    run = RunLog(tmp_path / "run1.log", types=["Accident"])
    run.attempt("1", record(1, 100, HIT))
    run.attempt("2", record(2), during=[note("scenarios", "not run", "stamp", missing=["Accident_1"])])
    [(group, ability)] = only_agent(run.path).abilities.items()
    assert (group, ability.success_rate, ability.results) == ("Overtaking", 0, 1)


def test_a_damaged_metrics_file_costs_only_its_route(tmp_path):
    step = {"acceleration": [0, 0, 0], "angular_velocity": [0, 0, 0]}
    step |= {"forward_vector": [1, 0, 0], "right_vector": [0, 1, 0]}
    braking = step | {"acceleration": [-9, 0, 0]}
    for name, text in {"1": json.dumps(dict(enumerate([step] * 60 + [braking] * 25))), "2": '{"0": {"acc'}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "metric_info.json").write_text(text)
    write_checkpoint(tmp_path / "a.json", [record(route).model_dump() | {"save_name": route} for route in "12"])
    agent = only_agent(tmp_path, routes=write_routes(tmp_path / "routes.xml", dict.fromkeys("12", "Accident")))
    assert (agent.smoothness.value, agent.smoothness.results) == (75, 1)
    assert agent.notes[-1].startswith(f"Left out of smoothness: {tmp_path}/2/metric_info.json")


@pytest.mark.parametrize(
    ("name", "scale"), [("lb1_transfuser_sample.json", 100), ("lb2_one_route.json", 1), ("blue_longest6/07.json", 1)]
)
def test_infraction_rates_are_those_that_the_evaluator_wrote(name, scale):
    """The published 1.0 files state a hundredth of what the final 1.0 evaluator computes."""
    path = real_data() / "results" / name
    stated = json.loads(path.read_text())["_checkpoint"]["global_record"]["infractions"]
    assert {kind: each.rate / scale for kind, each in only_agent(path).infractions.items()} == pytest.approx(
        stated, abs=1e-3
    )
    assert any(stated.values())
