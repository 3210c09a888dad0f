"""Reads the files in an attempt's folder other than its trace: the dense route, the clips and collected data."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from loopd.contract.lines import STEP, Tick
from loopd.errors import InputError
from loopd.journal.values import Frozen

PLAN = "plan.json"
DATA = "data"
"""The folder for data that the agent collected. It may hold very many files, so only an export lists them all."""

Point = tuple[float, float]
CLIPS = "clip-*.mp4"
FRAMES_PER_SECOND = round(1 / STEP)

_NAME = re.compile(r"clip-(\d+)-(\d+)\.mp4")


class RoadLane(Frozen):
    kind: str
    """`driving`, `junction`, `shoulder` or `sidewalk`."""
    left: list[Point]
    right: list[Point]


class RoutePlan(Frozen):
    points: list[Point] = []
    lanes: list[RoadLane] = []
    """Empty in files from release 15b5e12."""


_parsed_plan = lru_cache(256)(RoutePlan.model_validate_json)  # All drives of a route have the same plan.


def read_plan(folder: Path) -> RoutePlan:
    """The plan is empty until the route has been laid out."""
    try:
        return _parsed_plan((folder / PLAN).read_bytes())
    except FileNotFoundError:
        return RoutePlan()
    except (OSError, ValidationError) as error:
        raise InputError(f"{folder / PLAN}: this version of loopd cannot read this route plan.") from error


def holds_a_file(folder: Path) -> bool:
    return any(files for _, _, files in os.walk(folder))


class Clip(NamedTuple):
    first: int
    last: int

    @property
    def name(self) -> str:
        return f"clip-{self.first:06}-{self.last:06}.mp4"


def frame_rate(first: Tick, second: Tick) -> int:
    """Frames per second of game time, from a drive's first two ticks. Clips are encoded and played at this rate."""
    frames, seconds = second.frame - first.frame, second.game - first.game
    return max(round(frames / seconds), 1) if frames > 0 and seconds >= 0.001 else FRAMES_PER_SECOND


def clips_in(folder: Path) -> list[Clip]:
    names = (_NAME.fullmatch(path.name) for path in folder.glob(CLIPS))
    return sorted(Clip(int(name[1]), int(name[2])) for name in names if name)
