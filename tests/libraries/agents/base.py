"""What the agents here share: each drives as the route follower, and keeps its output under $OUT."""

import os

from erring import Erring

OUT = os.environ["OUT"]


class Base(Erring):
    def setup(self, config):
        super().setup('{"camera": false, "overtake": true}+' + config.rpartition("+")[2])
        os.makedirs(OUT, exist_ok=True)
        self.ticks = 0
        self.load()

    def run_step(self, input_data, timestamp):
        self.ticks += 1
        if self.ticks % 20 == 1:
            self.think(float(input_data["speed"][1]["speed"]))
        return super().run_step(input_data, timestamp)
