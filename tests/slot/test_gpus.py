import asyncio
import os
import shutil
import subprocess
from uuid import UUID

import pynvml
import pytest

from loopd.config.plan import load_plan
from loopd.config.simulator import SimulatorSettings
from loopd.daemon.daemon import run_daemon
from loopd.daemon.opening.open_run import open_run
from loopd.errors import Refusal
from loopd.preflight.doctor import examine
from loopd.process import nvidia
from loopd.process.meter import Meter
from loopd.process.nvidia import ORDER, VISIBLE
from loopd.slot.gpus import gpu_problems, memories_of, model_variables, simulator_gpu
from loopd.slot.runners import runner_for
from tests.support.models import agent_file
from tests.support.nvidia import GB, Card, cards, install
from tests.support.runs import Run, write_config

COMMAND = ["CarlaUE4.sh", "{port}", "-graphicsadapter={gpu}"]
DEAD = {"": pynvml.NVML_ERROR_UNKNOWN}


@pytest.fixture(autouse=True)
def host(monkeypatch):
    """No GPUs until it is called. `in_cuda` gives the indices that CUDA lists, in its order."""

    def make(gpus, lacks=(), in_cuda=None):
        install(monkeypatch, gpus, lacks)
        if in_cuda:
            monkeypatch.setattr(nvidia, "_in_cudas_order", lambda found: [found[index] for index in in_cuda])
        return nvidia.read_gpus({})

    make([])
    return make


def managed(**keys):
    return SimulatorSettings(**{"kind": "managed", "command": COMMAND, **keys})


def chosen(visible, slot=1, **keys):
    """The GPUs of a slot's simulator and model."""
    asked = managed(**keys), slot, {} if visible is None else {VISIBLE: visible}
    return simulator_gpu(*asked), model_variables(*asked).get(VISIBLE)


def refusal(visible, **keys):
    """`doctor` must say what a slot says."""
    with pytest.raises(Refusal) as refused:
        chosen(visible, **keys)
    assert refused.value.problems[0] in gpu_problems(managed(**keys), {} if visible is None else {VISIBLE: visible})
    return refused.value.problems[0].text


@pytest.mark.parametrize(
    ("visible", "keys", "expected"),
    [
        (None, {}, (0, None)),
        (None, {"gpus": [0, 2], "model_gpus": [3]}, (2, "3")),
        ("4, 6", {"gpus": [0, 1], "model_gpus": [0]}, (6, "4")),
        ("3", {}, (3, None)),
        ("", {}, (0, None)),
        ("1", {"adapters": [0, 2]}, (2, None)),
        ("GPU-a,GPU-b", {"command": COMMAND[:2], "model_gpus": [1]}, (0, "GPU-b")),
    ],
)
def test_numbers_count_within_the_visible_devices(visible, keys, expected):
    assert chosen(visible, **keys) == expected


@pytest.mark.parametrize(
    ("visible", "keys", "words"),
    [
        ("4,6", {"gpus": [4]}, "simulator.gpus: there is no GPU 4"),
        ("", {"model_gpus": [0]}, "simulator.model_gpus: there is no GPU 0"),
        ("0,-1,1", {"model_gpus": [1]}, "there is no GPU 1 within"),
        ("GPU-a", {}, "needs a number"),
        ("2", {"adapters": [0, 2]}, "no entry for GPU 2"),
    ],
)
def test_a_gpu_that_the_user_was_not_given_is_refused(visible, keys, words):
    assert words in refusal(visible, **keys)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [({}, (6, "6")), ({"gpus": [0]}, (4, "4")), ({"model_gpus": [0]}, (4, "4")), ({"command": COMMAND[:2]}, (0, "6"))],
)
def test_auto_uses_every_gpu_and_keeps_a_slot_on_one(keys, expected):
    assert chosen("4,6", slots="auto", **keys) == expected


