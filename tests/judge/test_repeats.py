"""What several attempts show. No process is started."""

import pytest

from loopd.daemon.recovery import give_up
from loopd.daemon.recovery.repeats import counted_after_all
from loopd.journal.events import Note
from loopd.journal.values import MemoryUse
from loopd.results.stamps import stamps_by_attempt
from tests.support.history import History
from tests.support.results import record

ALONE, CROWDED = (MemoryUse(crowded=crowded, text="") for crowded in (False, True))


def counted(history):
    return [(event.attempt, event.outcome) for event in counted_after_all(history.state)]


@pytest.mark.parametrize(
    ("cause", "between", "slot", "memory", "counts"),
    [
        ("out_of_memory", "completed", 0, ALONE, True),
        ("out_of_memory", "completed", 0, CROWDED, False),
        ("out_of_memory", "completed", 0, None, False),
        ("out_of_memory", "completed", 1, ALONE, False),
        ("out_of_memory", "out_of_memory", 0, ALONE, False),
        ("disk_full", "completed", 0, ALONE, False),
        ("stopped_outside", "completed", 0, ALONE, False),
    ],
)
def test_when_a_second_shortage_makes_the_first_count(cause, between, slot, memory, counts):
    history = History()
    history.attempt("3")
    history.attempt("1", cause, memory=CROWDED)
    history.attempt("2", between, slot=slot)
    history.attempt("1", cause, memory=memory)
    assert counted(history) == ([(2, "agent_fault")] if counts else [])


@pytest.mark.parametrize(("weights", "counts"), [("A", True), ("B", False)])
def test_an_attempt_of_another_model_is_not_counted_after_all(weights, counts):
    def loading(digest):
        return Note(topic="loaded", text="", data={"inputs": {"/best.pth": digest}})

    history = History()
    history.attempt("1", "out_of_memory", loading(weights), memory=ALONE)
    history.attempt("2", "completed", loading("A"))
    history.attempt("1", "out_of_memory", memory=ALONE)
    assert counted(history) == ([(1, "agent_fault")] if counts else [])


def drive(history, route, ran=(), missing=(), completion=100):
    types = {name: name.partition("-")[0] for name in (*ran, *missing)}
    note = Note(topic="scenarios", text="", data={"ran": ran, "missing": missing, "types": types})
    return history.attempt(
        route, "scenarios_skipped" if missing else "completed", note, record=record(route, completion)
    )


def test_a_known_skip_counts_its_first_attempt_once_it_repeats():
    history = History()
    first = drive(history, "1", missing=["InterurbanActorFlow-a"], completion=40)
    assert counted(history) == []
    drive(history, "1", missing=["InterurbanActorFlow-a"])
    (event,) = counted_after_all(history.state)
    history.state.apply(event)
    assert history.state.counted(first.task) is first
    assert (first.outcome, first.ended.outcome, counted(history)) == ("scored", "void", [])
    assert "InterurbanActorFlow-a" in stamps_by_attempt(history.state)[first.id][-1].text


@pytest.mark.parametrize("built_too", [[], ["ControlLoss-a"], ["Accident-b"]])
def test_another_skip_counts_only_once_another_route_has_built_its_type(built_too):
    history = History()
    for _ in range(2):
        drive(history, "1", ran=built_too, missing=["Accident-a"])
    assert (counted(history), bool(give_up.no_scenario_built(history.state))) == ([], not built_too)
    drive(history, "2", ran=["ParkingExit-a"])
    assert (counted(history), give_up.no_scenario_built(history.state)) == ([], None)
    drive(history, "3", ran=["Accident-c"])
    assert counted(history) == [(1, "scored")]


def test_skips_of_different_types_are_no_repeat():
    history = History()
    drive(history, "1", missing=["InterurbanActorFlow-a"])
    drive(history, "1", missing=["InterurbanAdvancedActorFlow-a"])
    assert counted(history) == []


def crash(history, route, line=7):
    return history.attempt(route, "agent_error", detail=f"KeyError: {route} (a.py, line {line})", ticks=int(route))


def test_the_same_exception_halts_on_whichever_tick_and_names_the_command():
    history = History()
    crash(history, "1")
    history.attempt("2", "simulator_died")
    crash(history, "2")
    assert give_up.repeated_crash(history.state, "a", 3) is None
    crash(history, "3")
    assert "in the same way on 3 routes in a row, with agent_error" in give_up.repeated_crash(history.state, "a", 3)
    assert "`loopd void r --agent a --cause agent_error --reason" in give_up.results_left_behind(history.state, "a")


def test_another_result_ends_the_row_and_is_not_voided_with_it():
    history = History()
    crash(history, "1")
    history.attempt("2")
    crash(history, "3")
    crash(history, "4", line=9)
    crash(history, "5", line=9)
    assert give_up.repeated_crash(history.state, "a", 3) is None
    assert "`loopd void r --attempt 4 --attempt 5 --reason" in give_up.results_left_behind(history.state, "a")
