"""The brisk agent with the cameras that only forks allow."""

from brisk import Brisk

from loopd.agents.route_follower import CAMERA

KINDS = ("depth", "semantic_segmentation")


def get_entry_point():
    return "Labelling"


class Labelling(Brisk):
    def sensors(self):
        small = {**CAMERA, "width": 32, "height": 16}
        return [*super().sensors(), *({**small, "type": f"sensor.camera.{kind}", "id": kind} for kind in KINDS)]

    def run_step(self, input_data, timestamp):
        assert [input_data[kind][1].shape for kind in KINDS] == [(16, 32, 4)] * 2
        return super().run_step(input_data, timestamp)
