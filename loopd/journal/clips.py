"""An attempt's clips. Each is a video with one frame for each tick, named after its first and last tick."""

import re
from pathlib import Path
from typing import NamedTuple

CLIPS = "clip-*.mp4"
FRAMES_PER_SECOND = 20

_NAME = re.compile(r"clip-(\d+)-(\d+)\.mp4")


class Clip(NamedTuple):
    first: int
    last: int

    @property
    def name(self) -> str:
        return f"clip-{self.first:06}-{self.last:06}.mp4"


def clips_in(folder: Path) -> list[Clip]:
    names = (_NAME.fullmatch(path.name) for path in folder.glob(CLIPS))
    return sorted(Clip(int(name[1]), int(name[2])) for name in names if name)
