"""Its writer is never closed."""

from base import OUT, Base
from torch.utils.tensorboard import SummaryWriter


def get_entry_point():
    return "Agent"


WRITER = SummaryWriter(f"{OUT}/runs")


class Agent(Base):
    def load(self):
        WRITER.add_text("route", self.save_name)

    def think(self, speed):
        WRITER.add_scalar("speed", speed, self.ticks)
