"""Launching CARLA on hosts as they really are: adapters, containers, Vulkan, neighbours and idle time."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tomllib
import uuid
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest

from loopd.config.plan import load_plan
from loopd.config.simulator import SimulatorSettings
from loopd.journal.events import Note, WaitBegan
from loopd.journal.values import MemoryReading
from loopd.process import nvidia, ports
from loopd.process.orphan_reaper import orphan_reaper
from loopd.slot.capacity.watch import HostWatch
from loopd.slot.interface import Faulted
from loopd.slot.runners import runner_for
from loopd.slot.simulator import adapters, pause
from loopd.slot.simulator.footprint import Footprint, footprint
from loopd.slot.slot import LocalSlot
from tests.slot.test_simulators import managed
from tests.support import LOOPD, loopd, until
from tests.support.mock_host import BANNER, SERVER_BYTES, MockHost
from tests.support.nvidia import GB, cards, install
from tests.support.runs import start, write_config
from tests.support.simulator import port_block, simulator

ARGUMENTS = ["-carla-rpc-port={port}", "-graphicsadapter={gpu}"]


@pytest.fixture(autouse=True)
def a_new_host(monkeypatch):
    monkeypatch.setattr(adapters, "_found", {})
    monkeypatch.setattr(adapters, "_unmeasurable", set())
    monkeypatch.setattr(adapters, "_proven", set())
    # So that other tests' launches do not take turns with these.
    claims, host = ports.claims, uuid.uuid4().hex
    monkeypatch.setattr(ports, "claims", lambda claim, name: claims(claim, name.replace("launch", host)))


@asynccontextmanager
async def slot_of(folder, **tables):
    plan, events = load_plan(write_config(folder, **tables)), []
    with orphan_reaper(1) as reaper:
        watch = HostWatch(plan, events.append)
        slot = LocalSlot(0, events.append, runner_for(plan), reaper, folder / "run", watch)
        try:
            yield slot, watch, events
        finally:
            await slot.close()


def gpu(number, used, held=None):
    return nvidia.Gpu(MemoryReading(name=f"GPU {number}", total=80 * GB, used=used * GB // 10), held or {})


LANDINGS = {
    "listed": ([[gpu(0, 1), gpu(1, 0)], [gpu(0, 1, {7: 5_000_000}), gpu(1, 60, {7: 6 * GB})]], ("GPU 1", 0)),
    "unlisted": ([[gpu(0, 10), gpu(1, 10)], [gpu(0, 10), gpu(1, 70)]], ("GPU 1", 6 * GB)),
    "a neighbour grew too": ([[gpu(0, 10), gpu(1, 10)], [gpu(0, 50), gpu(1, 70)]], ("GPU 0", 4 * GB)),
    "only a neighbour grew": ([[gpu(0, 10)], [gpu(0, 30)]], (None, 0)),
    "listed others grew": ([[gpu(0, 10, {3: GB})], [gpu(0, 200, {3: 9 * GB, 4: 11 * GB})]], (None, 0)),
    "another slot stopped": ([[gpu(0, 70)], [gpu(0, 10)], [], [gpu(0, 70)]], ("GPU 0", 6 * GB)),
    "under another pid": ([[gpu(0, 0)], [gpu(0, 60, {99: 6 * GB})]], ("GPU 0", 6 * GB)),
    "already running": ([[gpu(0, 260, {3: 20 * GB})]], ("GPU 0", 6 * GB)),
    "too much to be CARLA": ([[gpu(0, 700)]], ("GPU 0", 12 * GB)),
}


@pytest.mark.parametrize(("readings", "expected"), LANDINGS.values(), ids=LANDINGS)
def test_where_a_simulator_landed(readings, expected):
    assert footprint({7}, {4}, readings, "GPU 0")[1:] == expected


def search(monkeypatch, landings, command=ARGUMENTS, readable=True, unlisted=0):
    """The numbers that are tried for GPU 1 of two, if each lands as listed, and the problem that is left."""
    install(monkeypatch, cards(2))
    nvidia.find_gpus()
    tried, searching = [], adapters.AdapterSearch(SimulatorSettings(kind="managed", command=command, gpus=[1]), 0)
    searching.see_before([gpu(1, 0)] * readable)
    while True:
        tried.append(searching.adapter)
        if not searching.goes_on(landed := Footprint((), landings[searching.adapter], unlisted)):
            return tried, searching.settle(landed)


def test_the_adapter_that_worked_is_tried_first_until_it_moves(monkeypatch):
    assert search(monkeypatch, ["GPU 0", None, "GPU 1"]) == ([1, 2], None)
    assert search(monkeypatch, ["GPU 0", None, "GPU 1"]) == ([2], None)
    assert search(monkeypatch, ["GPU 1", "GPU 0", None, None]) == ([2, 3, 0], None)


def test_a_simulator_that_is_seen_on_no_gpu_is_searched_for_once(monkeypatch):
    tried, problem = search(monkeypatch, [None] * 4)
    assert (tried, problem.warning) == ([1, 2, 3, 0, 1], True)
    assert search(monkeypatch, [None] * 4) == ([1], None)


def test_a_simulator_is_never_left_on_a_gpu_that_it_was_not_given(monkeypatch):
    _, problem = search(monkeypatch, ["GPU 0"] * 4)
    assert not problem.warning and "renders on GPU 0, and no value of {gpu} puts it on GPU 1" in problem.text


def test_no_other_gpu_is_tried_without_a_reason(monkeypatch):
    engine = ["engine", "device={gpu}", "{port}"]
    assert search(monkeypatch, [None] * 4, readable=False) == ([1], None)
    assert search(monkeypatch, [None] * 4, engine) == ([1], None)
    assert search(monkeypatch, ["GPU 0"] * 4, engine, unlisted=6 * GB) == ([1], None)
    assert search(monkeypatch, [None, "GPU 0", "GPU 1"], ["./wrapper.sh", "{gpu}", "{port}"]) == ([1, 2], None)


def test_all_gpus_launch_in_turn_until_the_driver_has_listed_a_simulator(monkeypatch):
    def turns():
        return adapters.AdapterSearch(SimulatorSettings(kind="managed", command=ARGUMENTS, gpus=[1]), 0).turns

    search(monkeypatch, ["GPU 1"] * 4, unlisted=6 * GB)
    assert turns() == ["GPU 0", "GPU 1"]
    search(monkeypatch, ["GPU 1"] * 4)
    assert turns() == ["GPU 1"]


@pytest.mark.parametrize("failure", ["crash", pytest.param("hang", marks=pytest.mark.long)])
async def test_a_launch_finds_the_adapter_of_its_gpu(tmp_path, monkeypatch, failure):
    host = MockHost(tmp_path / "host", adapters=[0, failure, 0, 1])
    host.install_driver(monkeypatch)
    settings = {"kind": "managed", "command": [*host.command("carla"), *ARGUMENTS], "gpus": [1]}
    async with slot_of(tmp_path, simulator=settings, timeouts={"launch": 15} if failure == "hang" else {}) as (
        slot,
        _,
        _,
    ):
        assert await slot.prepare() is None
        assert [server["gpu"] for server in host.servers().values()] == [1]
    assert [launch["adapter"] for launch in host.record("launches")] == [1, 2, 3]


@pytest.mark.parametrize("lists_pids", [True, pytest.param(False, marks=pytest.mark.long)])
async def test_a_simulator_that_is_no_descendant_does_not_crowd_its_own_agent(tmp_path, monkeypatch, lists_pids):
    host = MockHost(tmp_path / "host", gpus=1, adapters=[0], lists_pids=lists_pids)
    host.install_driver(monkeypatch)
    with port_block() as port:
        pid = host.start_beyond_reach([f"-carla-rpc-port={port}"])
        try:
            until(lambda: ports.accepts("127.0.0.1", port))
            settings = {"kind": "external", "endpoints": [f"127.0.0.1:{port}"]}
            async with slot_of(tmp_path, simulator=settings) as (slot, watch, _):
                assert await slot.prepare() is None
                assert (await watch.sample()).slots[0].held["GPU 0"] == pytest.approx(SERVER_BYTES, rel=0.01)
                assert "held 0% of the memory of GPU 0" in (await watch.memory_use(0, {})).text
        finally:
            os.kill(pid, signal.SIGKILL)


async def test_a_silent_exit_after_the_banner_names_vulkan(tmp_path):
    async with slot_of(tmp_path, simulator=managed(tmp_path, f"echo '{BANNER}'; exit 1")) as (slot, _, _):
        failed = await slot.prepare()
    assert isinstance(failed, Faulted) and "Vulkan" in failed.failure.detail and "xdg" not in failed.failure.detail


def test_the_set_up_for_apptainer_brings_vulkans_file(tmp_path):
    """Before 1.4.0, --nv binds no such file."""
    assert loopd("init", "apptainer", cwd=tmp_path).returncode == 0
    command = tomllib.loads((tmp_path / "loopd.toml").read_text())["simulator"]["command"]
    options = dict(pairwise(command))
    on_the_host, in_the_container = options["--bind"].split(":")
    assert options["--env"] == f"VK_ICD_FILENAMES={in_the_container}"
    assert json.loads((tmp_path / on_the_host).read_text())["ICD"]["library_path"] == "libGLX_nvidia.so.0"


async def test_the_pull_of_an_image_is_no_part_of_the_launchs_time(tmp_path):
    script = f"""
        echo "Unable to find image 'carlasim/carla:0.9.16' locally"
        until [ -e pulled ]; do sleep 0.05; done
        exec {LOOPD[0]} sim --port $1
    """
    async with slot_of(tmp_path, simulator=managed(tmp_path, script)) as (slot, _, events):
        preparing = asyncio.create_task(slot.prepare())
        await asyncio.to_thread(until, lambda: "pull" in waits(events) or preparing.done())
        (tmp_path / "pulled").touch()
        assert await preparing is None
    assert waits(events)[-2:] == ["pull", "launch"]


def waits(events):
    return [event.what for event in events if isinstance(event, WaitBegan)]


async def test_launches_on_one_gpu_take_turns(tmp_path):
    async with slot_of(tmp_path, simulator=managed(tmp_path, "touch launched; exit 1")) as (slot, _, events):
        with socket.socket(socket.AF_UNIX) as another_daemon:
            assert ports.claims(another_daemon, "launch-GPU 0")
            preparing = asyncio.create_task(slot.prepare())
            await asyncio.to_thread(until, lambda: "turn" in waits(events) or preparing.done())
            assert not (tmp_path / "launched").exists()
        await preparing
    assert (tmp_path / "launched").exists()


def is_paused(port):
    """Asked by a process of its own, since a client outlives its use."""
    script = (
        f"import carla, os; os._exit(carla.Client('127.0.0.1', {port}).get_world().get_settings().synchronous_mode)"
    )
    return subprocess.run([sys.executable, "-c", script]).returncode == 1


async def test_a_slot_that_waits_pauses_its_simulator(tmp_path, monkeypatch):
    monkeypatch.setattr(pause, "IDLE_SECONDS", 0)
    async with slot_of(tmp_path) as (slot, _, events):
        assert await slot.prepare() is None
        await asyncio.to_thread(until, lambda: is_paused(slot.simulator.ports.rpc))
        await slot.simulator.wake()
        assert not is_paused(slot.simulator.ports.rpc)
    assert not [event for event in events if isinstance(event, Note) and event.level == "warning"]


def test_an_external_simulator_is_left_paused_by_a_run_and_not_by_doctor(tmp_path):
    with simulator() as port:
        run = start(
            tmp_path, simulator={"kind": "external", "endpoints": [f"127.0.0.1:{port}"]}, routes={"only": ["0"]}
        )
        assert run.status == 0 and "is left in synchronous mode" in run.output and is_paused(port)
        assert loopd("doctor", tmp_path / "config.toml", cwd=tmp_path).returncode == 0
        assert not is_paused(port)
