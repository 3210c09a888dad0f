"""What an agent printed or noted, as an attempt's `words.jsonl` holds it: a line for each `Words`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

WORDS = "words.jsonl"
MOST_FOR_A_TICK = 4000
"""The limit for one tick, in characters, including the data of the agent's notes."""
MOST_FOR_AN_ATTEMPT = 4 * 2**20
"""The limit on the file's size, in bytes."""


class CameraPose(NamedTuple):
    """As in the agent's `sensors()`."""

    x: float
    y: float
    z: float
    roll: float
    pitch: float
    yaw: float
    fov: float
    width: float
    height: float


@dataclass(frozen=True)
class Words:
    tick: int
    """The tick that the agent was answering. 0 while the agent was loading."""
    text: str
    path: list[tuple[float, float]] | None = None
    """In metres ahead of the car's centre at that tick, and to its right."""
    camera: CameraPose | None = None
    """With a path: the forward camera, if the agent has one."""
    data: dict[str, Any] | None = None
