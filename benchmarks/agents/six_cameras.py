"""The route follower with UniAD's cameras, a LiDAR, and a step that waits as a network on a GPU does.

Its config names a socket. It sends its times there, and is told how many more steps to take. With none, it gives up.
"""

import json
import socket
import time

from leaderboard.autoagents.autonomous_agent import AutonomousAgent

from loopd.agents.route_follower import RouteFollower

ROOF = {"x": 0.0, "y": 0.0, "z": 2.0, "roll": 0.0, "pitch": 0.0}
CAMERA = {"type": "sensor.camera.rgb", "width": 1600, "height": 900, "fov": 70, **ROOF}
CAMERAS = [{**CAMERA, "id": f"camera{yaw}", "yaw": yaw} for yaw in (0, 55, -55, 110, -110, 180)]
LIDAR = {"type": "sensor.lidar.ray_cast", "id": "lidar", "yaw": 0.0, **ROOF}


def get_entry_point():
    return "SixCameras"


class SixCameras(RouteFollower, AutonomousAgent):
    def __init__(self, *arguments):
        RouteFollower.__init__(self)
        AutonomousAgent.__init__(self, *arguments)

    def setup(self, config):
        super().setup(config)
        self.options.update(camera=False, radar=False)
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self.options["socket"])
        self.line, self.times, self.steps_left = connection.makefile("rw"), [], 0

    def sensors(self):
        return [*super().sensors(), *CAMERAS, LIDAR]

    def run_step(self, input_data, timestamp):
        self.times.append(time.monotonic())
        if not self.steps_left:
            print(json.dumps(self.times), file=self.line, flush=True)
            self.steps_left = int(self.line.readline() or 0)
            if not self.steps_left:
                raise TimeoutError("the benchmark has what it needs")
            self.times = [time.monotonic()]
        self.steps_left -= 1
        for camera in CAMERAS:
            input_data[camera["id"]][1][::30].max()
        control = super().run_step(input_data, timestamp)
        time.sleep(max(self.times[-1] + self.options["step"] - time.monotonic(), 0))
        return control
