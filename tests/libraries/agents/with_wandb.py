"""It never calls finish(), and leaves that to the exit hook."""

import wandb
from base import OUT, Base


def get_entry_point():
    return "Agent"


class Agent(Base):
    def load(self):
        wandb.init(project="eval", dir=OUT, mode="offline", config={"speed": 8}, save_code=True)

    def think(self, speed):
        wandb.log({"speed": speed})
