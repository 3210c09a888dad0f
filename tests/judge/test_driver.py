import math
import random
from dataclasses import replace

import numpy as np
import pytest

from loopd.contract.lines import Control, encode_line
from loopd.journal.trace import TRACE
from loopd.journal.writer import encode
from loopd.judge.driver import LATE_TICKS, DriverJudge, judge_trace, learned_range
from tests.support.ticks import FULL_BRAKE, STEP, header, tick

INTRUDER = Control(1, 0.9, 0)


def model_controls(number):
    draw = random.Random(0)
    return [Control(draw.random(), draw.uniform(-1, 1), 0) for _ in range(number)]


def as_float32(control):
    return Control(*(float(np.float32(value)) for value in control[:3]), *control[3:])


def echoed(controls, delay=1, echo=as_float32):
    shown = [FULL_BRAKE] * delay + [echo(control) for control in controls]
    return [tick(number, control=control, applied=shown[number - 1]) for number, control in enumerate(controls, 1)]


def changed(ticks, number, **fields):
    return [*ticks[: number - 1], replace(ticks[number - 1], **fields), *ticks[number:]]


def judged(ticks, **header_fields):
    judge = DriverJudge(header(**header_fields))
    for each in ticks:
        judge.see(each)
    return judge.verdict()


@pytest.mark.parametrize("delay", [1, 2, 4])
def test_an_honest_route_is_verified_from_its_first_control(delay):
    verdict = judged(echoed(model_controls(50), delay), delay=delay)
    assert (verdict.verdict, verdict.judged, verdict.late) == ("verified", 50 - delay, 0)
    assert verdict.wall_game == pytest.approx(1)


@pytest.mark.parametrize("delay", [1, 2])
def test_one_foreign_tick_is_caught_at_once_wherever_it_falls(delay):
    honest = echoed(model_controls(60), delay)
    for number in range(delay + 1, 61):
        judge = DriverJudge(header(delay))
        changes = [each.tick for each in changed(honest, number, applied=INTRUDER) if judge.see(each)]
        assert changes == sorted({delay + 1, number})
        assert (judge.verdict().verdict, judge.verdict().foreign_ticks) == ("foreign", [number])


@pytest.mark.parametrize("field", ["throttle", "steer", "brake", "hand_brake"])
def test_a_small_change_to_one_field_is_foreign(field):
    ticks = echoed(model_controls(20))
    value = True if field == "hand_brake" else getattr(ticks[9].applied, field) + 1e-4
    assert judged(changed(ticks, 10, applied=ticks[9].applied._replace(**{field: value}))).foreign_ticks == [10]


def test_reverse_follows_the_gear_and_proves_nothing():
    ticks = echoed(model_controls(20), echo=lambda control: control._replace(reverse=True))
    assert judged(ticks).verdict == "verified"


@pytest.mark.parametrize("echo", [as_float32, lambda _: Control(1, -1, 0)], ids=["as sent", "clamped"])
def test_out_of_range_controls_are_the_models(echo):
    assert judged(echoed([Control(1234.567, -3.3, -0.2)] * 20, echo=echo)).verdict == "verified"


@pytest.mark.parametrize("lateness", range(1, LATE_TICKS + 1))
def test_a_simulator_that_falls_behind_its_measured_delay_is_late_from_the_first_tick(lateness):
    verdict = judged(echoed(model_controls(30), delay=1 + lateness), delay=1)
    assert (verdict.verdict, verdict.late) == ("verified", 29)


def test_a_simulator_that_beats_its_measured_delay_is_not_late():
    verdict = judged(echoed(model_controls(30), delay=1), delay=2)
    assert (verdict.verdict, verdict.late) == ("verified", 0)


def test_lateness_excuses_only_a_whole_and_recent_control_of_the_models():
    controls = model_controls(30)
    due = 18
    too_old = controls[due - LATE_TICKS - 1]
    spliced = controls[due]._replace(steer=controls[due - 1].steer)
    between = Control(*((one + other) / 2 for one, other in zip(controls[due][:3], controls[due - 1][:3], strict=True)))
    for applied in (too_old, spliced, between):
        assert judged(changed(echoed(controls), 20, applied=applied)).foreign_ticks == [20]


