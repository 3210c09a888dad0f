"""The control signature: the marks that the Traffic Manager's controller leaves on the controls it sends."""

from loopd.journal.trace import Control

MAX_THROTTLE = 0.85
MAX_BRAKE = 0.7
MAX_STEER = 0.8
FLOAT32 = 1e-6


def within_manager_limits(control: Control) -> bool:
    """Whether the Traffic Manager could have sent this control. Beyond its brake's limit it has only a full stop."""
    throttle, steer, brake, hand_brake, reverse = control
    return not (
        hand_brake
        or reverse
        or throttle > MAX_THROTTLE + FLOAT32
        or abs(steer) > MAX_STEER + FLOAT32
        or MAX_BRAKE + FLOAT32 < brake < 1
        or (throttle > 0 and brake > 0)
    )
