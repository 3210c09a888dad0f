"""Bench2Drive's efficiency and smoothness, with its tool's quirks, to compare with published figures."""

import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from loopd.errors import InputError
from loopd.formats.results import MIN_SPEED, Number, Record, read_json
from loopd.formats.scores import stated_percentage

_PLAUSIBLE_SPEED = 1000  # percent of the traffic's speed
_SEGMENT = 20  # steps
_ASSUMED_STEP = 0.1  # seconds. The tool assumes this, although the benchmark's real step is half as long.

Vector = tuple[Number, Number, Number]


class _Step(BaseModel):
    acceleration: Vector
    angular_velocity: Vector
    forward_vector: Vector
    right_vector: Vector


_STEPS = TypeAdapter(dict[str, _Step])


@dataclass(frozen=True)
class MeanOverRoutes:
    value: float
    results: int
    """How many results had the inputs."""


def efficiency(record: Record) -> float | None:
    """The route's mean speed, in percent of the surrounding traffic's."""
    try:
        speeds = [stated_percentage(message) for message in record.infractions.get(MIN_SPEED, ())]
    except ValueError as error:
        raise InputError(f"route {record.route}: {error}.") from error
    plausible = [speed for speed in speeds if speed <= _PLAUSIBLE_SPEED]
    return statistics.fmean(plausible) if plausible else None


def smoothness(metrics: Path) -> float:
    """The percentage of the route's segments that stay within every comfort limit."""
    import numpy as np
    from scipy.signal import savgol_filter

    steps = _read_steps(metrics)
    length = min(len(steps), _SEGMENT)
    vectors = np.array([(s.acceleration, s.forward_vector, s.right_vector, s.angular_velocity) for s in steps])
    segments = vectors[: len(steps) // length * length].reshape(-1, length, 4, 3)
    acceleration, forward, right = (segments[:, :, vector, :2] for vector in range(3))

    smooth = partial(savgol_filter, window_length=min(length, 7), polyorder=2)
    rate = partial(smooth, deriv=1, delta=_ASSUMED_STEP)
    along = smooth((acceleration * forward).sum(axis=-1))
    limits = [
        (along, -4.05, 2.40),
        (smooth((acceleration * right).sum(axis=-1)), -4.89, 4.89),
        (rate(smooth(np.linalg.norm(acceleration, axis=-1))), -8.37, 8.37),
        (rate(along), -4.13, 4.13),
        (smooth(np.unwrap(segments[:, :, 3, 2])), -0.95, 0.95),  # degrees per second, against a limit in radians
    ]
    within = [((low < signal) & (signal < high)).all(axis=-1) for signal, low, high in limits]
    return 100 * float(np.all(within, axis=0).mean())


def _read_steps(path: Path) -> list[_Step]:
    try:
        steps = list(_STEPS.validate_python(read_json(path, "metrics file")).values())
    except ValidationError as error:
        raise InputError(f"{path}: not a map from step to what get_metric_info() returns.") from error
    if len(steps) < 3:
        raise InputError(f"{path}: fewer than three steps.")
    return steps
