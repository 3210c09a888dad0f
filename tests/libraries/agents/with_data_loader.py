"""Its workers are spawned, and so import this file again."""

import torch
from base import Base
from torch.utils.data import DataLoader, Dataset


def get_entry_point():
    return "Agent"


class Frames(Dataset):
    def __len__(self):
        return 10_000

    def __getitem__(self, index):
        return torch.full((8,), index)


class Agent(Base):
    def load(self):
        self.batches = iter(DataLoader(Frames(), num_workers=2, multiprocessing_context="spawn"))

    def think(self, speed):
        next(self.batches)
