"""The same two routes with each real client, in its own interpreter."""

import math

import numpy as np
import pytest

from loopd.agents.route_follower import GNSS
from tests.support import client_python
from tests.support.runs import start
from tests.worker.native.layout import AGENTS, BEND, RING, driven, opendrive, route, write_routes

VERSIONS = ["0.9.15", "0.9.16", "0.10.0"]
METRES_PER_DEGREE = 111_319.5


@pytest.fixture(scope="module")
def drives_with(tmp_path_factory):
    runs = {}

    def drives_with(version):
        if version not in runs:
            folder, python = tmp_path_factory.mktemp(version), client_python(version)
            # For UE4, the practice simulator drops one suffix by itself. So each has Harbour_Opt but no Harbour.
            (folder / f"Harbour_Opt{'_Opt' * (version != '0.10.0')}.xodr").write_text(
                opendrive(latitude=49, longitude=8)
            )
            run = start(
                folder,
                simulator={"maps": folder},
                runner={"python": python, "traffic": 3},
                routes=write_routes(folder, route("ring", RING), route("bend", BEND, town="Harbour")),
                agents={"diarist": {"file": AGENTS / "diarist.py", "python": python, "env": {"FOLDER": "{folder}"}}},
            )
            runs[version] = driven(run)
        return runs[version]

    return drives_with


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def drives(drives_with, version):
    return drives_with(version)


def test_both_routes_are_completed(drives, version):
    assert list(drives) in (["ring", "bend"], ["bend", "ring"])
    for drive in drives.values():
        assert drive.record.scores.score_route == 100
        assert set(drive.infractions) <= {"min_speed_infractions"}
        assert drive.note("simulator").data["client"] == drive.note("simulator").data["version"] == version


def test_every_input_is_of_the_current_frame_and_in_the_official_layout(drives):
    for drive in drives.values():
        for step, tick in zip(drive.diary["steps"], drive.ticks, strict=True):
            assert set(step["frames"].values()) == {tick.frame}
            assert ("map" in step["frames"]) == (tick.tick % 20 == 1)
            assert step["time"] == tick.game == pytest.approx(0.05 * tick.tick)
            assert step["speed"] == pytest.approx(tick.speed, rel=0.03, abs=0.001)
            layouts = step["layouts"]
            assert layouts["camera"] == ["uint8", 160, 320, 4]
            assert (layouts["gps"], layouts["imu"]) == (["float64", 3], ["float64", 7])
            assert layouts["lidar"][::2] == layouts["radar"][::2] == ["float32", 4]


def test_lidar_misses_are_dropped_and_its_hits_kept(drives):
    """Of 30,000 rays, 55% are fired, and about 70% of those point at ground within range."""
    for drive in drives.values():
        assert all(step["finite"] for step in drive.diary["steps"])
        assert all(11_000 < step["layouts"]["lidar"][1] < 13_500 for step in drive.diary["steps"])


@pytest.mark.parametrize(("name", "latitude", "longitude"), [("ring", 0, 0), ("bend", 49, 8)])
def test_gnss_agrees_with_the_plan(drives, version, name, latitude, longitude):
    def place(north, east):
        return METRES_PER_DEGREE * complex((east - longitude) * math.cos(math.radians(latitude)), latitude - north)

    drive = drives[name]
    assert max(abs(place(north, east) - complex(x, y)) for north, east, x, y in drive.diary["plan"]) < 0.01
    receivers = [complex(tick.x, tick.y) + GNSS["x"] * np.exp(1j * math.radians(tick.yaw)) for tick in drive.ticks]
    errors = np.array([place(*step["fix"]) for step in drive.diary["steps"]]) - receivers
    assert abs(errors.mean()) < 0.2
    assert 0.4 < errors.imag.std() < 0.7, "the official noise is 0.56 m"
    assert drive.note("gnss").data == dict.fromkeys(("reversed", "corrected"), version == "0.9.16")


def test_what_the_simulator_has_is_probed_and_logged(drives, version):
    drive, ue5 = drives["ring"], version == "0.10.0"
    hero = "vehicle.lincoln.mkz" if ue5 else "vehicle.lincoln.mkz_2020"
    assert drive.note("world").data == {"town": "Practice", "step": 0.05, "weather": not ue5, "hero": hero}
    traffic = drive.note("traffic")
    assert ("vehicle.taxi.ford" in traffic.data["pool"], "vehicle.audi.tt" in traffic.data["pool"]) == (ue5, not ue5)
    assert (traffic.data["placed"], traffic.data["manager_seeded"]) == (3, True)
    sensors = drive.note("sensors").data
    assert sensors["missing"] == []
    assert {"range": 85, "channels": 64, "rotation_frequency": 10}.items() <= sensors["attributes"][
        "sensor.lidar.ray_cast"
    ].items()


def test_an_opt_town_serves_for_its_plain_name(drives):
    assert drives["bend"].note("world").data["town"] == "Harbour_Opt"
    stand_ins = [note.data for note in drives["bend"].attempt.notes if note.topic == "engine"]
    assert {"wanted": "Harbour", "used": "Harbour_Opt"} in stand_ins


def test_the_trace_splits_each_tick_s_time(drives):
    for drive in drives.values():
        for before, tick in zip(drive.ticks, drive.ticks[1:], strict=False):
            parts = tick.simulator_seconds, tick.transport_seconds, tick.model_seconds
            assert min(parts) > 0
            assert sum(parts) < tick.mono - before.mono
            assert tick.applied[:5] == pytest.approx(before.control[:5])


def test_a_seed_places_traffic_alike_on_every_version(drives_with):
    starts = [drives_with(version)["ring"].ticks[0].around.neighbours for version in VERSIONS]
    places = [np.array([(car.x, car.y) for car in sorted(cars)]) for cars in starts]
    assert len(places[0]) >= 2
    for other in places[1:]:
        assert other == pytest.approx(places[0], abs=0.02)


def test_the_workers_run_on_python_3_7(tmp_path):
    python = client_python("0.9.15", python="3.7")
    run = start(
        tmp_path, runner={"python": python}, agents={"follower": {"file": "loopd:route_follower", "python": python}}
    )
    assert [(attempt.outcome, attempt.driver.verdict) for attempt in run.attempts] == [("scored", "verified")] * 2
