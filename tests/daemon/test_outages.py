"""What the scheduler waits out, and what it gives up."""

import os
import random
from itertools import pairwise
from pathlib import Path

import pytest

from loopd.contract.causes import Cause
from loopd.daemon.recovery.policy import DISK_INTERRUPTIONS
from loopd.process.disk import shortage_of
from tests.support.fake_slots import CRASH, CRASH_AT_A_SPOT, NO_DISK, NO_LOAD, NO_TOWN, World


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("ending", [NO_LOAD, NO_TOWN, NO_DISK, CRASH], ids=["load", "town", "disk", "drive"])
def test_what_worked_before_is_waited_out_with_one_notification_and_no_task_lost(ending, slots):
    world = World("A" * 9, lambda at: ending if 5 < at.time < 1500 else None).run(slots)
    assert (world.missing, world.halted, len(world.notices)) == ([], "", 1)
    assert len(world.state.attempts) < 9 + 30 * slots


def test_the_pauses_between_launches_grow_and_are_in_the_log():
    world = World("AA", launches=lambda at: not 5 < at.time < 400).run()
    times = world.launch_times[1:]
    assert [round(b - a) for a, b in pairwise(times)] == [1, 2, 4, 8, 16, 32, 64, 120, 120, 120]
    budgets = [round(event.budget) for event in world.events if event.event == "wait_began"]
    assert (budgets[:3], world.missing, len(world.notices)) == ([1800, 1799, 1797], [], 1)


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize(
    "ending", [None, NO_LOAD, NO_TOWN, NO_DISK, CRASH], ids=["launch", "load", "town", "disk", "drive"]
)
def test_no_wait_outlasts_the_patience(ending, slots):
    world = World("A" * 9, lambda at: ending if at.time > 5 else None, lambda at: ending or at.time < 5).run(slots)
    assert 1800 < world.now < 1850
    assert "recovery.patience" in world.halted


def test_a_task_that_fills_the_disk_each_time_is_not_driven_for_ever():
    world = World("AAA", lambda at: NO_DISK | {"cause": Cause.DISK_LOW} if at.route == "1" else None).run()
    assert (world.missing, world.tries["1"]) == (["1"], DISK_INTERRUPTIONS)


def test_each_outage_has_the_whole_patience():
    world = World("A" * 40, lambda at: NO_LOAD if at.time % 200 > 110 else None, patience=100).run()
    assert (world.missing, world.halted) == ([], "")
    assert len(world.notices) > 2


def test_what_worked_before_a_resume_has_worked():
    world = World("AAA", lambda at: NO_LOAD if 5 < at.time < 150 else None, patience=100).run()
    assert world.halted
    assert (world.run().missing, world.halted) == ([], "")


@pytest.mark.parametrize(("ending", "most"), [(None, 0), (NO_LOAD, 8), (NO_TOWN, 12), (CRASH, 12)])
def test_what_never_worked_halts_without_a_pause(ending, most):
    world = World("ABCDEFGHIJKL" * 5, lambda at: ending, lambda at: ending).run()
    assert (ending or {"cause": "no device"})["cause"] in world.halted
    assert (len(world.state.attempts), world.notices) == (most, [])
    assert world.now < 15


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("towns", ["BCDEAAA", "AAABCDE", "BCDEFGHIJA", "BBBBBBBBAB"])
def test_towns_that_crash_on_load_halt_nothing_and_retire_nothing(towns, slots):
    world = World(towns, lambda at: None if at.town == "A" else NO_TOWN).run(slots)
    assert world.missing == [str(n) for n, town in enumerate(towns) if town != "A"]
    assert (world.halted, world.notices) == ("", [])
    assert {world.tries[route] for route in world.missing} == {3}
    assert "retired" not in world.slot_states(0) + world.slot_states(1)


@pytest.mark.parametrize("ending", [CRASH, CRASH_AT_A_SPOT])
def test_routes_that_kill_the_simulator_halt_nothing(ending):
    world = World("A" * 9, lambda at: ending if at.route < "7" else None).run()
    assert (world.missing, world.halted, world.now < 60) == (list("0123456"), "", True)


