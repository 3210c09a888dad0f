from enum import IntEnum


class RoadOption(IntEnum):
    LANEFOLLOW = 4
