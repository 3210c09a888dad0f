"""Made-up ticks, for the pure functions of a trace."""

from loopd.contract.lines import Control, Tick
from loopd.contract.results import Echo
from loopd.journal.trace import TraceHeader

STEP = 0.05
FULL_BRAKE = Control(0, 0, 1)


def header(delay=1, wall_game=None, reason=""):
    return TraceHeader(echo=Echo(delay=delay, reason=reason), wall_game=wall_game)


def tick(number, **fields):
    """Tick `number` of a car that stands at the origin, faces +x and brakes, in real time."""
    seconds = number * STEP
    standing = {"x": 0, "y": 0, "yaw": 0, "speed": 0, "control": FULL_BRAKE, "applied": FULL_BRAKE}
    return Tick(
        **{"utc": seconds, "mono": seconds, "tick": number, "frame": 100 + number, "game": seconds} | standing | fields
    )
