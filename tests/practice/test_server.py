"""The process, its command line, and the RPC port as a plain socket sees it."""

import contextlib
import select
import socket

import msgpack
import psutil
import pytest

from loopd.config.simulator import Ports
from loopd.errors import InputError
from loopd.practice.faults import InjectedFault
from tests.support import loopd
from tests.support.simulator import BLOCK, port_block, simulator


class Caller:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", int(port)), timeout=60)
        self._replies = msgpack.Unpacker(self.socket.makefile("rb", buffering=0))

    def send(self, method, *arguments):
        self.socket.sendall(msgpack.packb([0, 1, method, [[False], *arguments]]))

    def receive(self):
        """The error and the result."""
        return next(self._replies)[2:]

    def call(self, method, *arguments):
        self.send(method, *arguments)
        error, result = self.receive()
        return error or result[0][-1]


@pytest.fixture(scope="module")
def port():
    with simulator(faults=["stale-tm=8000"]) as port:
        yield port


@pytest.fixture
def caller(port):
    caller = Caller(port)
    with contextlib.closing(caller.socket):
        yield caller


def test_it_listens_on_two_loopback_ports(port):
    sockets = psutil.Process(port.process.pid).net_connections()
    assert {one.laddr for one in sockets if one.status == "LISTEN"} == {("127.0.0.1", port), ("127.0.0.1", port + 1)}


def test_blocks_of_test_ports_never_overlap():
    with contextlib.ExitStack() as stack:
        firsts = [stack.enter_context(port_block()) for _ in range(120)]  # drawn freely, two would be equal
    assert len(set(firsts)) == 120
    assert max(firsts) + BLOCK <= Ports().first


def test_unknown_and_malformed_calls_get_an_error(caller, port):
    assert "no call 'fly'" in caller.call("fly")
    assert "no call '_run'" in caller.call("_run")
    assert "spawn_actor failed" in caller.call("spawn_actor", 1)
    assert "no call 'fly'" in port.output()
    assert caller.call("version") == "0.9.16"


def test_a_client_of_another_protocol_is_dropped(caller, port):
    with socket.create_connection(("127.0.0.1", int(port)), timeout=60) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert browser.recv(1) == b""
    assert caller.call("version") == "0.9.16"


def test_a_traffic_manager_entry_stays_until_destroyed_and_is_on_loopback(caller):
    assert caller.call("add_traffic_manager_running", ["192.0.2.1", 8001])
    caller.call("load_new_episode", "Practice", True, 0)
    assert caller.call("get_traffic_manager_running", 8001) == ["127.0.0.1", 8001]
    caller.call("destroy_traffic_manager", 8001)
    assert [caller.call("is_traffic_manager_running", number) for number in (8000, 8001)] == [True, False]


def test_a_tick_is_answered_only_after_the_traffic_manager_has_finished_its_step(caller):
    caller.call("get_vehicle_light_states")
    caller.send("apply_batch", [], False)
    caller.receive()
    caller.send("tick_cue")
    select.select([caller.socket], [], [], 0.02)  # long enough for an early answer to come
    caller.send("get_episode_settings")
    assert [type(caller.receive()[1][0][1]) for _ in range(2)] == [list, int]


def test_it_ends_quietly_on_sigterm_with_clients_connected():
    with simulator() as port, socket.create_connection(("127.0.0.1", port + 1)):
        caller = Caller(port)
        assert caller.call("version")
        port.process.terminate()
        assert port.process.wait(60) == 0
        assert len(port.output().splitlines()) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "Address already in use"),
        (["--version", "0.9"], "0.9.15, 0.9.16, 0.10.0"),
        (["--maps", "no"], "not a folder"),
    ],
)
def test_bad_options_are_explained(options, words, tmp_path):
    with port_block() as port, socket.create_server(("127.0.0.1", port + 1)):
        done = loopd("sim", "--port", port, *options, cwd=tmp_path)
    assert done.returncode == 2
    assert words in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("crahs", "Did you mean 'crash'"),
        ("crash@0", "TICK from 1"),
        ("crash:always@3", r"crash\[@TICK\]\[:always\]"),
        ("no-echo@3", "as no-echo."),
        ("stale-tm", "stale-tm=PORT"),
    ],
)
def test_a_misspelt_fault_is_explained(text, words):
    with pytest.raises(InputError, match=words):
        InjectedFault.parse(text)
