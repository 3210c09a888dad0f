import os

import pytest

from loopd.process.memory import Memory, crowding, host_memory

IDLE = Memory("the host's memory", total=100, used=30, own=10)


@pytest.mark.parametrize(
    ("host", "gpus", "crowded"),
    [
        (IDLE, [], False),
        (IDLE._replace(used=95), [], True),
        (IDLE._replace(used=95, own=60), [], False),
        (IDLE, [Memory("GPU 0", total=24, used=9, own=8)], False),
        (IDLE, [Memory("GPU 0", total=24, used=14, own=8)], True),
    ],
)
def test_only_what_others_hold_is_crowding(host, gpus, crowded):
    assert crowding(host, gpus).crowded == crowded


def test_a_process_of_the_slot_is_not_among_the_others():
    assert host_memory([os.getpid()]).own > host_memory().own == 0
