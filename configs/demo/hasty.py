"""The route follower in a hurry. It has a camera, but stops for no light, sign or car, so the demo has failures."""

from loopd.agents.route_follower import CAMERA, GNSS, IMU, SPEEDOMETER, RouteFollower


def get_entry_point():
    return "Hasty"


class Hasty(RouteFollower):
    def sensors(self):
        return [GNSS, IMU, SPEEDOMETER, dict(CAMERA, x=-1.0, z=2.2, fov=100, width=512, height=288)]

    def target_speed(self, input_data, timestamp):
        return 11.0
