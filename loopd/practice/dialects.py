"""What differs between CARLA versions. No call reveals the client's version, so the server must be told it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

EARTH_RADIUS = 6378137.0

# Takes the latitude and longitude of the town's origin, and a point's x and y. Returns the point's latitude and
# longitude.
Projection = Callable[[float, float, float, float], tuple[float, float]]


def mercator(latitude: float, longitude: float, x: float, y: float) -> tuple[float, float]:
    """Latitude falls as y grows, as in the leaderboard's plans."""
    scale = EARTH_RADIUS * math.cos(math.radians(latitude))
    north = math.asinh(math.tan(math.radians(latitude))) - y / scale
    return math.degrees(math.atan(math.sinh(north))), longitude + math.degrees(x / scale)


def transverse_mercator(latitude: float, longitude: float, x: float, y: float) -> tuple[float, float]:
    """Latitude rises as y grows, so an agent's GNSS position is mirrored relative to its plan."""
    scale = 0.9996 * EARTH_RADIUS
    east, north = x / scale, y / scale + math.radians(latitude)
    return (
        math.degrees(math.asin(math.sin(north) / math.cosh(east))),
        longitude + math.degrees(math.atan2(math.sinh(east), math.cos(north))),
    )


@dataclass(frozen=True)
class Dialect:
    version: str
    ue5: bool = False
    episode_state_type: int = 16
    first_attribute_type: int = 0
    projection: Projection = mercator
    steering_power: int = 1
    """The angle of the wheels is proportional to the steer raised to this power."""
    later_messages: tuple[int, ...] = ()
    later_commands: tuple[int, ...] = ()
    """The stream messages and batch commands that were added after this version, by their numbers in 0.9.15."""
    large_maps: bool = True
    """Whether the version supports large maps.

    The same CARLA release added dormant actors, map origins, paths as map names, and the download of map files.
    """
    asks_for_streams: bool = True
    """The client makes a call before it subscribes to a sensor."""

    def message_number(self, number: int) -> int:
        """Convert a stream message's number in 0.9.15 to its number in this version."""
        return number - sum(later < number for later in self.later_messages)

    def command_meant(self, number: int) -> int:
        """Convert a batch command's number in this version to its number in 0.9.15."""
        for later in self.later_commands:
            number += later <= number
        return number


_BEFORE_0_9_14 = partial(Dialect, later_commands=(3,), asks_for_streams=False)
_BEFORE_0_9_12 = partial(_BEFORE_0_9_14, later_messages=(2, 8, 15), later_commands=(3, 5, 17), large_maps=False)


DIALECTS = {
    dialect.version: dialect
    for dialect in (
        _BEFORE_0_9_12("0.9.10"),
        _BEFORE_0_9_12("0.9.11"),
        _BEFORE_0_9_14("0.9.12", later_messages=(2, 15)),
        _BEFORE_0_9_14("0.9.13", later_messages=(2,)),
        Dialect("0.9.14"),
        Dialect("0.9.15"),
        Dialect("0.9.16", episode_state_type=17, first_attribute_type=1, projection=transverse_mercator),
        Dialect("0.10.0", ue5=True, steering_power=2),
    )
}
