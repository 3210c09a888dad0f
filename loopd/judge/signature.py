"""The control signature: features by which the controls of the Traffic Manager can be recognised.

The figures are those of CARLA 0.9.15, 0.9.16 and 0.10.0. A model can share any one feature, so all are required.
"""

import math
from collections import deque

from loopd.contract.lines import Control, Tick

MAX_THROTTLE = 0.85
MAX_BRAKE = 0.7
MAX_STEER = 0.8
MAX_STEER_STEP = 0.15
GAINS = (12, 20)
"""The speed controller's gains in town and on highways.

Below its limit, the throttle is gain × (1 − speed ÷ target speed).
"""
GAIN_TOLERANCE = 0.1
LEAST_SPEED_STEP = 0.005
"""A trace rounds speeds to 1 mm/s, so a smaller change of speed than this says little about the gain."""
FLOAT32 = 1e-6

STRETCH = 60
"""Consecutive ticks that must keep within the limits."""
MARKS = 3
"""Consecutive ticks that must show the throttle at its limit. The same number must show the gain."""


def manager_could_send(control: Control, last_steer: float) -> bool:
    """Whether the control is within the Traffic Manager's limits. It brakes up to MAX_BRAKE, or else fully."""
    throttle, steer, brake, hand_brake, reverse, manual_gear_shift, _ = control
    return not (
        hand_brake
        or reverse
        or manual_gear_shift
        or throttle > MAX_THROTTLE + FLOAT32
        or abs(steer) > MAX_STEER + FLOAT32
        or abs(steer - last_steer) > MAX_STEER_STEP + FLOAT32
        or MAX_BRAKE + FLOAT32 < brake < 1
        or (throttle > 0 and brake > 0)
    )


class _Mark:
    def __init__(self) -> None:
        self.found = False
        self._in_a_row = 0

    def see(self, shown: bool) -> None:
        self._in_a_row = self._in_a_row + 1 if shown else 0
        self.found |= self._in_a_row >= MARKS


class Signature:
    """Looks for consecutive applied controls with every feature. The simulator reports controls `delay` ticks late."""

    def __init__(self, delay: int) -> None:
        self._recent: deque[Tick] = deque(maxlen=delay + 2)
        self._begin_stretch()

    def see(self, tick: Tick) -> str:
        """Take the next tick. Returns the evidence, or nothing while there is none."""
        recent = self._recent
        if recent and tick.frame != recent[-1].frame + 1:
            recent.clear()
        last_steer = (recent[-1] if recent else tick).applied.steer
        recent.append(tick)
        if not manager_could_send(tick.applied, last_steer):
            self._begin_stretch()
            return ""
        self._length += 1
        self._limit.see(abs(tick.applied.throttle - MAX_THROTTLE) <= FLOAT32)
        self._gain.see(len(recent) == recent.maxlen and self._shows_gain())
        if self._length < STRETCH or not (self._limit.found and self._gain.found):
            return ""
        return (
            f"ticks {tick.tick - self._length + 1} to {tick.tick} show the Traffic Manager's signature: "
            f"its limits on throttle, brake and steering, and the gain of its speed controller"
        )

    def _begin_stretch(self) -> None:
        self._length = 0
        self._limit, self._gain = _Mark(), _Mark()

    def _shows_gain(self) -> bool:
        """Whether the last two throttles, extrapolated over speed to a standing car, give one of the GAINS."""
        speed, next_speed = self._recent[0].speed, self._recent[1].speed
        throttle, next_throttle = self._recent[-2].applied.throttle, self._recent[-1].applied.throttle
        regulating = 0 < throttle < MAX_THROTTLE and 0 < next_throttle < MAX_THROTTLE
        if not regulating or abs(next_speed - speed) < LEAST_SPEED_STEP:
            return False
        at_rest = throttle - speed * (next_throttle - throttle) / (next_speed - speed)
        return any(math.isclose(at_rest, gain, rel_tol=GAIN_TOLERANCE) for gain in GAINS)
