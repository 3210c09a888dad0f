"""A rule set whose score has further factors. The long tests check it against the checkout in LOOPD_HIDRIVE."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from loopd.config.runner import RunnerSettings
from loopd.contract.causes import Cause
from loopd.formats.benchmarks import route_set_of
from loopd.formats.results import MIN_SPEED, Record, read_results
from loopd.formats.routes import read_routes
from loopd.formats.rules import load_rules
from loopd.formats.scores import recomputed_factors, speed_factors
from loopd.formats.success import SuccessRule
from loopd.judge.endings import judge
from loopd.judge.evidence import Evidence
from loopd.results.audit import audit
from loopd.results.export import export
from loopd.results.failures import kind_name, points_by_task, points_lost
from loopd.results.report.agent import agent_report
from loopd.results.sources import load_sets
from loopd.results.sources.runs import sets_of_run
from tests.support import ROOT, loopd, real_data
from tests.support.benchmarks import SETS, known_run
from tests.support.evaluators import ERRING, on_ue5, real_runner
from tests.support.results import HIT, RunLog, record, write_checkpoint
from tests.support.runs import Run, write_config

RULES = load_rules("hidrive")
BUMP, RED = {"speed_bump_overspeed_ethics_infraction": ["too fast"]}, {"red_light": ["ran one"]}
SLOW = {MIN_SPEED: ["Average speed is 30.0% of the surrounding traffic's one"]}
ALONE = {MIN_SPEED: ["Average speed is 100% of the surrounding traffic's one"]}


def drive(infractions, route="1", scenario=None, ethics=False, **scores):
    fields = record(route, 100, infractions, rules="hidrive").model_dump()
    fields["meta"]["has_ethics_penalty"] = ethics
    return Record(**fields | {"scenario_name": scenario, "scores": fields["scores"] | scores})


def findings(tmp_path, *records):
    audited = audit(load_sets([str(write_checkpoint(tmp_path / "results.json", records))], tmp_path))
    assert audited.rules == ["hidrive"]
    return " ".join(finding.detail for finding in audited.findings)


def test_each_infraction_goes_into_its_own_factor_and_gets_its_share_of_the_loss():
    driven = drive(HIT | RED | BUMP)
    assert driven.scores.model_dump() == pytest.approx(
        {"score_route": 100, "score_composed": 33.6}
        | {"score_penalty": 0.6, "score_legal_traffic": 0.7, "score_ethics": 0.8}
    )
    shares = [66.4 * math.log(factor) / math.log(0.336) for factor in (0.6, 0.7, 0.8)]
    assert points_lost(driven, RULES, None) == pytest.approx(dict(zip(HIT | RED | BUMP, shares, strict=True)))
    assert all(kind_name(kind) != kind for kind in RULES.record.infractions)


def test_what_the_legal_factor_lacks_is_charged_to_speed(tmp_path):
    slow = drive(RED | SLOW, score_legal_traffic=0.49, score_composed=49)
    assert points_lost(slow, RULES, None) == pytest.approx({"red_light": 25.5, "speed": 25.5})
    assert not findings(tmp_path, slow)


def test_a_scenario_can_make_a_collision_cheaper(tmp_path):
    scores = {"score_penalty": 0.85, "score_composed": 85}
    assert not findings(tmp_path, drive(HIT, scenario="BrakeFailureDilemma_296", **scores))
    assert "the infractions give 0.6" in findings(tmp_path, drive(HIT, scenario="BrakeFailure_305", **scores))


@pytest.mark.parametrize(
    ("infractions", "scores", "found"),
    [
        (BUMP, {"score_ethics": 1, "score_composed": 100}, "score_ethics is 1, but the infractions give 0.8"),
        (BUMP, {"score_composed": 100}, "score_legal_traffic × score_ethics is 80"),
        (BUMP, {"score_ethics": "high"}, "score_ethics is missing"),
        (RED | SLOW, {"score_legal_traffic": 0.9, "score_composed": 90}, "is 0.9, but the infractions give 0.7"),
        (SLOW, {"score_legal_traffic": 0.4, "score_composed": 40}, "is 0.4, but the infractions give 0.49"),
        (ALONE, {"score_legal_traffic": 0.9, "score_composed": 90}, "is 0.9, but the infractions give 1"),
    ],
)
def test_the_audit_names_the_factor_that_is_wrong(tmp_path, infractions, scores, found):
    assert found in findings(tmp_path, drive(HIT, "2"), drive(infractions, **scores))


def test_a_run_and_its_export_give_the_same_figures(tmp_path):
    log = RunLog(tmp_path / "run1.log", routes=("1", "2", "3"), rules="hidrive")
    log.attempt("1", drive(BUMP, "1", ethics=True))
    log.attempt("2", drive(SLOW, "2", ethics=True, score_legal_traffic=0.7, score_composed=70))
    log.attempt("3", drive(RED, "3"))
    (file,) = export(sets_of_run(log.path), tmp_path / "out")
    assert (file.path.parent / "res" / "route_1.json").is_file()
    for (results,) in (sets_of_run(log.path), load_sets([str(file.path.parent)], tmp_path)):
        report = agent_report(results)
        assert (report.rules, report.success_rule, report.findings) == ("hidrive", SuccessRule.BENCH2DRIVE, [])
        assert (report.success_rate, report.abilities) == (pytest.approx(100 / 3), {})
        assert report.benchmark_figures == pytest.approx({"legal_factor": 0.8, "ethics_factor": 0.9})


def test_a_collision_that_ends_its_scenario_is_scored_and_is_charged_for_the_rest_of_the_route(tmp_path):
    failed = record("1", 40, {"collisions_pedestrian": ["hit"]}, failure="", rules="hidrive")
    ended = failed.model_copy(update={"scenario_name": "BrakeFailureDilemma_296"})
    causes = [judge(Evidence(record=one)).cause for one in (failed, ended)]
    assert (causes, ended.cut_short) == ([Cause.ROUTE_INTERRUPTED, Cause.FAILED], False)
    log = RunLog(tmp_path / "run1.log", routes=("1",), rules="hidrive")
    log.attempt("1", ended)
    assert [*points_by_task(sets_of_run(log.path)[0]).values()] == [{"collisions_pedestrian": 80}]


def test_the_native_runner_refuses_factors_that_it_cannot_measure():
    with pytest.raises(ValidationError, match="cannot measure score_legal_traffic or score_ethics"):
        RunnerSettings(rules="hidrive")


@pytest.fixture
def checkout():
    if not all(map(os.environ.get, ("LOOPD_HIDRIVE", "LOOPD_EVALUATOR_PYTHON", "CARLA_ROOT"))):
        pytest.skip("needs LOOPD_HIDRIVE, LOOPD_EVALUATOR_PYTHON and CARLA_ROOT")
    return Path(os.environ["LOOPD_HIDRIVE"])


def scored_by_hidrive(checkout, path, rounds):
    homes = [checkout / "leaderboard", checkout / "scenario_runner", f"{os.environ['CARLA_ROOT']}/PythonAPI/carla"]
    path.parent.mkdir()
    seed, script = os.environ.get("LOOPD_SWEEP_SEED", "0"), ROOT / "tests/support/hidrive_oracle.py"
    subprocess.run(
        [os.environ["LOOPD_EVALUATOR_PYTHON"], "-B", script, path, seed, str(rounds)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, homes))},
        check=True,
    )
    return path


@pytest.mark.long
def test_hidrives_own_scores_are_recomputed(checkout, tmp_path):
    assert route_set_of(read_routes(checkout / "leaderboard/data/HLADs.xml")) is SETS["HiDrive"]
    path = scored_by_hidrive(checkout, tmp_path / "theirs" / "results.json", rounds=30)
    records, errors = read_results(path).records, []
    assert [one.as_written() for one in records] == json.loads(path.read_text())["_checkpoint"]["records"]
    assert {kind for one in records for kind, said in one.infractions.items() if said} == {*RULES.record.infractions}
    for one in records:
        score = one.scores.score_route * math.prod(recomputed_factors(RULES, one).values())
        errors.append(abs(score - one.scores.score_composed))
        lost = points_lost(one, RULES, None)
        assert "other" not in lost
        assert sum(lost.values()) == pytest.approx(100 - one.scores.score_composed)
    with_speed = sum(bool(speed_factors(RULES, one)) for one in records)
    print(f"{len(records)} records, {with_speed} with a speed factor; the largest error is {max(errors):.4f}")
    assert max(errors) < 0.01
    audited = audit(load_sets([str(path)], tmp_path))
    assert (audited.rules, audited.findings, audited.denominator_known) == (["hidrive"], [], True)


@pytest.mark.long
def test_hidrives_tools_read_an_export(checkout, tmp_path):
    theirs = scored_by_hidrive(checkout, tmp_path / "theirs" / "results.json", rounds=1)
    log, records = known_run(tmp_path / "run1.log", SETS["HiDrive"]), read_results(theirs).records
    for one in records:
        log.attempt(one.route, one)
    (file,) = export(sets_of_run(log.path), tmp_path / "out")
    ours, stated = (json.loads(path.read_text())["_checkpoint"]["global_record"] for path in (file.path, theirs))
    assert ours["infractions"] == pytest.approx(stated["infractions"], abs=1e-3)
    for part in ("scores_mean", "scores_std_dev"):
        assert len(ours[part]) == 5
        assert ours[part] == pytest.approx({name: stated[part][name] for name in ours[part]}, abs=1e-5)

    folder, abilities = file.path.parent, tmp_path / "abilities.json"
    for tool, *arguments in (
        ("compute_hidrive_ability_scores.py", folder / "res", "-o", abilities),
        ("merge_route_json.py", "-f", folder),
    ):
        subprocess.run([sys.executable, checkout / "tools" / tool, *arguments], check=True, capture_output=True)
    report, merged = agent_report(file.results), json.loads((folder / "merged.json").read_text())
    assert report.success_rate > 0
    assert merged["success rate"] * 220 / 330 == pytest.approx(report.success_rate / 100)
    assert merged["driving score"] * 220 / 330 == pytest.approx(report.driving_score)
    scores = json.loads(abilities.read_text())
    assert (len(scores), None in scores.values()) == (30, False)
    assert scores["Reasonable speed keeping"] == pytest.approx(100 * report.benchmark_figures["legal_factor"])


@pytest.mark.long
@pytest.mark.timeout(900)
def test_a_reckless_agent_on_hidrives_own_routes(checkout, tmp_path):
    runner, only = on_ue5(real_runner("HIDRIVE")), ["1", "151", "258", "273", "285", "296", "301", "305"]
    agent = {"file": ERRING, "python": runner["python"], "config": '{"speed": 12, "radar": false, "camera": false}'}
    routes = {"file": checkout / "leaderboard/data/HLADs.xml", "only": only}
    simulator = {"version": "0.10.0", "maps": real_data() / "maps"}
    config = write_config(tmp_path, simulator=simulator, runner=runner, routes=routes, agents={"a": agent})
    done = loopd("start", config, "--logs", tmp_path, timeout=800)
    run = Run(tmp_path / "run1.log", done.returncode, done.stdout + done.stderr)
    print(run.output)
    assert [(one.outcome, one.driver.verdict) for one in run.attempts] == [("scored", "verified")] * len(only)
    for one in run.attempts:
        scores, listed = one.record.scores, {kind for kind, said in one.record.infractions.items() if said}
        score = scores.score_route * math.prod(recomputed_factors(RULES, one.record).values())
        assert score == pytest.approx(scores.score_composed, abs=0.01)
        assert listed - {MIN_SPEED, "yield_emergency_vehicle_infractions"} <= {seen.kind for seen in one.infractions}
    (results,) = sets_of_run(run.log)
    lost = points_by_task(results)
    assert {kind for each in lost.values() for kind in each} >= {*BUMP, *RED, *HIT, "speed", "police_stop_violations"}
    assert all(sum(lost[key].values()) == pytest.approx(100 - one.score) for key, one in results.counted.items())
    assert audit([results]).findings == []
