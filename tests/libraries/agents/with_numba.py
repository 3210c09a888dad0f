"""Its compiled function is cached beside this file."""

import numba
from base import Base


def get_entry_point():
    return "Agent"


@numba.njit(cache=True)
def braking_distance(speed):
    return speed * speed / 6


class Agent(Base):
    def load(self):
        braking_distance(0.0)

    def think(self, speed):
        braking_distance(speed)
