"""The floor under a rerun's score. No process is started."""

import pytest

from loopd.journal import events as ev
from loopd.results.reruns import earlier_drives, floor, rerun_text
from tests.support.history import History
from tests.support.results import HIT, record
from tests.support.scripted import STALL

HIT_AT_30 = record("1", 30, HIT, failure="Agent crashed")


def seen(number, kind, message=""):
    return ev.InfractionSeen(number=number, kind=kind, message=message, tick=1, game=0, speed=1, x=0, y=0)


def stall(over):
    return ev.StallSeen(stall=STALL.model_copy(update={"over": over}), completion=25)


LANES = [seen(1, "outside_route_lanes", f"({share}% of the completed route)") for share in (90, 20)]
LAST_TICK_OF_THE_STALL = 520
AT_10_HZ = ev.Note(topic="world", text="", data={"step": 0.1})


@pytest.mark.parametrize(
    ("cause", "during", "ending", "expected"),
    [
        ("model_killed", [], {"record": HIT_AT_30}, 60),
        ("out_of_memory", [], {"record": HIT_AT_30}, 18),
        ("suspect", [], {"record": HIT_AT_30}, 18),
        ("suspect", [], {"record": record("1", 35)}, 35),
        ("simulator_died", [], {}, 100),
        ("daemon_stopped", [seen(1, "red_light"), seen(2, "red_light")], {"ticks": 0}, 49),
        ("daemon_lost", LANES, {"ticks": 0}, 80),
        ("daemon_lost", [seen(1, "outside_route_lanes", "a fork's own words")], {}, 100),
        ("daemon_stopped", [stall(over=False)], {"ticks": 0}, 25),
        ("daemon_stopped", [stall(over=True)], {"ticks": 0}, 100),
        ("attempt_timeout", [stall(over=True)], {"ticks": LAST_TICK_OF_THE_STALL}, 25),
        ("attempt_timeout", [stall(over=True)], {"ticks": LAST_TICK_OF_THE_STALL + 1}, 100),
        ("attempt_timeout", [AT_10_HZ, stall(over=True)], {"ticks": LAST_TICK_OF_THE_STALL}, 100),
    ],
)
def test_what_a_clean_rerun_keeps(cause, during, ending, expected):
    history = History()
    first = history.attempt("1", cause, *during, **ending)
    rerun = history.attempt("1", record=record("1"))
    assert earlier_drives(history.state, rerun) == [first]
    assert floor(history.state, rerun) == pytest.approx(expected)


@pytest.mark.parametrize(("voided", "again", "expected"), [(38, 100, 38), (90, 50, 50)])
def test_a_result_that_the_user_voided_keeps_its_score_if_lower(voided, again, expected):
    history = History()
    history.void(history.attempt("1", "deviated", record=record("1", voided, failure="Agent deviated from the route")))
    rerun = history.attempt("1", record=record("1", again))
    assert floor(history.state, rerun) == expected
    assert f"score {voided}.0" in (text := rerun_text(history.state, rerun)) and "the GPU was shared" in text


@pytest.mark.parametrize("during", [[], [ev.DriveBegan()]])
def test_only_an_attempt_that_drove_makes_a_rerun(during):
    history = History()
    history.attempt("1", "daemon_stopped", *during, ticks=0)
    assert bool(rerun_text(history.state, history.attempt("1"))) == bool(during)
