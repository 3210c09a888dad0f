"""The agent's text during an attempt, and where its planned paths lie in the town and in its camera's image."""

import cmath
import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from loopd.contract.lines import Tick
from loopd.contract.speech import WORDS, CameraPose, Words
from loopd.journal.facts import AgentSaid
from loopd.journal.state import Attempt
from loopd.text import without_colours

PATH_LASTS = 100
"""The ticks for which a path is drawn, unless another replaces it."""
NEAREST = 0.3
"""Points that are less than this many metres in front of the camera are not drawn."""

_LINE = msgspec.json.Decoder(Words)


def words_of(attempt: Attempt, folder: Path, ticks: Sequence[Tick]) -> Sequence[Words]:
    """Read the agent's text. Older runs have only the bundled agent's answers, in the log; `ticks` dates those."""
    try:
        return _read(folder / WORDS, (folder / WORDS).stat().st_size)
    except FileNotFoundError:
        times, first = [tick.utc for tick in ticks], ticks[0].tick if ticks else 0
        said = attempt.stated(AgentSaid)
        return [Words(first + max(min(bisect(times, each.utc), len(ticks) - 1), 0), each.text) for each in said]
    except OSError as error:
        return [Words(0, f"[{WORDS} cannot be read: {error.strerror}]")]


@lru_cache(1)  # The console asks several times a second.
def _read(path: Path, size: int) -> tuple[Words, ...]:
    return tuple(_undamaged(path.read_bytes()[:size].splitlines()))


def _undamaged(lines: list[bytes]) -> Iterator[Words]:
    for line in lines:
        with suppress(msgspec.MsgspecError, UnicodeDecodeError):
            words = _LINE.decode(line)
            yield replace(words, text=without_colours(words.text)) if "\x1b" in words.text else words


def as_text(words: Words) -> str:
    data = ", ".join(f"{name}={msgspec.json.encode(value).decode()}" for name, value in (words.data or {}).items())
    return f"{words.text} ({data})".lstrip() if data else words.text


def last_lines(said: Sequence[Words], most: int) -> list[tuple[int, str]]:
    """The last `most` lines of the agent's text, each with its tick."""
    return [(words.tick, line) for words in said[-4 * most :] for line in as_text(words).splitlines()][-most:]


def in_town(words: Words, at: Tick) -> list[complex]:
    """The path's points in the town, as x + yi. `at` is the tick that `words` belongs to."""
    place, heading = complex(at.x, at.y), cmath.rect(1, math.radians(at.yaw))
    return [place + heading * complex(*point) for point in words.path or ()]


def current_path(said: Sequence[Words], ticks: Sequence[Tick]) -> tuple[list[complex], CameraPose | None]:
    """The path to draw at the last of these ticks, in town coordinates, and its camera. Empty if there is none."""
    recent = {tick.tick: tick for tick in ticks[-PATH_LASTS:]}
    for words in reversed(said[-10 * PATH_LASTS :]):
        if words.path and words.tick in recent:
            return in_town(words, recent[words.tick]), words.camera
    return [], None


def ground_to_picture(camera: CameraPose) -> NDArray[np.float64]:
    """A matrix that takes a point of the road (ahead, right, 1) to (u · depth, v · depth, depth).

    `u` and `v` are shares of the image's width and height, from its top left corner. The road is taken as flat.
    """
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(angle), math.sin(angle)) for angle in np.radians(camera[3:6]))
    forward = cp * cy, cp * sy, sp  # The axes of a `carla.Rotation`.
    right = cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, -cp * sr
    up = -cy * sp * cr - sy * sr, -sy * sp * cr + cy * sr, cp * cr
    focal = 0.5 / math.tan(math.radians(camera.fov / 2) or 1)
    lens = [[0.5, focal, 0], [0.5, 0, -focal * camera.width / (camera.height or 1)], [1, 0, 0]]
    from_camera = [[1, 0, -camera.x], [0, 1, -camera.y], [0, 0, -camera.z]]
    matrix: NDArray[np.float64] = np.array(lens) @ np.array([forward, right, up]) @ np.array(from_camera)
    return matrix


def in_picture(path: list[complex], camera: CameraPose, at: Tick) -> list[tuple[float, float]]:
    """Project the path's points that are in front of the camera, to shares of the image's width and height."""
    near = (np.array(path) - complex(at.x, at.y)) / cmath.rect(1, math.radians(at.yaw))
    seen = ground_to_picture(camera) @ np.array([near.real, near.imag, np.ones(len(path))])
    return [(u / depth, v / depth) for u, v, depth in seen.T.tolist() if depth > NEAREST]
