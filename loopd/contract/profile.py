"""Where an agent's steps spend their time: the content of an attempt's `profile.json`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

PROFILE = "profile.json"


class Frame(NamedTuple):
    file: str
    function: str
    line: int
    nearness: int
    """2 in the folder of the agent's file, 1 in its other code, and 0 in libraries, the evaluator and loopd."""
    calls: str
    """The names that the line calls, if it is the agent's. A native function has no frame of its own."""


@dataclass(frozen=True)
class Profile:
    steps: int
    seconds: float
    """The total time of those steps. Each stack's share of it is proportional to its samples."""
    written_bytes: int | None
    """The bytes written during the steps. None if the kernel does not count them."""
    frames: list[Frame]
    stacks: list[tuple[list[int], int]]
    """Indexes into `frames` with the outermost first, and the number of samples."""
    version: int = 1