def test_a_gpu_that_the_host_lacks_is_refused_if_the_driver_lists_any(host):
    assert [problem.warning for problem in gpu_problems(managed(model_gpus=[2, 0]), {})] == [True]
    host(cards(2))
    assert "model_gpus: there is no GPU 2 among the host's 2 GPUs" in refusal(None, model_gpus=[2, 0])
    assert f"{VISIBLE}: there is no GPU GPU-f" in refusal("GPU-f")
    assert chosen("1,5,0", slots="auto") == (1, None)  # CUDA ignores the list from the 5.


def test_a_slot_uses_the_memory_of_its_simulators_gpu_and_of_its_models(host):
    host(cards(4))
    assert memories_of(managed(gpus=[0], model_gpus=[1]), 0, {VISIBLE: "2,3"}) == ["GPU 2", "GPU 3", "the host"]
    assert memories_of(SimulatorSettings(), 0, {VISIBLE: ""}) == ["the host"]


@pytest.mark.parametrize(("lacks", "held"), [((), GB), (["_v3"], GB), (["RunningProcesses", "Utilization"], 0)])
def test_a_driver_that_lacks_functions_or_a_readable_name_is_still_read(host, lacks, held):
    host([Card("GPU-a", name=b"\xf8\x95\xa0", used=3 * GB, processes={os.getpid(): GB})], lacks)
    reading, shares = (meter := Meter({})).read({0: [os.getpid()]})
    assert ([gpu.used for gpu in reading.gpus], shares[0].held["GPU 0"], meter.unread) == ([3 * GB], held, {})


def test_a_driver_that_fails_as_a_whole_costs_only_the_readings(host):
    assert host(cards(2), lacks=["nvmlInit"]) == ([], {"": "Function Not Found"})
    assert chosen(None, gpus=[1], model_gpus=[1]) == (1, "1")


@pytest.mark.parametrize("in_cuda", [[1, 2, 3], [0, 1, 2, 3]])
def test_a_dead_gpu_hides_no_other_and_gets_no_slot(host, in_cuda):
    gpus = cards(4)
    gpus[0].errors = DEAD
    read, unread = host(gpus, in_cuda=in_cuda)
    assert ([gpu.reading.name for gpu in read], list(unread)) == (["GPU 1", "GPU 2", "GPU 3"], ["GPU 0"])
    places = [chosen(None, slot, slots="auto") for slot in range(12)]
    assert sorted(places) == [(index, gpus[index].uuid) for index in (1, 2, 3) for _ in range(4)]
    assert memories_of(managed(), 0, {}) == ["GPU 1", "the host"]
    assert "cannot open GPU 0: Unknown Error" in refusal(None, gpus=[0])


def test_only_the_slots_of_a_gpu_that_is_lost_move_and_the_last_gpu_is_waited_for(host):
    host(gpus := cards(3))
    gpus[1].errors = {"": pynvml.NVML_ERROR_GPU_IS_LOST}
    assert list(nvidia.read_gpus({}).unread) == ["GPU 1"]
    assert [chosen(None, slot, slots="auto")[0] for slot in range(6)] == [0, 2, 2, 0, 0, 2]
    assert chosen(None, gpus=[1]) == (1, f"0,{gpus[2].uuid}")
    gpus[1].errors = {}
    assert not nvidia.read_gpus({}).unread
    assert chosen(None, slots="auto") == (1, "1")


@pytest.mark.parametrize("visible", ["GPU-cccccccc-1234,GPU-aaaaaaaa-1234", "GPU-cc,GPU-AAAA", "2,GPU-a"])
def test_uuids_are_read_whole_or_shortened(host, visible):
    host(cards(3))
    assert [chosen(visible, slot, slots="auto") for slot in (0, 1)] == [(2, "2"), (0, "0")]


