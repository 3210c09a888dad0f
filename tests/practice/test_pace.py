import asyncio
import itertools
import math
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import loopd.practice.pace
from loopd.practice.pace import MAX_CALLS, RPC_THREAD, Pace
from tests.support.simulator import BLOCK, simulator

NEW = ["add_traffic_manager_running"]
STEP = [*NEW, "get_vehicle_light_states", "apply_batch", "get_episode_settings"]
UNSEEN = ("127.0.0.1", 0)
BUSY_CLIENT = """
import pathlib, socket, sys, time

link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
pathlib.Path("/proc/self/comm").write_text(sys.argv[3])
end = time.process_time() + float(sys.argv[2])
link.send(b"busy")
while time.process_time() < end:
    pass
print("done", flush=True)
link.recv(1)
"""


def pace_after(calls, link=None):
    pace = Pace(link.getpeername(), link.getsockname()) if link else Pace(UNSEEN, UNSEEN)
    for call in calls:
        pace.saw(call)
    return pace


@contextmanager
def busy_client(seconds, thread="client"):
    """A process that has begun to work for this long, and its link. Its one thread never waits for the GIL."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [sys.executable, "-c", BUSY_CLIENT, str(server.getsockname()[1]), str(seconds), thread]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
            try:
                with server.accept()[0] as link:
                    assert link.recv(4) == b"busy"
                    yield client, link
            finally:
                client.kill()


def has_finished(client):
    """Told through a pipe, as what is sent on the link can arrive after its sender has gone to sleep."""
    return bool(select.select([client.stdout], [], [], 0)[0])


@pytest.mark.parametrize(
    ("calls", "is_held"),
    [
        (["get_vehicle_light_states", "apply_batch"], True),
        (["get_vehicle_light_states", "get_episode_settings", "apply_batch"], False),
    ],
    ids=["the manager's batch", "the application's, after a step that sent none"],
)
async def test_a_tick_waits_only_for_a_manager_that_has_just_stepped(calls, is_held):
    pace = pace_after(calls)
    tick = asyncio.create_task(pace.wait_for_manager())
    await asyncio.sleep(0)
    assert tick.done() != is_held
    pace.saw("get_episode_settings")
    await tick


@pytest.mark.parametrize(
    ("calls", "taken"),
    [
        (["get_episode_settings", "get_actors_by_id", "get_vehicle_light_states", "get_episode_settings"], 4),
        (["get_episode_settings"] * 2 * MAX_CALLS, MAX_CALLS),
    ],
    ids=["a new manager's first step", "an asynchronous manager"],
)
async def test_a_tick_waits_while_the_manager_sleeps_only_for_replies(monkeypatch, calls, taken):
    pace, to_come = pace_after(NEW), list(calls)

    async def wake_and_call(gap):
        if to_come:
            pace.saw(to_come.pop(0))

    monkeypatch.setattr(pace, "_wait_for_threads", wake_and_call)
    await pace.wait_for_manager()
    assert len(calls) - len(to_come) == taken


@pytest.mark.parametrize(
    ("calls", "wait"), [(NEW, Pace.wait_for_manager), (STEP, Pace.wait_for_manager), ([], Pace.wait_for_streams)]
)
async def test_a_tick_or_a_load_waits_until_the_clients_threads_sleep(monkeypatch, calls, wait):
    monkeypatch.setattr("loopd.practice.pace.SLEEP_TIMEOUT", 90)
    with busy_client(0.5) as (client, link):
        await wait(pace_after(calls, link))
        assert has_finished(client)


async def test_a_thread_that_is_held_up_in_its_work_is_not_asleep(monkeypatch):
    def look_then_resume(thread):
        status = read_status(thread)
        if next(looks) == 3:
            client.send_signal(signal.SIGCONT)
        return status

    read_status, looks = loopd.practice.pace._status, itertools.count()
    monkeypatch.setattr("loopd.practice.pace._status", look_then_resume)
    monkeypatch.setattr("loopd.practice.pace.SLEEP_TIMEOUT", 90)
    with busy_client(0.5) as (client, link):
        client.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, client.pid, os.WSTOPPED)
        await pace_after(STEP, link).wait_for_manager()
        assert has_finished(client)


@pytest.mark.parametrize(("thread", "patience"), [("client", 0.05), ("numpy", math.inf)])
async def test_a_thread_that_never_sleeps_does_not_stop_the_ticks(monkeypatch, thread, patience):
    monkeypatch.setattr("loopd.practice.pace.SLEEP_TIMEOUT", patience)
    with busy_client("inf", thread) as (client, link):
        await pace_after(STEP, link).wait_for_manager()
        assert not has_finished(client)


async def test_a_client_that_cannot_be_seen_is_reported_once(capsys):
    pace = pace_after(STEP)
    await pace.wait_for_manager()
    await pace.wait_for_manager()
    assert capsys.readouterr().out.count("Cannot find the client's process") == 1


async def test_another_connection_from_the_same_port_is_not_the_client(capsys):
    with busy_client("inf") as (_, link):
        await Pace(link.getpeername(), UNSEEN).wait_for_streams()
    assert "Cannot find the client's process" in capsys.readouterr().out


def test_every_client_names_its_rpc_thread(practise, version):
    def threads(ground):
        import pathlib

        ground.client.get_server_version()  # the thread names itself when it first runs
        return "".join(path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/stat"))

    assert RPC_THREAD.decode() in practise(threads, version=version)


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_new_manager_that_falls_asleep_slowly_does_not_miss_its_first_tick(in_client, version, tmp_path, monkeypatch):
    def first_tick(ground, offset):
        ground.client.get_trafficmanager(ground.port + offset).set_synchronous_mode(True)
        return ground.client.get_world().tick()

    def frames(_):
        with simulator(version) as port:
            return [in_client(port, first_tick, offset, version=version, timeout=30) for offset in range(3, BLOCK)]

    library = tmp_path / "drowsy.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("drowsy.c")], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    with ThreadPoolExecutor(3 * os.cpu_count()) as pool:  # the race needs a busy host
        for ticked in pool.map(frames, range(3 * os.cpu_count())):
            assert ticked == sorted(set(ticked))
