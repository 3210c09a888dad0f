"""It draws a plot, with a font cache that is new at first."""

import matplotlib.pyplot as plt
from base import OUT, Base


def get_entry_point():
    return "Agent"


class Agent(Base):
    def load(self):
        self.speeds = []

    def think(self, speed):
        self.speeds.append(speed)

    def destroy(self):
        plt.plot(self.speeds)
        plt.title("Speed")
        plt.savefig(f"{OUT}/speed.png")
        super().destroy()
