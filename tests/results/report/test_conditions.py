"""The loss under a condition, its curves, and the figures that a condition would make false."""

import json
from dataclasses import replace

import pytest

from loopd.daemon.notifier import notice_of
from loopd.journal import events as ev
from loopd.journal.reader import read_run
from loopd.journal.trace import read_trace
from loopd.journal.values import PlannedRoute
from loopd.results import load
from loopd.results.bundle.check import audit_bundle
from loopd.results.bundle.make import make_bundle
from loopd.results.compare import compare
from loopd.results.compare.race import baseline
from loopd.results.export import export
from loopd.results.latency import delay_in_words, late_answers
from loopd.results.sources import load_each
from loopd.results.sources.runs import sets_of_run
from loopd.results.stamps import UNDER_A_CONDITION
from loopd.views.tracking import summary
from tests.support.bundles import read_zip
from tests.support.conditions import ROUTES, driven, lag, swept
from tests.support.results import note

SWEEP = {"clean": {}, "lag-0.1": lag(0.1), "lag-0.5": lag(0.5)}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run.log"


def lines_of(report):
    return {
        (curve.setting, curve.fixed): [(point.value, point.name) for line in curve.lines.values() for point in line]
        for curve in report.curves
    }


def test_the_loss_is_the_paired_difference_of_compare(log):
    report = load(swept(log, SWEEP, ["me@home"]).finish().path)
    agent, effect = report.agents["me@home@lag-0.5"], report.conditions["me@home@lag-0.5"]
    compared = compare(*load_each([f"{log}:me@home@lag-0.5", f"{log}:me@home@clean"], log.parent))
    assert (agent.agent, agent.condition, effect.clean) == ("me@home", "lag-0.5", "me@home@clean")
    assert (effect.loss.points, effect.loss.pairs, effect.loss.also_differs) == (11, 10, [])
    assert effect.loss.interval == compared.driving_score.interval == pytest.approx((6.67, 15.33), abs=0.01)
    assert (effect.answers_per_second, effect.mean_delay) == (5, 0.5)
    (entry,) = (entry for entry in compared.ledger if entry.state == "not aligned")
    assert (entry.item, entry.a, entry.b) == ("Condition", [effect.definition], ["none"])


def test_the_clean_agent_may_be_a_plain_one_or_in_another_run(log, tmp_path):
    extended = load(swept(log, {None: None, "lag": lag(0.1)}).finish().path)
    assert (extended.agents["net"].condition, extended.conditions["net@lag"].clean) == (None, "net")

    alone = swept(tmp_path / "alone.log", {"fog": {"weather.fog_density": 9}, "lag": lag(0.1)}).finish().path
    assert "[conditions.clean]" in load(alone).conditions["net@lag"].why_no_loss
    assert load(alone, log).conditions["alone:net@lag"].loss.points == 5.5


def test_each_run_has_its_own_clean_agent_and_its_own_line(log, tmp_path):
    report = load(swept(log, SWEEP).finish().path, swept(tmp_path / "other.log", SWEEP).finish().path)
    assert report.conditions["other:net@lag-0.1"].clean == "other:net@clean"
    assert list(report.curves[0].lines) == ["run:net", "other:net"]


@pytest.mark.parametrize("lacking", ["net@clean", "net@lag-0.1"])
def test_there_is_no_loss_and_no_point_until_both_sides_have_a_score(log, lacking):
    run = swept(log, SWEEP, leave_out=[(lacking, "9")])
    report = load(log)
    assert report.conditions["net@lag-0.1"].loss is None
    assert [point.name for point in report.curves[0].lines["net"] if point.driving_score is None] == [lacking]
    assert load(run.finish().path).conditions["net@lag-0.1"].loss.pairs == 9


def test_an_agent_that_a_race_stopped_has_no_loss(log):
    run = swept(log, SWEEP, leave_out=[("net@lag-0.5", "9")])
    run.add(ev.AgentStopped, agent="net@lag-0.5", verdict="worse", than="net@clean", routes=9, error=0.01)
    report = load(run.finish().path)
    assert [bool(effect.loss) for effect in report.conditions.values()] == [False, True, False]
    assert report.curves[0].lines["net"][-1].driving_score is None


def test_routes_that_are_one_drive_count_once_in_the_interval(log):
    alike = {"town": "T", "length": 100, "scenarios": ["Accident"]}
    swept(log, SWEEP, routes=[PlannedRoute(id=route, path=str(int(route) % 5), **alike) for route in ROUTES])
    assert load(log).conditions["net@lag-0.1"].loss.interval
    log.write_text(log.read_text().replace('"kind":"evaluator"', '"kind":"native"'))
    assert load(log).conditions["net@lag-0.1"].loss.interval is None  # Five drives are too few.


def test_a_difference_that_the_condition_does_not_explain_is_named(log):
    def loaded(digest):
        return [note("loaded", inputs={"/w/net.pth": digest * 16})]

    notes = {"net@clean": loaded("a"), "net@lag": loaded("b"), "net@blind": loaded("a")}
    swept(log, {"clean": {}, "lag": lag(0.1), "blind": {"env.LIDAR": "0"}}, notes=notes).finish()
    variables = {"agents.net@lag.env.LIDAR": '"0"', "agents.net@blind.env.LIDAR": '"0"'}
    log.write_text(log.read_text().replace('"fingerprint":{}', f'"fingerprint":{json.dumps(variables)}'))
    effects = load(log).conditions
    assert effects["net@lag"].loss.also_differs == ["Checkpoint", "Agent's variables"]
    assert effects["net@blind"].loss.also_differs == []


