"""The order of a frame, which is CARLA's, as plain sockets and the real clients see it."""

import asyncio
import struct
from types import SimpleNamespace

import msgpack
import pytest

from loopd.practice.dialects import DIALECTS
from loopd.practice.faults import Faults
from loopd.practice.geometry import Pose
from loopd.practice.protocol import EPISODE_STREAM
from loopd.practice.rpc import Connection
from loopd.practice.simulator import PracticeSimulator
from loopd.practice.town import Towns


@pytest.fixture
def server():
    """A simulator with one client, and all that it sends, in order."""
    simulator, sent = PracticeSimulator(DIALECTS["0.9.16"], Towns(None), Faults([], None), stream_port=1), []
    socket = SimpleNamespace(setsockopt=lambda *_: None)
    writer = SimpleNamespace(
        get_extra_info=lambda name: socket if name == "socket" else ("127.0.0.1", 0),
        is_closing=lambda: False,
        write=lambda _: sent.append("reply"),
    )
    simulator.streams.has_subscriber = lambda _: True
    simulator.streams.publish = lambda stream, message: sent.append(
        ("snapshot", *struct.unpack_from("<Q", message, 52)) if stream == EPISODE_STREAM else "sensor"
    )
    connection = Connection(simulator, writer)

    async def call(method, *arguments):
        sent.clear()
        reader = asyncio.StreamReader()
        reader.feed_data(msgpack.packb([0, 1, method, [[False], *arguments]]))
        reader.feed_eof()
        await connection.serve(reader)
        await asyncio.gather(*connection._held)
        return sent

    return simulator, call


async def test_a_tick_is_answered_before_its_snapshot_and_the_sensors_come_last(server):
    simulator, call = server
    simulator.spawn(simulator.library["sensor.other.gnss"].description(simulator.dialect), Pose())
    assert await call("tick_cue") == ["reply", ("snapshot", simulator.episode), "sensor"]


async def test_a_load_is_answered_at_once_and_done_after_the_next_frame(server):
    simulator, call = server
    old = simulator.episode
    assert await call("load_new_episode", "Practice", False, 0) == ["reply"]
    assert await call("tick_cue") == ["reply", ("snapshot", old)]
    assert await call("tick_cue") == ["reply", ("snapshot", simulator.episode)]
    assert simulator.episode != old


@pytest.mark.parametrize("version", ["0.9.15", "0.9.16"])
def test_a_new_client_of_a_synchronous_world_sees_no_actor_until_a_tick(practise, version):
    def leave_a_car(ground):
        ground.load()
        ground.car()
        return ground.tick()

    def count(ground):
        world = ground.client.get_world()
        ground.client.get_available_maps()
        before = len(world.get_actors())
        world.tick()
        return before, len(world.get_actors().filter("vehicle.*"))

    practise(leave_a_car, version=version)
    assert practise(count, version=version) == [0, 1]
