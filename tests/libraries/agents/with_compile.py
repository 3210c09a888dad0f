"""It compiles a whole graph that reads a variable, with the default backend and its cache."""

import os

import torch
from base import OUT, Base


def get_entry_point():
    return "Agent"


@torch.compile(fullgraph=True)
def forward(x):
    return x.sin() * (2 if os.environ.get("USE_FAST", "0") == "1" else 3)


class Agent(Base):
    def load(self):
        torch.save(torch.ones(4), f"{OUT}/scratch.pt")
        self.weights = torch.load(f"{OUT}/scratch.pt")

    def think(self, speed):
        forward(self.weights * speed)
