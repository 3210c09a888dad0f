import os
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from loopd.contract.wire import Conversation, Kind, WireError
from loopd.worker.model.link import ModelLink
from loopd.worker.model.segments import MAX_SEGMENTS


def tcp_pair():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return socket.create_connection(listener.getsockname()), listener.accept()[0]


@pytest.fixture(params=[socket.socketpair, tcp_pair])
def carry(request):
    """Takes arrays to the model server's end, hands them to `agent`, and answers."""
    child, server = map(ModelLink, request.param())
    child.send(Kind.START, {})
    server.receive()
    server.send(Kind.READY, {})
    child.receive()

    def carry(arrays, agent):
        sending = pool.submit(child.send, Kind.STEP, {}, arrays)
        agent(server.receive().arrays)
        sending.result()
        server.send(Kind.CONTROL, {})
        child.receive()

    carry.shared_copy = child.shared_copy
    with ThreadPoolExecutor(1) as pool:
        yield carry
        child.close()
        server.close()


def picture(value):
    return np.full((200, 400, 4), value, np.uint8)


def test_arrays_arrive_equal_and_writable(carry):
    chance = np.random.default_rng(0)
    sent = {
        "read-only": np.frombuffer(chance.bytes(2**24), np.uint8).reshape(2048, 2048, 4),
        "reversed": chance.random((9000, 4), np.float32)[:, ::-1],
        "small and reversed": chance.random((5, 4), np.float32)[:, ::-1],
        "empty": np.zeros((0, 4), np.float32),
        "gnss": chance.random(3),
    }
    got = {}
    carry(sent, got.update)
    assert list(got) == list(sent)
    for name, array in sent.items():
        np.testing.assert_array_equal(got[name], array, strict=True)
        assert got[name].flags.writeable


@pytest.mark.parametrize("part", [lambda image: image, lambda image: image[:, :, :3].T, memoryview])
def test_what_the_agent_keeps_stays_intact(carry, part):
    kept = []
    for tick in range(MAX_SEGMENTS + 8):
        carry({"camera": picture(tick)}, lambda arrays: kept.append(part(arrays["camera"])))
    assert [set(np.unique(each)) for each in kept] == [{tick} for tick in range(MAX_SEGMENTS + 8)]


@pytest.mark.parametrize("carry", [socket.socketpair], indirect=True)
def test_memory_that_the_agent_has_let_go_is_used_again(carry):
    places, descriptors = set(), set()
    for tick in range(10):
        carry({"camera": picture(tick)}, lambda arrays: places.add(arrays["camera"].ctypes.data))
        descriptors.add(len(os.listdir("/proc/self/fd")))
    assert len(places) == len(descriptors) == 1
    with open("/proc/self/maps") as maps:
        assert any(line.startswith(f"{min(places):x}-") and "memfd:loopd" in line for line in maps)


@pytest.mark.parametrize("carry", [socket.socketpair], indirect=True)
def test_a_shared_copy_is_not_copied_again_nor_overwritten_while_either_end_holds_it(carry):
    waiting, kept = carry.shared_copy(picture(99)), []
    for tick in range(5):
        carry({"camera": carry.shared_copy(picture(tick))}, lambda arrays: kept.append(arrays["camera"]))
    carry({"whole": waiting, "again": waiting, "upside down": waiting[::-1]}, lambda got: kept.extend(got.values()))
    waiting[:] = 7
    assert [set(np.unique(each)) for each in kept] == [{0}, {1}, {2}, {3}, {4}, {7}, {99}, {99}]


def step_from(fields, payload=b""):
    """What the model server's end makes of these bytes, sent one at a time."""
    ours, theirs = socket.socketpair()
    link, conversation = ModelLink(theirs), Conversation(greeted=True)
    ours.sendall(conversation.encode(Kind.START, {"arrays": [], "held": []}))
    link.receive()
    link.send(Kind.READY, {})
    conversation.encode(Kind.READY, {})
    with ours, theirs, ThreadPoolExecutor(1) as pool:
        receiving = pool.submit(link.receive)
        for byte in conversation.encode(Kind.STEP, {"held": [], **fields}, len(payload)) + payload:
            ours.sendall(bytes([byte]))
        return receiving.result()


def test_a_message_may_arrive_in_any_pieces():
    assert step_from({"arrays": [["a", "|u1", [3], None]]}, b"\1\2\3").arrays["a"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "described",
    [
        ["a", "|u1", [2**30, 2**30], None],
        ["a", "|O", [0], None],
        ["a", "|u1", [-1], None],
        ["a", "|u1", [8], 0],
        ["a"],
    ],
)
def test_an_array_that_is_not_as_announced_is_refused(described):
    with pytest.raises(WireError):
        step_from({"arrays": [described]})
