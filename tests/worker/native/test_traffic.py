"""Background traffic: what a seed fixes, and the criterion that compares the hero with it."""

import pytest

from loopd.analysis.scores import stated_percentage
from tests.support.runs import start
from tests.worker.native.layout import RING, driven, route, write_routes

SPEEDS = {"brisk": 12, "twin": 12, "slow": 3}


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traffic")
    agents = {
        name: {"config": f'{{"speed": {speed}, "camera": false}}', "in_process": True} for name, speed in SPEEDS.items()
    }
    routes = write_routes(folder, route("ring", RING)) | {"seeds": [0, 1]}
    run = start(folder, runner={"traffic": 5}, routes=routes, agents=agents)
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
