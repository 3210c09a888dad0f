import asyncio

import pytest

from loopd.practice.rpc import ManagerPace


@pytest.mark.parametrize(
    ("calls", "is_held"),
    [
        (["get_vehicle_light_states", "apply_batch"], True),
        (["get_vehicle_light_states", "get_episode_settings", "apply_batch"], False),
    ],
    ids=["the manager's batch", "the application's, after a step that sent none"],
)
async def test_a_tick_waits_only_for_a_manager_that_has_just_stepped(monkeypatch, calls, is_held):
    monkeypatch.setattr("loopd.practice.rpc.MANAGER_GAP", 0)
    pace = ManagerPace()
    for call in calls:
        pace.saw(call)
    tick = asyncio.create_task(pace.wait())
    await asyncio.sleep(0)
    assert tick.done() != is_held
    pace.saw("get_episode_settings")
    await tick