@pytest.mark.parametrize("visible", ["MIG-22222222", "MIG-22", "MIG-GPU-bbbbbbbb-1234/3/0"])
def test_a_mig_instance_is_measured_though_its_parent_cannot_be_read(host, visible):
    gpus = cards(2)
    gpus[1].errors = {"MemoryInfo": pynvml.NVML_ERROR_NO_PERMISSION}
    gpus[1].instances = [Card("MIG-11111111"), Card("MIG-22222222", total=10 * GB)]
    read, unread = host(gpus)
    assert ([gpu.reading.name for gpu in read], unread) == (["GPU 0"], {"GPU 1": "Insufficient Permissions"})
    (instance,), unread = nvidia.read_gpus({VISIBLE: visible})
    assert (instance.reading.total, unread) == (10 * GB, {})
    assert chosen(visible, model_gpus=[0]) == (1, "MIG-22222222")
    assert memories_of(managed(), 0, {VISIBLE: visible}) == [instance.reading.name, "the host"]


@pytest.mark.parametrize(
    ("shell", "keys", "index"),
    [
        ({}, {"model_gpus": [0]}, 0),
        ({}, {"slots": "auto"}, 0),
        ({}, {}, 1),
        ({VISIBLE: "0"}, {}, 1),
        ({VISIBLE: "0,1"}, {"model_gpus": [1]}, 0),
        ({VISIBLE: "0", ORDER: "PCI_BUS_ID"}, {"model_gpus": [0]}, 0),
    ],
)
def test_on_mixed_gpus_a_model_lands_where_it_is_measured(host, shell, keys, index):
    host([Card("GPU-a", name=b"GeForce GT 1030"), Card("GPU-b", name=b"GeForce RTX 4090")], in_cuda=[1, 0])
    given = shell | model_variables(SimulatorSettings(**keys), 0, shell)
    cudas_order = [0, 1] if given.get(ORDER) == "PCI_BUS_ID" else [1, 0]
    assert cudas_order[int(given.get(VISIBLE, "0")[0])] == index
    assert memories_of(SimulatorSettings(**keys), 0, shell) == [f"GPU {index}", "the host"]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_cuda_is_asked_for_its_order_of_all_gpus(host, tmp_path, monkeypatch):
    source = """
        #include <stdlib.h>
        #include <string.h>
        int cuInit(int flags) { return getenv("CUDA_VISIBLE_DEVICES") || getenv("BROKEN") ? 999 : 0; }
        int cuDeviceGetCount(int *count) { *count = 2; return 0; }
        int cuDeviceGet(int *device, int number) { *device = number; return 0; }
        int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 1 - device, 16); return 0; }
    """
    subprocess.run(["cc", "-shared", "-o", tmp_path / "libcuda.so.1", "-xc", "-"], input=source, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    gpus = [Card(f"GPU-{UUID(bytes=bytes([index] * 16))}", name=b"%d" % index) for index in (0, 1)]
    for variable, expected in [(VISIBLE, ([1, 0], "")), ("BROKEN", ([0, 1], "cuInit gave error 999"))]:
        install(monkeypatch, gpus)
        monkeypatch.setenv(variable, "0")
        found = nvidia.find_gpus()
        assert ([gpu.index for gpu in found.in_cuda], found.cuda_error) == expected


def test_a_run_on_a_damaged_host_is_scored_and_warns_as_doctor_did(host, tmp_path):
    gpus = [Card("GPU-a", errors=DEAD), Card("GPU-b", name=b"\xf8")]
    host(gpus, lacks=["_v3"], in_cuda=[1])
    top = f"from loopd.agents.route_follower import RouteFollower\nassert os.environ['{VISIBLE}'] == 'GPU-b'"
    agents = {"a": {"file": agent_file(tmp_path, "", top, "RouteFollower"), "config": '{"camera": false}'}}
    config = write_config(tmp_path, simulator={"slots": "auto"}, routes={"only": ["0"]}, agents=agents)
    (problem,) = examine(runner_for(load_plan(config)), tmp_path / "logs", print)
    opened = open_run(config, "run1", tmp_path / "logs")
    asyncio.run(run_daemon(opened, lambda: None))
    run = Run(opened.log)
    assert [attempt.outcome for attempt in run.attempts] == ["scored"]
    assert problem.warning and problem.text.startswith("GPU 0 of")
    assert [note.text for note in run.events("note", topic="gpu")] == [problem.text]
