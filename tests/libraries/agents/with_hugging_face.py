"""It loads a model by name, from the cache."""

from base import Base
from transformers import AutoModel, AutoTokenizer


def get_entry_point():
    return "Agent"


NAME = "sentence-transformers/all-MiniLM-L6-v2"


class Agent(Base):
    def load(self):
        self.words, self.net = AutoTokenizer.from_pretrained(NAME), AutoModel.from_pretrained(NAME)

    def think(self, speed):
        self.net(**self.words(f"The car drives at {speed:.0f} m/s.", return_tensors="pt"))
