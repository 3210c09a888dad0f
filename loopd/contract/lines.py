"""What a worker reports while it runs, one JSON line each. Its waits and notes have the format of log lines."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

STEP = 0.05
"""Game seconds in a tick of the benchmarks and of the native runner. A fork of an evaluator may use another length."""


class Control(NamedTuple):
    throttle: float
    steer: float
    brake: float
    hand_brake: bool = False
    reverse: bool = False
    manual_gear_shift: bool = False
    gear: int = 0


class Neighbour(NamedTuple):
    id: int
    x: float
    y: float
    yaw: float
    speed: float
    half_length: float
    half_width: float
    light: str | None = None
    """The state of the traffic light at which this actor waits."""
    kind: str = ""
    """`vehicle`, `walker` or `prop`. Older traces have no kinds, and no props."""


@dataclass(frozen=True)
class Surroundings:
    """The data for stall labels and the map. It is sampled only every few ticks, because it needs calls to the
    simulator."""

    neighbours: list[Neighbour]
    light: str | None = None
    """`red`, `yellow` or `green`, if a traffic light applies to the ego vehicle."""
    off_lane: float = 0
    """Metres from the ego vehicle's centre to the nearest driving lane; 0 inside one."""
    ahead: list[tuple[float, float]] = field(default_factory=list)
    """The next stretch of the route, about 20 m."""


@dataclass(frozen=True)
class Tick:
    event: ClassVar[str] = "tick"
    utc: float
    mono: float
    tick: int
    """Counts the route's steps from 1. Warm-up ticks are not in the trace."""
    frame: int
    game: float
    x: float
    y: float
    yaw: float
    speed: float
    control: Control | None
    """The model's answer that is due on this frame. None if loopd cannot see the model's answers."""
    applied: Control
    """The control that the simulator reports as applied in this frame's snapshot. It was sent on an earlier frame."""
    completion: float | None = None
    altered: Control | None = None
    """The control after a scenario changed it on purpose."""
    asked_at: int | None = None
    """Under a latency: the frame whose readings `control` answers. 0 while the car waits for the first answer."""
    simulator_seconds: float = 0
    transport_seconds: float = 0
    model_seconds: float = 0
    around: Surroundings | None = None


@dataclass(frozen=True)
class Alive:
    """A worker's first line. If the interpreter runs behind a wrapper, the pid is not that of the started process.

    A model server sends it again when it starts to shut down.
    """

    event: ClassVar[str] = "alive"
    pid: int


@dataclass(frozen=True)
class Asking:
    """The model is about to be asked for a control."""

    event: ClassVar[str] = "asking"


@dataclass(frozen=True)
class Answered:
    """The model has answered, but the tick's line cannot be sent until more calls to the simulator have returned."""

    event: ClassVar[str] = "answered"


def encode_line(line: Tick | Alive | Asking | Answered) -> bytes:
    """The event's name comes first. Optional fields that are None are left out."""
    fields = {name: value for name, value in vars(line).items() if value is not None or not hasattr(type(line), name)}
    return json.dumps({"event": line.event, **fields}, separators=(",", ":"), default=vars).encode() + b"\n"
