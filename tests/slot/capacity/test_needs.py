import pytest

from loopd.journal.values import HOST_MEMORY, HostReading, MemoryReading
from loopd.slot.capacity.needs import Needs, crowding, shortage
from loopd.slot.capacity.samples import DriveSample, Sample, SlotSample

GB = 10**9


def sample(free, *held, town=None):
    gpu = MemoryReading(name="GPU 0", total=24 * GB, used=(24 - free) * GB)
    memory = MemoryReading(name=HOST_MEMORY, total=64 * GB, used=0)
    drive = DriveSample(1, "a", "1", town, 100, 10) if town else None
    slots = {number: SlotSample({"GPU 0": size * GB}, 0, drive) for number, size in enumerate(held)}
    return Sample(0, HostReading(name="h", memory=memory, gpus=[gpu], cores=8, free_cores=8), slots)


def measured(**towns):
    needs = Needs(lambda _: ["GPU 0", HOST_MEMORY], towns)
    for town, size in towns.items():
        needs.see(sample(24 - size, size, town=town))
        needs.end_route(0, ran_out=False)
    return needs


def test_a_slot_waits_only_if_even_the_lightest_route_would_not_fit():
    needs = measured(Town01=6, Town12=13)
    assert shortage(sample(2, 4), 0, [], needs, None) is None
    assert shortage(sample(1, 4), 0, [], needs, None) == "GPU 0 has 5.0 GB free for this slot, which needs 6.0 GB"


def test_two_slots_do_not_count_on_the_same_memory():
    needs = measured(Town01=6)
    assert shortage(sample(10, 0, 0), 0, [], needs, None) is None
    assert shortage(sample(10, 0, 0), 1, [0], needs, None)


def test_a_slot_that_was_crowded_out_waits_for_room_for_the_heaviest_route():
    needs, crowded = measured(Town01=6, Town12=13), sample(8, 0)
    assert shortage(crowded, 0, [], needs, crowded)
    assert shortage(sample(13, 0), 0, [], needs, crowded) is None


def test_before_anything_has_driven_it_waits_for_others_to_free_some():
    needs, crowded = measured(), sample(3, 0)
    assert shortage(crowded, 0, [], needs, None) is None
    assert shortage(crowded, 0, [], needs, crowded)
    assert shortage(sample(20, 0), 0, [], needs, crowded) is None


def test_a_full_gpu_holds_up_a_real_simulator_but_not_a_slot_that_does_not_use_it():
    assert shortage(sample(0, 0), 0, [], measured(), None, least_gpu=2 * GB)
    assert shortage(sample(0, 0), 0, [], measured(), None) is None
    assert shortage(sample(0, 0), 0, [], measured(Town01=0), None) is None


def test_a_route_that_took_all_there_was_is_not_the_measure_of_the_others():
    needs = measured(Town01=6)
    needs.see(sample(0, 24, town="Town01"))
    needs.end_route(0, ran_out=True)
    assert needs.most("GPU 0") == 6 * GB


@pytest.mark.parametrize(
    ("host_used", "gpu_used", "held", "crowded"),
    [
        (30, 0, {}, False),
        (95, 0, {}, True),
        (95, 0, {HOST_MEMORY: 60}, False),
        (30, 9, {"GPU 0": 8}, False),
        (30, 14, {"GPU 0": 8}, True),
    ],
)
def test_only_what_others_hold_of_the_agents_memories_is_crowding(host_used, gpu_used, held, crowded):
    gpus = [MemoryReading(name="GPU 0", total=24, used=gpu_used), MemoryReading(name="GPU 1", total=24, used=24)]
    memory = MemoryReading(name=HOST_MEMORY, total=100, used=host_used)
    sample = Sample(0, HostReading(name="h", memory=memory, gpus=gpus, cores=1, free_cores=1), {0: SlotSample(held)})
    assert crowding(sample, 0, ["GPU 0"]).crowded == crowded
