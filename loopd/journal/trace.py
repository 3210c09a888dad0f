"""An attempt's per-tick trace: a header, then a JSON line for each tick."""

import math
import os
from bisect import bisect
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from pydantic import ConfigDict, ValidationError

from loopd.errors import InputError
from loopd.journal.facts import Echo, Fact

TRACE = "trace.jsonl"
_TAIL_BYTES = 2**16


class Control(NamedTuple):
    throttle: float
    steer: float
    brake: float
    hand_brake: bool = False
    reverse: bool = False


class Neighbour(NamedTuple):
    id: int
    x: float
    y: float
    yaw: float
    speed: float
    half_length: float
    half_width: float
    light: str | None = None
    """The state of the traffic light that holds it."""


class Surroundings(Fact):
    """What stall triage and the map need. Sampled every few ticks, as it costs calls."""

    neighbours: list[Neighbour]
    light: str | None = None
    """`red`, `yellow` or `green`, if a traffic light governs the hero."""
    off_lane: float = 0
    """Metres from the hero's centre to the nearest driving lane; 0 inside one."""
    ahead: list[tuple[float, float]] = []
    """The next stretch of the route, about 20 m."""


class Tick(Fact):
    # The Traffic Manager can send NaN, which by default would be stored as null and not read back.
    model_config = ConfigDict(ser_json_inf_nan="strings")

    event: Literal["tick"] = "tick"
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
    completion: float | None = None
    control: Control | None
    """What the model returned for this frame. None if loopd cannot see the model's answers."""
    altered: Control | None = None
    """What a scenario then made of that control, on purpose."""
    applied: Control
    """What this frame's snapshot reports, and so the echo of an earlier frame's control."""
    simulator_seconds: float = 0
    transport_seconds: float = 0
    model_seconds: float = 0
    around: Surroundings | None = None


class TraceHeader(Fact):
    """With the ticks, all that the driver verdict depends on."""

    format: Literal[1] = 1
    echo: Echo
    wall_game: tuple[float, float] | None
    """The agent's expected range, stated or learned, when the attempt began."""


def read_trace(folder: Path) -> tuple[TraceHeader, Iterator[Tick]]:
    """The header and the ticks of the attempt in `folder`. A last line that was cut off is not a tick."""
    path = folder / TRACE
    try:
        with path.open("rb") as file:
            return TraceHeader.model_validate_json(file.readline()), _ticks(path)
    except (OSError, ValidationError) as error:
        raise InputError(f"{path}: missing, or not a trace of a format that this version reads.") from error


def _ticks(path: Path) -> Iterator[Tick]:
    with path.open("rb") as file:
        file.readline()
        for number, line in enumerate(file, start=2):
            if line.endswith(b"\n"):
                try:
                    yield Tick.model_validate_json(line)
                except ValidationError as error:
                    raise InputError(f"{path}: line {number} is damaged.") from error


def latest_ticks(folder: Path, until: float | None = None, most_bytes: int = _TAIL_BYTES) -> list[Tick]:
    """The last few seconds of a trace, however long it is, or those up to the time `until`. None before any tick."""
    try:
        with (folder / TRACE).open("rb") as file:
            end = file.seek(0, os.SEEK_END)
            if until is not None:
                file.seek(bisect(range(end), until, key=lambda offset: _time_of_next_tick(file, offset)))
                end = file.tell() + len(file.readline())
            start = file.seek(max(0, end - most_bytes))
            return [Tick.model_validate_json(line) for line in file.read(end - start).split(b"\n")[1:-1]]
    except FileNotFoundError:
        return []
    except ValidationError as error:
        raise InputError(f"{folder / TRACE}: a line is damaged.") from error


def _time_of_next_tick(file: BinaryIO, offset: int) -> float:
    file.seek(offset)
    file.readline()
    line = file.readline()
    return Tick.model_validate_json(line).utc if line.endswith(b"\n") else math.inf