def test_routes_that_come_last_and_die_at_one_place_are_named_and_not_waited_for():
    world = World("A" * 6, lambda at: CRASH_AT_A_SPOT if at.route > "0" else None).run()
    assert (world.missing, world.halted, world.now < 60) == (list("12345"), "", True)
    assert all("at the same place, (30, 2), at tick 40" in status.reason for status in world.state.set_aside.values())


def test_a_route_on_which_the_agent_cannot_load_is_not_waited_for_once_another_has_passed():
    world = World("A" * 5, lambda at: NO_LOAD if at.route == "1" else None).run()
    assert (world.missing, world.halted, world.now < 60) == (["1"], "", True)


def test_a_resume_begins_with_what_was_not_tried():
    world = World("A" * 6, lambda at: NO_LOAD).run()
    tried = sorted(world.tries)
    world.fate = lambda at: NO_LOAD if at.route in tried else None
    assert (len(tried), world.run().missing, world.halted) == (4, tried, "")


def test_other_towns_and_agents_are_driven_during_an_outage():
    def fate(at):
        return (NO_LOAD if at.agent == "a" else NO_TOWN if at.town == "A" else None) if at.time > 150 else None

    world = World("AB" * 12, fate, agents=("a", "b"), patience=600).run()
    assert world.halted.count("no longer works") == 2
    assert not [task for task in world.state.missing() if task.agent == "b" and int(task.route) % 2]


@pytest.mark.parametrize("ending", [None, NO_LOAD, NO_TOWN, CRASH], ids=["launch", "load", "town", "drive"])
def test_a_bad_slot_is_retired_and_tried_again_later(ending):
    def is_bad(at):
        return at.slot == 1 and at.time < 150

    world = World("A" * 60, lambda at: ending if is_bad(at) else None, lambda at: ending or not is_bad(at)).run(2)
    states = world.slot_states(1)
    assert (states[:2], states[-2:], world.missing) == (["open", "retired"], ["open", "closed"], [])
    assert any(attempt.may_count and attempt.started.slot == 1 for attempt in world.state.attempts.values())


@pytest.mark.parametrize("ending", [None, NO_LOAD, NO_TOWN, NO_DISK], ids=["launch", "load", "town", "disk"])
def test_bad_towns_and_routes_are_told_from_an_outage_that_falls_among_them(ending):
    for seed in range(25):
        dice = random.Random(seed)
        towns, dead = ["A"] * 3 + dice.choices("AABBCD", k=dice.randint(3, 20)), dice.sample("BCD", dice.randint(0, 2))
        deadly = {str(n) for n in range(3, len(towns)) if dice.random() < 0.15}
        outage = range(start := dice.randint(40, 90), start + dice.randint(5, 900))

        def fate(at, dead=dead, deadly=deadly, outage=outage):
            fates = [
                (at.town in dead, NO_TOWN),
                (int(at.time) in outage, ending),
                (at.route in deadly, CRASH_AT_A_SPOT),
            ]
            return next((fate for applies, fate in fates if applies and fate), None)

        world = World(towns, fate, lambda at, outage=outage: ending or int(at.time) not in outage).run(
            dice.randint(1, 3)
        )
        hopeless = deadly | {str(n) for n, town in enumerate(towns) if town in dead}
        assert (set(world.missing), world.halted) == (hopeless, ""), seed


def test_a_disk_is_short_of_bytes_or_of_inodes():
    def found(megabytes, inodes, all_inodes=1000):
        short = shortage_of(os.statvfs_result((0, 10**6, 0, 0, megabytes, all_inodes, 0, inodes, 0, 0)), Path("l"), 200)
        return short and ("inodes" in short.text, short.is_acute)

    assert [found(200, 100), found(200, 0, all_inodes=0)] == [None, None]
    assert [found(199, 100), found(19, 100)] == [(False, False), (False, True)]
    assert [found(200, 99), found(200, 9)] == [(True, False), (True, True)]
