"""The route follower's config and inputs. Its driving is tested with the native runner, in tests/worker/native."""

import carla
import numpy as np
import pytest

from loopd.agents.route_follower import RouteFollower


@pytest.mark.parametrize(
    ("config", "speed", "sensors"),
    [
        ("", 8, {"radar", "camera"}),
        ("+RouteScenario_0", 8, {"radar", "camera"}),
        (' {"speed": 3, "radar": false}\r\n', 3, {"camera"}),
        ('{"speed": 1e+1, "camera": false}+RouteScenario_0', 10, {"radar"}),
    ],
)
def test_the_config_chooses_speed_and_sensors(config, speed, sensors):
    agent = RouteFollower()
    agent.setup(config)
    assert agent.options["speed"] == speed
    assert {sensor["id"] for sensor in agent.sensors()} == {"gps", "imu", "speed", *sensors}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("speed=3", "cannot read the config 'speed=3'. Write JSON"),
        ('{"sped": 3}', "has no option 'sped'"),
        ('{"camera": "false"}', 'camera cannot be "false"'),
        ('{"speed": -1}', "speed cannot be -1"),
        ('{"speed": NaN}', "speed cannot be NaN"),
        ("{'speed': 3}", "enclosed in double quotes"),
    ],
)
def test_a_config_that_would_be_ignored_is_refused(config, words):
    with pytest.raises(ValueError, match=words):
        RouteFollower().setup(config)


def test_a_numpy_speed_is_kept_as_a_plain_float():
    """Leaderboard 2.0 sends one, and pins numpy 1.18, whose floats round to floats, which cannot index the path."""
    agent = RouteFollower()
    fixes = [({"lat": 0, "lon": lon}, None) for lon in (0, 0.001)]
    agent.set_global_plan(fixes, [(carla.Transform(), None)] * 2)
    agent.pilot.locate([0, 0], np.pi / 2, np.float64(2.5), 0.05)
    assert (type(agent.pilot.speed), agent.pilot.speed) == (float, 2.5)


@pytest.mark.parametrize(("grain", "stops"), [(0, True), (3, False)], ids=["painted", "real"])
def test_a_red_patch_is_a_light_only_in_a_picture_of_the_practice_simulator(grain, stops):
    picture = np.empty((160, 320, 4), np.uint8)
    picture[:] = np.array([232, 200, 169, 255]) - np.random.default_rng(0).integers(-grain, grain + 1, picture.shape)
    picture[..., 3] = 255
    picture[55:58, 190:193, :3] = 0, 0, 255  # On a real street, this may be a shop's sign.
    agent = RouteFollower()
    agent.setup('{"radar": false}')
    agent.set_global_plan([({"lat": 0, "lon": lon}, None) for lon in (0, 0.001)], [(carla.Transform(), None)] * 2)
    assert (agent.target_speed({"camera": (0, picture)}, 0) < 8) == stops
