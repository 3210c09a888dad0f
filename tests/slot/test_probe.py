"""What the probe measures of a simulator, and what loopd mends or refuses because of it."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from loopd.practice.town import Towns
from loopd.worker import sight
from loopd.worker.model.messages import ModelFailure
from loopd.worker.sight import blindness
from tests.slot.test_real_server import ONE_ROUTE, doctor
from tests.slot.test_simulators import managed
from tests.support import LOOPD, client_python, loopd, real_data
from tests.support.evaluators import bench2drive_routes, real_runner, write_routes
from tests.support.runs import start
from tests.support.simulator import simulator
from tests.worker.native.test_traffic import LEAVE_A_HERO, as_another_client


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
    assert status == 2 and f"its image of the town is {word}" in said and "logs/doctor-camera.png" in said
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


def endings_of_a_blind_drive(folder, town, maps, in_process, **tables):
    run = start(
        folder,
        simulator={"maps": maps, "faults": [f"black-picture={town}"]},
        agents={"a": {"file": "loopd:route_follower", "in_process": in_process}},
        recovery={"attempts": 1},
        **tables,
    )
    return {(attempt.outcome, attempt.ended.cause) for attempt in run.attempts}


def test_a_town_that_the_probe_did_not_see_is_not_driven_blind(tmp_path):
    (tmp_path / "Other.xodr").write_text(Towns(None).load("Practice").opendrive)
    routes = write_routes(tmp_path, {"0": []})
    routes["file"].write_text(routes["file"].read_text().replace('"Practice"', '"Other"'))
    assert endings_of_a_blind_drive(tmp_path, "Other", tmp_path, False, routes=routes) == {
        ("infra_fault", "camera_blind")
    }


@pytest.mark.long
@pytest.mark.parametrize("in_process", [False, True])
def test_nor_is_it_under_bench2drive(tmp_path, in_process):
    tables = {"runner": real_runner("BENCH2DRIVE"), "routes": bench2drive_routes() | {"only": ["24224"]}}
    endings = endings_of_a_blind_drive(tmp_path, "Town02", real_data() / "maps", in_process, **tables)
    assert endings == {("infra_fault", "camera_blind")}


def test_a_black_picture_is_no_fault_at_night(monkeypatch):
    job = SimpleNamespace(
        renders=True, host="", port=0, timeouts=SimpleNamespace(simulator=1), route=SimpleNamespace(town="T")
    )

    def is_ended(sun, levels):
        world = SimpleNamespace(get_weather=lambda: SimpleNamespace(sun_altitude_angle=sun))
        monkeypatch.setattr(sight, "connect", lambda *_: SimpleNamespace(get_world=lambda: world))
        check = sight.DaylightCheck(job)
        try:
            for level in levels:
                check.see(np.full((90, 160, 4), level, np.uint8))
        except ModelFailure:
            return True
        return False

    assert [is_ended(45, [0] * 10), is_ended(-90, [0] * 30), is_ended(45, [0, 0, 99] + [0] * 30)] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("hero", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_large_map_that_an_interrupted_route_left_can_be_probed(tmp_path, hero):
    leaving = "; settings = world.get_settings(); settings.spectator_as_ego = False; world.apply_settings(settings)"
    with simulator(faults=["large-map=40"]) as port:
        as_another_client(port, leaving + LEAVE_A_HERO * hero)
        status, said = doctor(
            tmp_path, simulator={"kind": "external", "endpoints": [f"127.0.0.1:{port}"]}, timeouts={"simulator": 10}
        )
    assert status == 0 and "steering: linear" in said and "warning" not in said
