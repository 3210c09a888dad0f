import asyncio
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.contract import wire
from loopd.contract.wire import HEADER, MAGIC, VERSION, Conversation, Hello, Kind, WireError

HELLO = Hello(VERSION, "模型", 42, 1.5, "secret")


def header(kind, number=0, json_bytes=2, array_bytes=0, version=VERSION):
    return HEADER.pack(MAGIC, version, kind, number, json_bytes, array_bytes)


def after(*kinds):
    conversation = Conversation()
    for kind in kinds:
        conversation.encode(kind, {})
    return conversation


async def test_an_asyncio_reader_takes_the_hello_and_no_more():
    reader = asyncio.StreamReader()
    reader.feed_data(wire.encode_hello(HELLO) + b"what follows")
    reader.feed_eof()
    length = wire.hello_length(await reader.readexactly(HEADER.size))
    assert wire.decode_hello(await reader.readexactly(length)) == HELLO
    assert await reader.read() == b"what follows"


def test_the_wire_needs_no_numpy():
    code = "import sys, loopd.contract.wire; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_version_1_keeps_its_bytes():
    expected = b"LOOP\0\1\0\2\0\0\0\1\0\0\0\7" + bytes(8) + b'{"a":1}'
    assert Conversation(greeted=True).encode(Kind.START, {"a": 1}) == expected


DRIVING = (Kind.HELLO, Kind.START, Kind.READY)


@pytest.mark.parametrize(
    ("before", "data", "cause"),
    [
        ((), b"GET / HTTP/1.1\r\nHost: x\r\n"[: HEADER.size], "does not use loopd's protocol"),
        ((), header(Kind.HELLO, version=2), "version 2, not 1"),
        ((), header(99), "no message of kind 99"),
        ((), header(Kind.STEP), "STEP cannot come first"),
        ((), header(Kind.HELLO, json_bytes=wire.MAX_HELLO_BYTES + 1), "over the limit"),
        ((), header(Kind.HELLO, array_bytes=1), "over the limit"),
        (DRIVING, header(Kind.CONTROL, 3), "CONTROL cannot follow READY"),
        (DRIVING, header(Kind.STEP, 3, json_bytes=wire.MAX_JSON_BYTES + 1), "over the limit"),
        (DRIVING, header(Kind.STEP, 3, array_bytes=wire.MAX_ARRAY_BYTES + 1), "over the limit"),
        ((*DRIVING, Kind.STEP, Kind.CONTROL, Kind.STEP), header(Kind.CONTROL, 4), "number 4, but 6 was expected"),
    ],
)
def test_a_bad_header_is_refused_by_its_cause(before, data, cause):
    with pytest.raises(WireError, match=cause):
        after(*before).accept(data)


@pytest.mark.parametrize(
    "body",
    [b"[]", b"\xff", b"[" * 100_000, b"{}", json.dumps({**HELLO._asdict(), "pid": "42"}).encode()],
    ids=["list", "bytes", "nested", "empty", "type"],
)
def test_a_bad_hello_is_refused(body):
    with pytest.raises(WireError):
        wire.decode_hello(body)


@given(st.data())
def test_both_ends_agree_on_any_legal_conversation(data):
    sender, receiver = Conversation(), Conversation()
    for number in range(20):
        if not wire.MOVES[sender.last]:
            break
        kind = data.draw(st.sampled_from(wire.MOVES[sender.last]))
        assert receiver.accept(sender.encode(kind, {})[: HEADER.size]) == (kind, number, 2, 0)
        sender, receiver = receiver, sender
