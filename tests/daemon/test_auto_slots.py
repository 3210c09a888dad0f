"""The daemon's side of `slots = "auto"`, and of the wait for memory. The decisions are tested in slot/capacity."""

import pytest

from loopd.config import slot_numbers
from loopd.config.settings import Config
from loopd.journal.events import SlotsDecided
from loopd.journal.values import HostReading, MemoryReading
from tests.support import loopd
from tests.support.fake_slots import World
from tests.support.gate import Gate
from tests.support.runs import running

HOST = HostReading(name="h", memory=MemoryReading(name="the host", total=8, used=1), cores=8, free_cores=7)


def deciding(routes, **decision):
    """A run on one slot, during whose first attempt the decision arrives."""

    def fate(at):
        if not world.state.slot_decisions:
            whole = {"opened": [], "shed": [], "reason": "trial", "text": "why", "needs": {}, "host": HOST}
            world.scheduler.slots.carry_out(SlotsDecided(**whole | decision))

    world = World(["Town01"] * routes, fate)
    return world.run()


def test_the_log_holds_what_was_done_when_there_are_fewer_tasks_than_slots():
    world = deciding(3, slots=4, opened=[1, 2, 3])
    [logged] = world.state.slot_decisions
    assert (logged.slots, logged.opened) == (3, [1, 2]) and not world.missing
    assert {attempt.started.slot for attempt in world.state.attempts.values()} == {0, 1, 2}


def test_the_last_slot_is_never_shed():
    world = deciding(2, slots=0, shed=[0])
    assert not world.missing and world.state.slot_decisions[0].slots == 1


@pytest.mark.parametrize(("freed", "begins"), [(100, 100), (10**5, 600)])
def test_a_slot_waits_for_memory_within_the_patience_and_then_tries_anyway(freed, begins):
    world = World(["Town01"], patience=600)
    world.shortage = lambda at: "GPU 0 is full" if at.time < freed else None
    world.run()
    assert [attempt.started.utc for attempt in world.state.attempts.values()] == [pytest.approx(begins, abs=2)]
    assert not world.missing and len(world.notices) == 1 and "GPU 0 is full" in world.notices[0]


def test_each_job_begins_with_one_slot_and_has_numbers_of_its_own():
    config = Config.model_validate({"simulator": {"slots": "auto"}, "cluster": {"jobs": 3}})
    first = slot_numbers.in_opening_order(config)[: config.slot_count]
    assert [slot_numbers.host_of(config, slot) for slot in first] == [0, 1, 2]
    for slot in first:
        hosts = {slot_numbers.host_of(config, other) for other in slot_numbers.on_the_host_of(config, slot)}
        assert hosts == {slot_numbers.host_of(config, slot)}


@pytest.mark.parametrize("stated", [0, 257, "many", True, 1.5])
def test_a_wrong_number_of_slots_names_auto(stated):
    with pytest.raises(ValueError, match='from 1 to 256, or "auto"'):
        Config.model_validate({"simulator": {"slots": stated}})


@pytest.mark.long
def test_a_number_from_the_user_turns_auto_off(tmp_path):
    gate = Gate(tmp_path, "0")
    with running(tmp_path, simulator={"slots": "auto"}, agents=gate.agents) as run:
        gate.reached("0")
        assert 'slots = "auto" is off' in loopd("slots", run.log, 1).stdout
        gate.open()
        assert run.finish() == 0, run.output
    assert run.events("note", topic="slots")
