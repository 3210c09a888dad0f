"""The scheduler, where one feature's work meets another's."""

from loopd.contract.causes import Cause
from loopd.journal import events as ev
from tests.support.fake_slots import CRASH, World
from tests.support.results import record


def scores(**of_agent):
    return lambda at: {"cause": Cause.COMPLETED, "ticks": 99, "record": record(at.route, of_agent[at.agent])}


def racing(fate):
    world = World("A" * 60, fate, agents=("good", "bad"))
    world.state.apply(ev.RaceStarted(among_agents=True, baseline=None, entrants=2))
    return world


def void(world, attempts):
    world.correct(*(ev.AttemptVoided(attempt=attempt.id, by="user", reason="x") for attempt in attempts))


def test_a_resume_with_one_task_left_opens_its_other_slots_when_results_are_voided():
    world = World("A" * 9, lambda at: CRASH if at.route == "8" else None).run()
    earlier = [attempt for attempt in world.state.attempts.values() if attempt.may_count]
    world.fate = lambda at: void(world, earlier) if at.route == "8" else None
    began = world.now
    assert (len(earlier), world.run(slots=4).missing) == (8, [])
    assert world.now - began < 35


def test_a_slot_is_not_opened_without_a_task_for_it():
    world = World("AA").run(slots=4)
    assert [bool(world.slot_states(number)) for number in range(4)] == [True, True, False, False]


def test_an_attempt_that_fails_after_its_agent_was_stopped_is_not_retried():
    def fate(at):
        if at.agent == "bad" and len(world.state.scores["bad"]) > 8 and not world.state.agents_stopped:
            world.correct(ev.AgentStopped(agent="bad", verdict="worse", than="good", routes=1, error=0))
            return CRASH
        return scores(good=50, bad=50)(at)

    world = racing(fate)
    assert (world.run().state.due(), len(world.state.endings["bad"])) == ([], 10)


def test_a_race_takes_the_losers_tasks_out_of_the_queue():
    world = racing(scores(good=100, bad=0)).run(slots=3)
    assert (list(world.state.agents_stopped), world.state.due(), world.halted) == (["bad"], [], "")
    assert len(world.state.endings["bad"]) < 15
