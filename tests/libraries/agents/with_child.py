"""Its model lives in a process of its own."""

import multiprocessing

import nets
from base import OUT, Base


def get_entry_point():
    return "Agent"


class Agent(Base):
    def load(self):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        context.Process(target=nets.serve, args=(theirs,), daemon=True).start()
        self.log = open(f"{OUT}/answers.csv", "a")  # noqa: SIM115

    def think(self, speed):
        self.pipe.send(speed)
        print(self.pipe.recv(), file=self.log)
