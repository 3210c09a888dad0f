"""The route follower, which fails if its camera shows nothing."""

from loopd.agents.route_follower import RouteFollower

EYE = {"type": "sensor.camera.rgb", "id": "eye", "x": 1, "y": 0, "z": 1.5, "roll": 0, "pitch": 0, "yaw": 0}


def get_entry_point():
    return "Watchful"


class Watchful(RouteFollower):
    def sensors(self):
        return [*super().sensors(), {**EYE, "width": 32, "height": 16, "fov": 90}]

    def run_step(self, input_data, timestamp):
        assert input_data["eye"][1][..., :3].mean() > 40
        return super().run_step(input_data, timestamp)
