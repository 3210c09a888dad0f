"""Background traffic, on a simulator that others use too: what a seed fixes, and what a route leaves behind."""

import subprocess
import sys

import pytest

from loopd.formats.scores import stated_percentage
from tests.support.runs import start
from tests.support.simulator import simulator
from tests.worker.native.layout import RING, driven, route, write_routes

SPEEDS = {"brisk": 12, "twin": 12, "slow": 3}

LEAVE_A_HERO = """
hero = world.get_blueprint_library().find("vehicle.audi.tt")
hero.set_attribute("role_name", "hero")
world.spawn_actor(hero, carla.Transform(carla.Location(84.75, 20, 0.5), carla.Rotation(yaw=90)))
"""
LOOK_ROUND = """
while not world.get_snapshot().frame:  # the first frame comes on another connection
    with contextlib.suppress(RuntimeError):
        world.tick(1.0)
print(world.get_settings().synchronous_mode, *(actor.type_id for actor in world.get_actors()))
"""


def as_another_client(port, program):
    preamble = f"import carla, contextlib; world = carla.Client('127.0.0.1', {port}).get_world()"
    return subprocess.check_output([sys.executable, "-c", preamble + program], text=True).split()


@pytest.fixture(scope="module")
def port():
    with simulator() as port:
        as_another_client(port, LEAVE_A_HERO)  # just where the route starts
        yield port


@pytest.fixture(scope="module")
def drives(tmp_path_factory, port):
    folder = tmp_path_factory.mktemp("traffic")
    agents = {
        name: {"config": f'{{"speed": {speed}, "camera": false}}', "in_process": True} for name, speed in SPEEDS.items()
    }
    routes = write_routes(folder, route("ring", RING)) | {"seeds": [0, 1]}
    external = {"kind": "external", "endpoints": [f"127.0.0.1:{port}"]}
    run = start(folder, simulator=external, runner={"traffic": 5}, routes=routes, agents=agents)
    return driven(run, key=lambda task: (task.agent, task.seed))


def traffic(drive):
    return [sorted(car[1:] for car in tick.around.neighbours) for tick in drive.ticks if tick.around]


def test_a_seed_gives_the_same_drive_again(drives):
    for seed in (0, 1):
        one, other = drives["brisk", seed], drives["twin", seed]
        assert traffic(one) == traffic(other)
        assert [tick.control for tick in one.ticks] == [tick.control for tick in other.ticks]
        assert one.record.scores == other.record.scores


def test_every_agent_starts_in_the_same_traffic_and_another_seed_has_other_traffic(drives):
    assert traffic(drives["slow", 0])[0] == traffic(drives["brisk", 0])[0] != traffic(drives["brisk", 1])[0]


def test_the_traffic_is_placed_and_drives(drives):
    for drive in drives.values():
        assert (drive.note("traffic").data["asked"], drive.note("traffic").data["placed"]) == (5, 5)
        assert 1 < drive.note("density").data["mean_nearby"] <= 5
        assert max(car.speed for car in drive.ticks[50].around.neighbours) > 3


def test_only_a_car_that_is_slower_than_the_traffic_is_penalised(drives):
    for seed in (0, 1):
        assert not drives["brisk", seed].infractions
        slow = drives["slow", seed]
        assert list(slow.infractions) == ["min_speed_infractions"]
        percentages = [stated_percentage(message) for message in slow.infractions["min_speed_infractions"]]
        assert len(percentages) >= 3
        assert all(30 < percentage < 100 for percentage in percentages)
        assert slow.record.scores.score_composed < 80


def test_the_simulator_is_left_paused_and_empty(drives, port):
    synchronous, *actors = as_another_client(port, LOOK_ROUND)
    assert synchronous == "True"
    assert set(actors) == {"spectator", "traffic.traffic_light", "traffic.stop"}
