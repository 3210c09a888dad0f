import asyncio
import math
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from loopd.practice.pace import RPC_THREAD, Pace

STEP = ["get_vehicle_light_states", "apply_batch", "get_episode_settings"]
UNSEEN = ("127.0.0.1", 0)
BUSY_CLIENT = """
import pathlib, socket, sys, time

link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
pathlib.Path("/proc/self/comm").write_text(sys.argv[3])
end = time.process_time() + float(sys.argv[2])
link.send(b"busy")
while time.process_time() < end:
    pass
link.send(b"done")
link.recv(1)
"""


def pace_after(calls, link=None):
    pace = Pace(link.getpeername(), link.getsockname()) if link else Pace(UNSEEN, UNSEEN)
    for call in calls:
        pace.saw(call)
    return pace


@contextmanager
def busy_client(seconds, thread="client"):
    """The link to a process that has begun to work for this long. It has one thread, which never waits for the GIL."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [sys.executable, "-c", BUSY_CLIENT, str(server.getsockname()[1]), str(seconds), thread]
        with subprocess.Popen(command) as client:
            try:
                with server.accept()[0] as link:
                    assert link.recv(4) == b"busy"
                    yield link
            finally:
                client.kill()


@pytest.mark.parametrize(
    ("calls", "is_held"),
    [
        (["get_vehicle_light_states", "apply_batch"], True),
        (["get_vehicle_light_states", "get_episode_settings", "apply_batch"], False),
    ],
    ids=["the manager's batch", "the application's, after a step that sent none"],
)
async def test_a_tick_waits_only_for_a_manager_that_has_just_stepped(monkeypatch, calls, is_held):
    monkeypatch.setattr("loopd.practice.pace.GAP", 0)
    pace = pace_after(calls)
    tick = asyncio.create_task(pace.wait_for_manager())
    await asyncio.sleep(0)
    assert tick.done() != is_held
    pace.saw("get_episode_settings")
    await tick


@pytest.mark.parametrize(("calls", "wait"), [(STEP, Pace.wait_for_manager), ([], Pace.wait_for_streams)])
async def test_a_tick_or_a_load_waits_until_the_clients_threads_sleep(monkeypatch, calls, wait):
    monkeypatch.setattr("loopd.practice.pace.SLEEP_PATIENCE", 90)
    with busy_client(0.5) as link:
        await wait(pace_after(calls, link))
        assert link.recv(4, socket.MSG_DONTWAIT) == b"done"


@pytest.mark.parametrize(("thread", "patience"), [("client", 0.05), ("numpy", math.inf)])
async def test_a_thread_that_never_sleeps_does_not_stop_the_ticks(monkeypatch, thread, patience):
    monkeypatch.setattr("loopd.practice.pace.SLEEP_PATIENCE", patience)
    with busy_client("inf", thread) as link:
        await pace_after(STEP, link).wait_for_manager()
        with pytest.raises(BlockingIOError):
            link.recv(4, socket.MSG_DONTWAIT)


async def test_a_client_that_cannot_be_seen_is_reported_once(capsys):
    pace = pace_after(STEP)
    await pace.wait_for_manager()
    await pace.wait_for_manager()
    assert capsys.readouterr().out.count("Cannot see the client's process") == 1


async def test_another_connection_from_the_same_port_is_not_the_client(capsys):
    with busy_client("inf") as link:
        await Pace(link.getpeername(), UNSEEN).wait_for_streams()
    assert "Cannot see the client's process" in capsys.readouterr().out


def test_every_client_names_its_rpc_thread(practise, version):
    def threads(ground):
        import pathlib

        ground.client.get_server_version()  # the thread names itself when it first runs
        return "".join(path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/stat"))

    assert RPC_THREAD.decode() in practise(threads, version=version)