def test_conditions_that_differ_in_one_number_form_a_curve(log):
    conditions = {
        "zero": lag(0.0, "hold"),
        "clean": {},
        "slow": lag(0.5),
        "quick": lag(0.1),
        "real": lag("measured"),
        "both": lag(0.5) | {"gnss.noise": 2.0},
        "fog": {"weather.fog_density": 60.0},
        "few": {"env.BEAMS": "16", "config.radar": False},
        "many": {"env.BEAMS": "64", "config.radar": False},
    }
    assert lines_of(load(swept(log, conditions, routes=["0"]).finish().path)) == {
        ("latency", 'latency_mode = "queue"'): [(0, "net@clean"), (0.1, "net@quick"), (0.5, "net@slow")],
        ("gnss.noise", 'latency = 0.5, latency_mode = "queue"'): [(0, "net@slow"), (2, "net@both")],
        ("env.BEAMS", "config.radar = false"): [(16, "net@few"), (64, "net@many")],
    }


def test_the_weather_is_the_one_that_the_condition_set(log):
    conditions = {"clean": {}, "night": {"weather": "HardRainNight"}, "fog": {"weather.fog_density": 60.0}}
    route = PlannedRoute(id="0", town="T", length=100, weather="day, clear")
    agents = load(swept(log, conditions, routes=[route]).finish().path).agents.values()
    assert [list(agent.by["weather"]) for agent in agents] == [
        ["day, clear"],
        ["HardRainNight"],
        ["day, clear, but fog_density = 60.0"],
    ]


def test_smoothness_is_withheld_under_a_hold(log, tmp_path):
    swept(log, {"queue": lag(0.2), "hold": lag(0.2, "hold")}, routes=["0"]).finish()
    step = dict.fromkeys(("acceleration", "angular_velocity", "forward_vector", "right_vector"), (0, 0, 0))
    for attempt in "12":
        (folder := tmp_path / "run" / attempt).mkdir(parents=True)
        (folder / "metric_info.json").write_text(json.dumps(dict.fromkeys(range(20), step)))
    queue, hold = load(log).agents.values()
    assert (queue.smoothness.value, hold.smoothness) == (100, None)
    assert any(remark.startswith("no smoothness: with latency_mode") for remark in hold.remarks)
    assert [file.metrics for file in export(sets_of_run(log), tmp_path / "out")] == [1, 0]


def test_an_export_reads_back_with_its_conditions(log, tmp_path):
    export(sets_of_run(swept(log, SWEEP).finish().path), out := tmp_path / "out")
    run, exported = load(log), load(out)
    assert (exported.conditions, exported.curves) == (run.conditions, run.curves)
    folder = out / "net@lag-0.1" / "seed0"
    assert json.loads((folder / "results.json").read_text())["eligible"] is False
    (without_plan,) = load(folder / "res").agents.values()
    assert UNDER_A_CONDITION in without_plan.remarks


def test_the_notifier_the_tracker_and_a_race_are_told_the_condition(log):
    state, _ = read_run(swept(log, SWEEP).finish().path)
    definition = 'latency = 0.1, latency_mode = "queue"'
    clean, late, _ = notice_of(log, state, "finished", "").agents.values()
    assert str(clean) == "driving score 100.00, success rate 100.0%"
    assert str(late).endswith(f"under a condition ({definition}), so not the benchmark's own score")
    assert summary(state)["net@lag-0.1/tested_under"] == definition
    assert summary(state)["stamps"] == [f"{UNDER_A_CONDITION} (lag-0.1, lag-0.5)"]
    assert baseline(sets_of_run(log)[1], state.header).differences == [
        f"it was tested under a condition ({definition})"
    ]


def test_an_anonymous_bundle_keeps_the_conditions_and_hides_their_variables(log, tmp_path):
    digest = "sha256:0123456789abcdef"
    conditions = {"clean": {}, "lag-0.1": lag(0.1), "own": {"env.DATA": digest, "config": "/home/alice/a.yaml"}}
    notes = {"network@own": [note("said", "network@own wrote to bob@uni.edu")]}
    swept(log, conditions, ["network"], ["0"], notes=notes).finish()
    made = make_bundle([log], to := tmp_path / "b.zip", lambda *_: {}, anonymous=True)
    shared = b"".join(read_zip(to).values()).decode()
    assert [word for word in (digest, "alice", "bob", "uni.edu") if word in shared] == []
    assert "network@own wrote to" in shared
    assert [(one.agent, one.condition.name) for one in made.sets] == [("network", name) for name in conditions]
    assert made.warnings == []
    audited = audit_bundle(to)
    assert {finding.kind for finding in audited.findings} == {"trace"}  # A written log has no traces.
    assert audited.agents["network@own"].tested_under == 'env.DATA = "value1", config = "/path1.yaml"'


def test_each_late_answer_has_the_tick_that_it_was_asked_on(log):
    script = driven(log)
    clean, late = (list(read_trace(script.folder(number))[1]) for number in (1, 2))
    assert (late_answers(clean), delay_in_words(clean)) == ([], None)
    assert [answer[:3] for answer in late_answers(late[:12])] == [(1, 5, 0.2), (5, 9, 0.2)]
    assert [answer[:3] for answer in late_answers(late[6:12])] == [(5, 9, 0.2)]
    assert delay_in_words(late[:4]) == "the car brakes until the first answer arrives"
    assert delay_in_words(late[:7]) == "the answer to tick 1 arrived on tick 5, 0.2 s (4 ticks) late"
    # A scenario has stepped the world by two frames, so the answer to tick 1 is due on tick 3.
    assert late_answers([*late[:2], replace(late[4], tick=3)])[0][:3] == (1, 3, 0.2)
