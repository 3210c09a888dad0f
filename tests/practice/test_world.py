"""Motion, collisions, signals and pictures, as a client sees them."""

import math

import carla
import numpy as np
from pytest import approx


def test_a_control_shows_as_sent_in_the_next_frame_and_is_clamped_for_motion(practise):
    def drive(ground):
        ground.load()
        cars = [ground.car(x=20 + 10 * place) for place in range(3)]
        for car, throttle in zip(cars, (1.0, 7.0, math.nan), strict=True):
            car.apply_control(carla.VehicleControl(throttle=throttle, steer=0.25))
        ground.tick()
        echoed = [car.get_control().throttle for car in cars]
        ground.tick(20)
        return echoed, [car.get_velocity().length() for car in cars], cars[0].get_transform().rotation.yaw

    echoed, (full, excessive, not_a_number), yaw = practise(drive)
    assert echoed == approx([1, 7, math.nan], nan_ok=True)
    assert 3 < full == excessive and not_a_number == 0
    assert yaw > 5


def test_cars_stop_at_what_is_solid_and_report_it(practise):
    def ram(ground):
        world = ground.load()
        ground.car(x=30, role="other")
        ground.spawn("static.prop.dirtdebris01", x=44, y=1.75)
        ground.spawn("static.prop.container", x=50, y=1.75)
        ground.spawn("walker.*", x=68, y=1.75, z=1)
        ground.tick()
        pole = min(world.get_actors().filter("traffic.traffic_light"), key=lambda light: light.id).get_location()
        cars = [ground.car(x=20), ground.car(x=40), ground.car(x=pole.x - 8, y=pole.y), ground.car(x=60)]
        inboxes = [ground.listen("other.collision", car) for car in cars]
        for car in cars:
            car.apply_control(carla.VehicleControl(throttle=1))
        speeds = {ground.tick(): cars[0].get_velocity().length() for _ in range(60)}
        events = [inbox() for inbox in inboxes]
        stopped_at = [car.get_location().x for car in cars]
        cars[0].apply_control(carla.VehicleControl(throttle=1, reverse=True))
        ground.tick(20)
        struck = [event.other_actor.type_id.rpartition(".")[0] for event in events]
        return struck, stopped_at, speeds[events[0].frame], speeds[max(speeds)], cars[0].get_location().x

    struck, stopped_at, impact_speed, last_speed, after_reversing = practise(ram)
    assert struck == ["vehicle.lincoln", "static.prop", "traffic", "walker.pedestrian"]
    assert stopped_at[:2] == approx([30 - 4.9, 50 - 0.95 - 2.45], abs=0.05)
    assert stopped_at[3] > 70  # a walker does not stop a car
    assert impact_speed > 0.1 > last_speed  # the official thresholds for a collision and for being blocked
    assert after_reversing < stopped_at[0] - 1


def test_what_cannot_be_done_is_refused_and_the_server_goes_on(practise):
    def blunder(ground):
        world = ground.load()
        car = ground.car()
        car.set_target_velocity(carla.Vector3D(1e38, 0, 0))
        refusals = [
            ground.refusal(lambda: ground.car(x=23)),
            ground.refusal(lambda: ground.car(x=math.nan)),
            ground.refusal(lambda: ground.spawn("sensor.camera.rgb", image_size_x=100000)),
            ground.refusal(lambda: ground.client.load_world("Practise")),
            ground.refusal(world.get_names_of_all_objects),
            ground.client.apply_batch_sync([carla.command.DestroyActor(999)])[0].error,
        ]
        ground.tick()
        return refusals, car.get_location().x

    refusals, x = practise(blunder)
    words = "collision at spawn", "valid vector", "image_size_x", "Did you mean 'Practice'", "get_names_of_all", "999"
    assert [word in refusal for word, refusal in zip(words, refusals, strict=True)] == [True] * 6
    assert x == 20


def test_scenarios_can_bury_actors_walk_pedestrians_and_find_the_ground(practise):
    def stage(ground):
        world = ground.load()
        buried = ground.spawn("vehicle.audi.tt", x=20, y=1.75, z=-200)
        ground.car()
        walker = ground.spawn("walker.*", x=40, y=5, z=1.2)
        walker.apply_control(carla.WalkerControl(carla.Vector3D(0, -1, 0), 2.0))
        ground.tick(20)
        below, too_far = (world.ground_projection(carla.Location(5, 6, z), 2) for z in (1, 3))
        return buried.get_location().z, walker.get_location().y, below.location.y, below.location.z, too_far

    assert practise(stage) == [-200, approx(3), 6, 0, None]


def test_a_junction_gives_each_direction_its_turn(practise):
    def watch(ground):
        world = ground.load()
        lights = world.get_traffic_lights_in_junction(1000)
        group = lights[0].get_group_traffic_lights()
        shown = []
        for _ in range(58):
            ground.tick(10)
            shown.append("".join(str(light.state)[0] for light in group))
        lights[0].freeze(True)
        ground.tick(140)
        return len(lights), shown, "".join(str(light.state)[0] for light in group)

    count, shown, frozen = practise(watch)
    assert count == 4
    assert list(dict.fromkeys(shown)) == ["GRRR", "YRRR", "RRRR", "RGRR", "RYRR", "RRGR", "RRYR", "RRRG", "RRRY"]
    assert shown[-1] == frozen == "GRRR"


def test_the_camera_shows_road_car_and_light_where_perspective_puts_them(practise):
    def photograph(ground, spots):
        ground.load()
        hero = ground.car(x=-34)
        ground.car(x=-24, role="other")
        size = {"image_size_x": 400, "image_size_y": 200, "fov": 90}
        ahead, down = (ground.listen("camera.rgb", hero, z=z, pitch=pitch, **size) for z, pitch in ((2, 0), (20, -90)))
        ground.tick()
        images = ahead(), down()
        front, top = (np.frombuffer(image.raw_data, np.uint8).reshape(200, 400, 4) for image in images)
        pixels = [front[round(100 - 200 * (z - 2) / x), round(200 + 200 * y / x)] for x, y, z in spots]
        return [bytes(pixel[2::-1]).hex() for pixel in (*pixels, top[10, 200], top[100, 200], top[100, 390])]

    sky, road, sidewalk, grass, car, red = "a9c8e8", "4a4a4f", "a8a59c", "6e8f5c", "3c64c8", "ff0000"
    spots = {(10, 0, 5): sky, (5, 0, 0): road, (6, 3, 0): sidewalk, (8, 7, 0): grass, (7.55, 0, 0.4): car}
    spots[19.5, 3.1, 3] = red
    *front, car_ahead, under_hero, far_right = practise(photograph, list(spots))
    assert front == list(spots.values())
    assert (under_hero, far_right) == (road, grass) and car_ahead != road


def test_a_route_repeats_exactly_for_a_new_client(practise):
    def drive(ground, idle_ticks):
        world = ground.load()
        ground.tick(idle_ticks)
        hero = ground.car()
        gnss = ground.listen("other.gnss", hero, noise_lat_stddev=1e-5)
        ground.tick(5)
        lights = [str(light.state) for light in world.get_actors().filter("*light")]
        return lights, [gnss().latitude for _ in range(5)]

    first = practise(drive, 1)
    assert first == practise(drive, 150)
    assert len(set(first[1])) == 5


def test_a_client_that_loads_again_never_meets_its_old_ids(practise):
    def twice(ground):
        ground.load()
        old = ground.car()
        world = ground.load()
        ground.car()
        ground.tick()
        return old.is_alive, old.id in [actor.id for actor in world.get_actors()]

    assert practise(twice) == [False, False]