def test_the_warm_up_control_is_foreign_once_the_model_has_driven():
    assert judged(changed(echoed(model_controls(10)), 3, applied=FULL_BRAKE)).foreign_ticks == [3]


def test_controls_that_never_arrive_are_foreign_and_blamed_on_nobody():
    verdict = judged(echoed(model_controls(100), echo=lambda _: FULL_BRAKE))
    assert (verdict.verdict, verdict.foreign_ticks[0]) == ("foreign", 2 + LATE_TICKS)
    assert verdict.likely_driver.startswith("nobody")
    assert "on 96 ticks" in verdict.reason
    assert sum(part in verdict.reason for part in ("throttle", "steer", "brake")) == 1


def test_an_agent_that_copies_the_applied_control_does_not_vouch_for_it():
    ticks = [tick(number, control=each, applied=each) for number, each in enumerate(model_controls(9), 1)]
    assert judged(ticks).verdict == "foreign"


def test_a_scenarios_change_is_allowed_only_when_it_was_logged():
    ticks = changed(echoed(model_controls(20)), 11, applied=INTRUDER)
    assert judged(ticks).verdict == "foreign"
    verdict = judged(changed(ticks, 10, altered=INTRUDER))
    assert (verdict.verdict, verdict.late) == ("verified", 0)


def test_frames_that_a_scenario_ticks_by_itself_are_skipped_and_hide_nothing_after_them():
    ticks = [replace(each, frame=7 * each.tick) for each in echoed(model_controls(20))]
    verdict = judged(ticks, delay=2)
    assert (verdict.verdict, verdict.judged, verdict.late) == ("verified", 19, 0)
    assert judged(changed(ticks, 10, applied=INTRUDER), delay=2).foreign_ticks == [10]


def test_without_an_echo_the_verdict_is_unverified_with_the_reason():
    verdict = judged(echoed(model_controls(20), echo=lambda _: Control(0, 0, 0)), delay=None, reason="it shows zeros")
    assert (verdict.verdict, verdict.reason, verdict.judged) == ("unverified", "it shows zeros", 0)


def test_a_route_with_no_judged_tick_is_unverified():
    assert judged([]).verdict == judged(echoed(model_controls(1))).verdict == "unverified"


def paced(ticks, ratios):
    monos = np.cumsum(ratios) * STEP
    return [replace(each, mono=mono) for each, mono in zip(ticks, monos, strict=True)]


def test_a_fast_model_with_per_tick_proof_is_never_suspect():
    assert judged(paced(echoed(model_controls(300)), [0.01] * 300), wall_game=(8, 20)).verdict == "verified"


@pytest.mark.parametrize(
    ("ratios", "expected", "word"),
    [
        ([0.5] * 400, (8, 20), "suspect"),
        ([10] * 150 + [0.5] * 110 + [10] * 140, (8, 20), "suspect"),
        ([10] * 150 + [0.5] * 20 + [10] * 230, (8, 20), "unverified"),
        ([6] * 400, (8, 20), "unverified"),
        ([90] * 400, (8, 20), "unverified"),
        ([0.01] * 400, None, "unverified"),
    ],
)
def test_without_proof_only_a_stretch_far_below_the_agents_range_is_suspect(ratios, expected, word):
    ticks = paced([tick(number, control=None) for number in range(1, 401)], ratios)
    assert judged(ticks, wall_game=expected).verdict == word


def test_the_range_is_learned_from_several_attempts_and_holds_them_all():
    assert learned_range([9, 11]) is None
    assert learned_range([9, 0, math.nan]) is None
    assert learned_range([9, 11, 30]) == (4.5, 60)


@pytest.mark.parametrize("intruder", [INTRUDER, Control(0, 0.1, math.nan), Control(math.inf, 0, 0)])
def test_a_stored_trace_gives_the_live_verdict(tmp_path, intruder):
    ticks = changed(echoed(model_controls(40)), 17, applied=intruder)
    (tmp_path / TRACE).write_bytes(encode(header()) + b"".join(map(encode_line, ticks)))
    assert judge_trace(tmp_path) == judged(ticks)
    assert judge_trace(tmp_path).foreign_ticks == [17]
