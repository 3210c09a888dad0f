"""What the probe measures of a simulator, and what loopd mends or refuses because of it."""

import json
from pathlib import Path

import pytest
from PIL import Image

from loopd.worker.sight import blindness
from tests.slot.test_real_server import ONE_ROUTE, doctor
from tests.slot.test_simulators import managed
from tests.support import LOOPD, client_python, loopd
from tests.support.runs import start


def picture(*shares):
    """Each share is a part of the pixels, and their level."""
    return b"".join(bytes([level] * 3 + [255]) * round(part * 640 * 360) for part, level in shares)


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ([(1, 0)], "black"),
        ([(0.97, 4), (0.03, 255)], "black"),
        ([(1, 255)], "flat"),
        ([(0.5, 128), (0.5, 130)], "flat"),
        ([(0.8, 5), (0.2, 60)], None),
        ([(0.7, 90), (0.3, 200)], None),
    ],
    ids=["black", "only lamps", "white", "grey", "a dark street", "a road and the sky"],
)
def test_a_picture_that_shows_nothing(shares, expected):
    assert blindness(picture(*shares)) == expected


@pytest.mark.parametrize(
    ("fault", "word"),
    [("black-picture=Practice", "black"), pytest.param("flat-picture", "flat", marks=pytest.mark.long)],
)
def test_a_blind_camera_is_refused_and_its_picture_is_kept(tmp_path, fault, word):
    status, said = doctor(tmp_path, simulator={"faults": [fault]})
    assert status == 2 and f"its picture of the town is {word}" in said and "logs/doctor-camera.png" in said
    assert blindness(Image.open(tmp_path / "logs" / "doctor-camera.png").convert("RGBA").tobytes()) == word


@pytest.fixture(scope="module")
def two_builds(tmp_path_factory):
    folder, agent = tmp_path_factory.mktemp("builds"), Path(__file__).with_name("agents") / "watchful.py"
    same = {"routes": ONE_ROUTE, "agents": {"a": {"file": agent}}}
    faults = ["black-picture", "no-call=get_weather_parameters", "fatal-call=reset_all_traffic_lights"]
    odd = {"simulator": {"faults": faults}, "runner": {"python": client_python("0.10.0"), "traffic": 1}}
    runs = start(folder, name="plain", **same), start(folder, name="odd", **same, **odd)
    assert [attempt.outcome for run in runs for attempt in run.attempts] == ["scored"] * 2, runs[1].output
    return runs


def test_a_camera_that_is_black_by_default_gets_the_maps_profile(two_builds):
    _, odd = two_builds
    seen = Image.open(odd.log.with_suffix("") / "slot0" / "camera.png").convert("RGBA")
    assert blindness(seen.tobytes()) is None
    assert [attempt.ended.cause for attempt in odd.attempts] == ["completed"]


def test_the_ledger_has_what_was_measured(two_builds):
    compared = json.loads(loopd("compare", *(run.log for run in two_builds), "--json").stdout)
    rows = {row["item"]: (row["a"], row["b"]) for row in compared["ledger"] if row["state"] == "not aligned"}
    assert rows["Steering"] == (["linear"], ["squared"])
    assert rows["Cameras' profile"] == (["the default"], ["the map's own"])
    lacking = ["get_lightmanager", "reset_all_traffic_lights", "set_weather"]
    assert rows["Calls that the simulator lacks"] == (["none"], lacking)


@pytest.mark.long
def test_a_call_is_not_blamed_for_a_crash_that_does_not_repeat(tmp_path):
    script = f"""
        [ -e once ] || fault=--fault=fatal-call=reset_all_traffic_lights
        touch once; exec {LOOPD[0]} sim --port $1 $fault
    """
    run = start(tmp_path, simulator=managed(tmp_path, script), routes=ONE_ROUTE)
    assert (run.status, [note.data["lacks"] for note in run.events("note", topic="simulator")]) == (0, [[]])
