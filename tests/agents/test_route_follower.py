"""The route follower's config. Its driving is tested with the native runner, in tests/worker/native."""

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
