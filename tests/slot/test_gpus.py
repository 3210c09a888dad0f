import pytest

from loopd.config.simulator import SimulatorSettings
from loopd.errors import Refusal
from loopd.process import nvidia
from loopd.slot.gpus import VISIBLE, absent_gpus, memories_of, model_gpu, simulator_gpu

COMMAND = ["CarlaUE4.sh", "{port}", "-graphicsadapter={gpu}"]


def chosen(visible, **keys):
    """The GPUs of the second slot's simulator and model."""
    settings = SimulatorSettings(**{"kind": "managed", "command": COMMAND, **keys})
    environment = {} if visible is None else {VISIBLE: visible}
    return simulator_gpu(settings, 1, environment), model_gpu(settings, 1, environment)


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
        ("GPU-a", {}, "needs a number"),
        ("2", {"adapters": [0, 2]}, "no entry for GPU 2"),
    ],
)
def test_a_gpu_that_the_user_was_not_given_is_refused(visible, keys, words):
    with pytest.raises(Refusal) as refusal:
        chosen(visible, **keys)
    assert words in refusal.value.problems[0].text


@pytest.mark.parametrize(
    ("keys", "expected"),
    [({}, (6, "6")), ({"gpus": [0]}, (4, "4")), ({"model_gpus": [0]}, (4, "4")), ({"command": COMMAND[:2]}, (0, "6"))],
)
def test_auto_uses_every_gpu_and_keeps_a_slot_on_one(keys, expected):
    assert chosen("4,6", slots="auto", **keys) == expected


@pytest.mark.parametrize(("present", "warnings"), [(3, []), (2, [False]), (0, [True])])
def test_doctor_finds_a_gpu_that_the_host_lacks(monkeypatch, present, warnings):
    monkeypatch.setattr(nvidia, "find_gpus", lambda: monkeypatch.setattr(nvidia, "_uuids", ["GPU-a"] * present))
    problems = list(absent_gpus(SimulatorSettings(model_gpus=[0, 2]), {}))
    assert [problem.warning for problem in problems] == warnings
    assert all("2, as NVIDIA's driver lists" in problem.text for problem in problems)


def test_a_slot_uses_the_memory_of_its_simulators_gpu_and_of_its_models(monkeypatch):
    monkeypatch.setattr(nvidia, "_uuids", ["GPU-a"] * 4)
    settings = SimulatorSettings(kind="managed", command=COMMAND, gpus=[0], model_gpus=[1])
    assert memories_of(settings, 0, {VISIBLE: "2,3"}) == ["GPU 2", "GPU 3", "the host"]
    assert memories_of(SimulatorSettings(), 0, {VISIBLE: ""}) == ["the host"]
