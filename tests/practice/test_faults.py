import carla
import pytest

from tests.support.simulator import port_block, simulator


def echoes(ground, routes=1):
    """For each route, the throttle that is reported in six frames, in hundredths; 1 to 6 are sent."""
    seen = []
    for _ in range(routes):
        ground.load()
        ground.tick(3)
        hero = ground.car()
        seen.append([])
        for step in range(1, 7):
            hero.apply_control(carla.VehicleControl(throttle=step / 100))
            ground.tick()
            seen[-1].append(round(100 * hero.get_control().throttle))
    return seen


def ticks_survived(ground):
    ground.load()
    ground.car()
    for tick in range(10):
        ground.client.set_timeout(60 if tick < 4 else 2)
        if ground.refusal(ground.tick):
            return tick
    return None


HONEST, HIJACKED = [1, 2, 3, 4, 5, 6], [1, 2, 37, 4, 5, 6]


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        (["hijack@3"], [HIJACKED, HONEST, HONEST]),
        (["hijack@3", "hijack@3"], [HIJACKED, HIJACKED, HONEST]),
        (["hijack@3:always"], [HIJACKED] * 3),
        (["late-echo"], [[0, 1, 2, 3, 4, 5]] * 3),
        (["late-controls=100"], [[0, 1, 2, 3, 4, 5]] * 3),
        (["late-controls=30"], [[1, 2, 3, 3, 5, 6]] * 3),
        (["no-echo"], [[0] * 6] * 3),
    ],
)
def test_faults_of_the_reported_control(in_client, faults, expected):
    with simulator(faults=faults) as port:
        assert in_client(port, echoes, 3) == expected
        assert port.output().count("fault: hijack at tick 3") == expected.count(HIJACKED)


def test_a_crash_is_remembered_by_the_next_simulator_on_the_same_port(in_client, tmp_path):
    with port_block() as first:
        options = {"port": first, "faults": ["crash@5"], "fault_state": tmp_path / "fired"}
        with simulator(**options) as port:
            assert in_client(port, ticks_survived) == 4
            assert port.process.wait(60) == 139
            assert "LowLevelFatalError" in port.output()
        with simulator(**options) as port:
            assert in_client(port, echoes) == [HONEST]


def test_a_frozen_simulator_stays_alive_until_it_is_terminated(in_client):
    with simulator(faults=["freeze@5"]) as port:
        assert in_client(port, ticks_survived) == 4
        assert port.process.poll() is None
        port.process.terminate()
        port.process.wait(60)


def test_faults_of_the_world(in_client):
    def suffer(ground):
        world = ground.load()
        seen = {"spawn": ground.refusal(ground.car)}
        ground.tick()
        (hero,) = [car for car in world.get_actors().filter("vehicle.*") if car.attributes["role_name"] == "hero"]
        hero.apply_control(carla.VehicleControl(throttle=1))
        ground.tick(78)
        seen["line"] = sorted(round(car.get_location().x) for car in world.get_actors().filter("vehicle.*"))
        seen["synchronous"] = [world.get_settings().synchronous_mode]
        frame = ground.tick()
        seen["synchronous"].append(world.get_settings().synchronous_mode)
        hero.destroy()
        seen["ticks by itself"] = [world.wait_for_tick().frame > frame for _ in range(3)][-1]
        seen["left"] = len(world.get_actors().filter("vehicle.*"))
        return seen

    with simulator(faults=["double-spawn", "blocker@1", "sync-rollback@80"]) as port:
        seen = in_client(port, suffer)
    assert "Spawn failed" in seen.pop("spawn")
    assert seen == {"line": [27, 32, 39, 46], "synchronous": [True, False], "ticks by itself": True, "left": 0}


def test_an_empty_pool_and_a_fatal_town(in_client):
    def suffer(ground):
        vehicles = len(ground.client.get_world().get_blueprint_library().filter("vehicle.*"))
        ground.client.set_timeout(2)
        return vehicles, ground.refusal(ground.load) is not None

    with simulator(faults=["empty-pool", "fatal-town=Practice"]) as port:
        assert in_client(port, suffer) == [0, True]
        assert port.process.wait(60) == 139


def test_maps_can_have_the_bare_names_of_carla_0_9_10(in_client):
    def name(ground):
        return ground.load().get_map().name

    with simulator("0.9.15", faults=["bare-map-names"]) as port:
        assert in_client(port, name, version="0.9.15") == "Practice"
