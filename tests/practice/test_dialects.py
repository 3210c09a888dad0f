"""Each real client against its own dialect."""

import math

import carla
import numpy as np
import pytest
from pytest import approx

from tests.support.simulator import simulator


def test_blueprints_weather_and_physics_follow_the_version(practise, version):
    def look(ground):
        world = ground.load()
        world.set_weather(carla.WeatherParameters(cloudiness=42))
        car = ground.car()
        return {
            "version": ground.client.get_server_version(),
            "ids": [blueprint.id for blueprint in ground.library],
            "channels": ground.library.find("sensor.lidar.ray_cast").get_attribute("channels").as_int(),
            "cloudiness": world.get_weather().cloudiness,
            "car": [car.get_physics_control().mass, car.bounding_box.extent.x],
        }

    seen, is_ue5 = practise(look, version=version), version == "0.10.0"
    assert seen["version"] == version
    assert "util.loopd.practice" in seen["ids"]
    assert ("vehicle.lincoln.mkz" in seen["ids"]) == is_ue5 != ("vehicle.lincoln.mkz_2020" in seen["ids"])
    assert (seen["channels"], seen["cloudiness"]) == ((64, 0) if is_ue5 else (32, 42))
    assert seen["car"] == approx([1700, 2.45])


def test_every_sensor_measures_the_first_frame_after_listening(practise, version):
    def measure(ground):
        world = ground.load()
        hero = ground.car()
        ground.car(x=32, role="other")
        inboxes = [
            ground.listen("other.gnss", hero),
            ground.listen("other.imu", hero),
            ground.listen("lidar.ray_cast", hero, z=1, range=40, rotation_frequency=20, channels=32),
            ground.listen("other.radar", hero, z=1, horizontal_fov=2, vertical_fov=1),
            ground.listen("camera.rgb", hero, z=2, image_size_x=1030, image_size_y=77),
        ]
        frame = ground.tick()
        gnss, imu, lidar, radar, image = readings = [inbox() for inbox in inboxes]
        points = np.frombuffer(lidar.raw_data, np.float32).reshape(-1, 4)
        hits = points[np.isfinite(points).all(axis=1)]
        x, y, z, _ = hits.T
        expected = world.get_map().transform_to_geolocation(hero.get_location())
        return {
            "lag": [frame - reading.frame for reading in readings],
            "gnss": [gnss.latitude, gnss.longitude],
            "client's gnss": [expected.latitude, expected.longitude],
            "imu": [imu.accelerometer.z, imu.compass],
            "misses": len(points) - len(hits),
            "counted": sum(map(lidar.get_point_count, range(lidar.channels))) == len(points),
            "lidar": [float(z.min()), float(x[(z > -0.9) & (x > 0) & (abs(y) < 1)].min())],
            "radar": [detection.depth for detection in radar],
            "image": [image.width, image.height, len(image.raw_data)],
        }

    seen = practise(measure, version=version)
    assert seen["lag"] == [0] * 5
    assert seen["gnss"] == approx(seen["client's gnss"], abs=1e-10)
    assert (seen["gnss"][0] > 0) == (version == "0.9.16")
    assert seen["imu"] == approx([9.81, math.pi / 2])
    assert (seen["misses"] > 0) == (version == "0.10.0")
    assert seen["counted"]
    assert seen["lidar"] == approx([-1, 12 - 2.45], abs=0.01)  # the ground, and the other car's tail
    assert seen["radar"] == approx([12 - 2.45] * 75, abs=0.01)
    assert seen["image"] == [1030, 77, 1030 * 77 * 4]


def test_depth_and_labels_are_in_the_encodings_that_the_client_reads(practise, version):
    def measure(ground):
        ground.load()
        hero, other = ground.car(), ground.car(x=32, role="other")
        kinds = "depth", "semantic_segmentation", "instance_segmentation"
        inboxes = [ground.listen("camera." + kind, hero, z=0.5, image_size_x=200, image_size_y=200) for kind in kinds]
        inboxes.append(ground.listen("lidar.ray_cast_semantic", hero, z=1, range=40, rotation_frequency=20))
        ground.tick()
        depth, semantic, instance, lidar = (inbox() for inbox in inboxes)

        def column(image):
            """The red, green and blue of the sky, the other car and the road."""
            return np.frombuffer(image.raw_data, np.uint8).reshape(200, 200, 4)[[0, 100, 149], 100, 2::-1].tolist()

        seen = {"depth": column(depth), "tags": column(semantic), "instances": column(instance), "id": other.id}
        semantic.convert(carla.ColorConverter.CityScapesPalette)
        tail = min((one for one in lidar if one.object_idx == other.id), key=lambda one: one.point.length())
        seen["tail"] = [tail.point.x, tail.cos_inc_angle, tail.object_tag]
        seen["ground"] = sorted({one.object_tag for one in lidar if not one.object_idx})
        return dict(seen, colours=column(semantic))

    seen = practise(measure, version=version)
    metres = np.array(seen["depth"]) @ (1, 256, 256**2) / (256**3 - 1) * 1000
    assert metres == approx([1000, 12 - 2.45, 0.5 * 100 / 49.5], abs=0.01)
    assert seen["tags"] == [[11, 0, 0], [14, 0, 0], [1, 0, 0]]
    assert seen["colours"] == [[70, 130, 180], [0, 0, 142], [128, 64, 128]]
    assert seen["instances"][1] == [14, seen["id"] % 256, seen["id"] // 256]
    assert seen["tail"] == approx([12 - 2.45, 1, 14], abs=0.01)
    assert seen["ground"] == [1, 2, 10, 24]


def test_the_traffic_manager_waits_at_red_and_goes_at_green(practise, version):
    def drive(ground):
        world = ground.load()
        manager = ground.traffic_manager()
        start = carla.Transform(carla.Location(-40, 1.75, 0.5))
        autopilot = carla.command.SetAutopilot(carla.command.FutureActor, True, manager.get_port())
        spawn = carla.command.SpawnActor(ground.library.filter("vehicle.lincoln.*")[0], start).then(autopilot)
        car = world.get_actor(ground.client.apply_batch_sync([spawn], True)[0].actor_id)
        ground.tick(160)
        waiting = [car.get_location().x, car.get_velocity().length(), car.get_speed_limit()]
        colour = str(car.get_traffic_light_state())
        car.get_traffic_light().set_state(carla.TrafficLightState.Green)
        ground.tick(60)
        manager.shut_down()
        return waiting, colour, car.get_location().x, car.is_at_traffic_light()

    (x, speed, limit), colour, later_x, is_at_light = practise(drive, version=version)
    assert -22 < x < -14 - 2.45
    assert (speed, limit, colour) == (0, 30, "Red")
    assert later_x > -12 and not is_at_light


def test_only_ue5_drops_synchronous_mode_with_its_last_client(practise, version):
    def synchronise(ground):
        return ground.load().get_settings().synchronous_mode

    def look(ground):
        world = ground.client.get_world()
        synchronous = world.get_settings().synchronous_mode
        if synchronous:
            world.tick()
        return synchronous, len(world.get_actors().filter("traffic.stop"))

    assert practise(synchronise, version=version)
    assert practise(look, version=version) == [version != "0.10.0", 2]


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_the_traffic_manager_does_not_hang_on_quick_ticks(in_client, version):
    def race(ground):
        ground.load()
        ground.car().set_autopilot(True, ground.traffic_manager().get_port())
        first = ground.tick()
        return ground.tick(50000) - first

    with simulator(version) as port:
        assert in_client(port, race, version=version, timeout=1100) == 50000
