import pytest

from loopd.journal.values import HOST_MEMORY
from tests.slot.capacity.simulated import Host

HOUR = 3600


def working(host):
    return len(host.slots.keys() - host.leaving)


@pytest.mark.parametrize(("gpu_share", "best"), [(1, 1), (0.5, 2), (0.25, 4), (0.125, 8)])
def test_it_grows_until_the_gpu_is_full_and_takes_back_the_step_that_gained_nothing(gpu_share, best):
    host = Host(gpu_share=gpu_share, slot_gb={"Town01": 2}, load=1).run(600)
    assert host.changes[-2:] == [2 * best, best]
    last = next(decision for decision in host.decisions if decision.reason == "no_gain")
    assert (last.comparison.fewer, last.comparison.more) == (best, 2 * best)
    assert last.comparison.gain == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_routes_and_agents_that_differ_in_cost_are_not_taken_for_a_gain_or_a_loss(seed):
    host = Host(agents={"a": 1, "b": 4}, spread=1, noise=0.15, load=5, seed=seed).run(HOUR // 2)
    kept = [decision.slots for decision in host.decisions if decision.reason == "no_gain"]
    assert kept and set(kept) == {4}


def test_slots_beyond_a_full_gpu_are_kept_when_they_fill_the_time_in_which_others_load_towns():
    assert Host(load=150).run(HOUR).changes[:4] == [2, 4, 8, 15]


def test_routes_shorter_than_a_slots_launch_can_still_be_compared():
    host = Host(spread=1, launch=120, load=1, route_ticks=400).run(HOUR)
    assert host.changes[:4] == [2, 4, 8, 4]


def test_slots_that_mostly_load_towns_are_added_although_few_drive_at_once():
    assert working(Host(gpu_share=0.5, load=80, route_ticks=200, most=8).run(HOUR)) == 8


@pytest.mark.parametrize(("gpu_share", "changes"), [(0.25, [4, 8, 4]), (1, [2, 1])])
def test_an_idle_gpu_makes_the_steps_larger_and_a_busy_one_is_still_tried(gpu_share, changes):
    assert Host(gpu_share=gpu_share, shows_load=True, load=1).run(500).changes == changes


def test_failed_trials_become_rare():
    host = Host(gpu_share=1).run(8 * HOUR, step=10)
    assert set(host.changes) == {1, 2} and host.changes.count(2) <= 6


@pytest.mark.parametrize(("slot_cores", "slots"), [(1.9, 1), (1, 2), (0.25, 8)])
def test_two_cores_without_a_gpu_settle_and_never_step_back(slot_cores, slots):
    host = Host(gpus=0, gpu_share=0, cores=2, slot_cores=slot_cores, load=2, noise=0.05).run(HOUR)
    assert host.changes == sorted(host.changes) and working(host) == slots
    assert [decision.reason for decision in host.decisions if not decision.opened] == ["cores"]


def test_each_gpu_begins_with_a_slot_and_they_grow_alike():
    host = Host(gpus=3, gpu_share=0.5).run(700)
    assert (host.decisions[0].reason, host.decisions[0].opened) == ("start", [1, 2])
    assert sorted(number % 3 for number in host.slots.keys() - host.leaving) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("listed", [True, False])
def test_room_is_left_for_a_large_town_that_is_yet_to_come(listed):
    host = Host(gpu_share=0.05, gpu_gb=48, slot_gb={"Town01": 5, "Town12": 10}, towns=["Town01"], listed=listed)
    assert working(host.run(900)) == 4
    host.towns = ["Town12"]
    assert working(host.run(900)) == 4 and not host.overfull


def test_the_hosts_memory_is_a_limit_too():
    host = Host(gpu_share=0.05, host_gb=16).run(900)
    assert working(host) == 3 and host.decisions[-1].reason == "memory" and HOST_MEMORY in host.decisions[-1].text


@pytest.mark.parametrize("listed", [True, False])
def test_it_makes_way_for_a_neighbour_and_grows_again_when_that_has_gone(listed):
    host = Host(gpu_share=0.05, gpu_gb=44, listed=listed).run(900)
    assert working(host) == 8
    host.neighbour_gb = {"GPU 0": 30}
    shed = host.run(2).decisions[-1]
    assert (shed.reason, shed.needs["GPU 0"]) == ("memory", 4e9) and shed.slots < 8
    assert len(host.slots) == 8, "a slot that is shed finishes its route"
    assert len(host.run(1800).slots) <= 3
    host.neighbour_gb = {}
    assert working(host.run(900)) == 8


def test_a_neighbour_on_one_gpu_costs_only_that_gpus_slots():
    host = Host(gpus=2, gpu_share=0.05, gpu_gb=22).run(900)
    host.neighbour_gb = {"GPU 1": 21}
    assert sorted(host.run(1800).slots) == [0, 2, 4, 6]


def test_a_slot_that_runs_out_is_shed_and_comes_back_later_but_the_last_one_stays():
    host = Host(gpu_share=0.05, most=2).run(400)
    host.obey(host.controller.ran_out(0))
    assert host.decisions[-1].shed == [0] and host.controller.ran_out(1) is None
    assert working(host.run(10)) == 1
    assert working(host.run(900)) == 2


def test_slots_that_an_agent_no_longer_has_the_cores_for_are_given_up():
    host = Host(gpus=0, gpu_share=0, cores=2, slot_cores=0.25, load=2).run(900)
    host.slot_cores = 1
    assert working(host.run(HOUR)) <= 4


def test_slots_that_the_daemon_has_no_tasks_for_are_not_asked_for_again_and_again():
    host = Host()
    host.obey = lambda decision: decision and host.decisions.append(decision)
    assert 1 <= len(host.run(HOUR).changes) <= 3


def test_slots_stay_within_the_limit_on_threads_and_are_shed_when_others_take_them():
    host = Host(gpu_share=0.05, thread_room=700, load=1).run(600)
    assert host.changes == [2, 4, 5]
    assert host.decisions[-1].text.endswith("pids.max leaves the slots 700 threads, and each needs up to 100")
    host.thread_room = 400
    assert host.run(60).changes == [2, 4, 5, 3]


def test_a_tight_limit_on_threads_delays_the_other_gpus_until_a_slot_is_measured():
    host = Host(gpus=4, gpu_share=1, thread_room=1000, load=1).run(400)
    assert host.changes[:2] == [2, 4]
    assert sorted(host.decisions[0].opened + host.decisions[1].opened) == [1, 2, 3]
