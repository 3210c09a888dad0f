"""Captures what the agent in this process prints and notes, and separates it from what the evaluator prints."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter
from types import FrameType
from typing import IO, Any, Callable

from loopd.contract.encoding import encodable
from loopd.contract.jobs import AgentSpec
from loopd.contract.secrets import Mask
from loopd.contract.speech import MOST_FOR_A_TICK
from loopd.worker.inputs.files import is_system
from loopd.worker.model.errors import mask_for_the_agents

MOST_POINTS, MOST_PATHS = 100, 4  # points per path, and paths per tick
MOST_FOR_A_VALUE = 500  # characters of JSON
_MOST_UNREAD = 2**18
"""The most characters that are buffered.

This is more than is kept for a tick, because a progress bar's output later shrinks to its last state.
"""
AGENT, EVALUATOR, DEBUGGER = "agent", "evaluator", "debugger"

_OF_AN_EVALUATOR = re.compile(r"(leaderboard(?!\.team_code)|srunner|agents\.navigation|loopd\.worker)\b")


class _Heard:
    """The agent's output since the last `take`. A piece is printed text, or a note."""

    def __init__(self) -> None:
        self.pieces: list[str | dict[str, Any]] = []
        self.room, self.paths = _MOST_UNREAD, 0

    def add(self, piece: str | dict[str, Any]) -> None:
        size = len(piece) if isinstance(piece, str) else len(piece["text"]) + 100
        has_path = isinstance(piece, dict) and "path" in piece
        if self.room > 0 or has_path:
            self.pieces.append(piece)
        self.room -= size
        self.paths += has_path


_heard, _has_terminal = _Heard(), False


def listen(agent_file: str, file: IO[str] | None = None) -> None:
    """Start to capture the agent's output.

    `file` is given when standard output is a terminal. The terminal then does not show the evaluator's lines, and the
    file gets the lines of both the agent and the evaluator.
    """
    global _has_terminal
    _has_terminal = bool(file)

    def write(to_stream: Callable[[str], int], text: str) -> int:
        speaker = _speaker(sys._getframe(1), agent_file)
        written = len(text) if file and speaker == EVALUATOR else to_stream(text)
        if file and speaker != DEBUGGER:
            file.write(text)
        if speaker == AGENT:
            _heard.add(text)
        return written

    for stream in (sys.stdout, sys.stderr):  # The streams stay the same objects, which loggers may hold already.
        stream.write = partial(write, stream.write)  # type: ignore[method-assign]


def _speaker(frame: FrameType | None, agent_file: str) -> str:
    """Return who is printing. Output from a library is attributed to the code that called the library."""
    while frame:
        owner = owner_of(frame, agent_file)
        if owner:
            return owner
        frame = frame.f_back
    return AGENT


def owner_of(frame: FrameType, agent_file: str) -> str | None:
    """Return whose code the frame runs, or None for a library. loopd's own code counts as the evaluator's."""
    return _owner(frame.f_code.co_filename, str(frame.f_globals.get("__name__")), agent_file)


@lru_cache(maxsize=None)
def _owner(file: str, module: str, agent_file: str) -> str | None:
    if module in ("bdb", "pdb"):
        return DEBUGGER
    if file == agent_file:
        return AGENT
    if _OF_AN_EVALUATOR.match(module):
        return EVALUATOR
    return None if file.startswith("<") or is_system(file) else AGENT


def hear_note(text: object, path: Any, data: dict[str, Any]) -> None:
    """Store a note from the agent. If a part cannot be stored, the note's text says so, and the drive continues."""
    note: dict[str, Any] = {"text": str(text)}
    try:
        if data:
            note["data"] = {name: _small(value) for name, value in data.items()}
        if path is not None and _heard.paths < MOST_PATHS:
            note["path"] = points_of(path, MOST_POINTS)
    except (TypeError, ValueError, RecursionError) as error:
        note["text"] += f" [loopd cannot keep all of this note: {error}]"
    _heard.add(note)
    if note["text"] and _has_terminal:
        os.write(1, f"{note['text']}\n".encode(errors="backslashreplace"))


class ShownAttributes:
    """Notes the attributes that `show_words` and `show_path` name, whenever they change. There is one per route."""

    GRACE = 50  # steps before a missing attribute is reported

    def __init__(self, settings: AgentSpec) -> None:
        self._names, self._steps = (settings.show_words, settings.show_path), 0
        self._text, self._path = "", None

    def before_step(self, agent: object) -> None:
        """Read the values before the first step, because a kept network still holds its text from the last route."""
        if not self._steps and any(self._names):
            self._text, self._path = self._read(agent)
        self._steps += 1

    def after_step(self, agent: object) -> None:
        if any(self._names):
            text, path = self._read(agent)
            hear_note("" if text == self._text else text, None if path is self._path else path, {})
            self._text, self._path = text, path

    def _read(self, agent: object) -> tuple[str, Any]:
        words, path = (self._value(agent, name) if name else None for name in self._names)
        lines = words if isinstance(words, (list, tuple)) else [] if words is None else [words]
        return "\n".join(map(str, lines)), path

    def _value(self, agent: object, name: str) -> Any:
        try:
            return attrgetter(name)(agent)
        except AttributeError:
            if self._steps == self.GRACE:
                hear_note(f"[loopd cannot show the agent's {name}, as it has no such attribute]", None, {})
            return None


def has_heard_a_path() -> bool:
    """Whether the agent has noted a path on this tick."""
    return bool(_heard.paths)


def _small(value: Any) -> Any:
    text = json.dumps(value, default=_plain)
    return json.loads(text, parse_constant=str) if len(text) <= MOST_FOR_A_VALUE else "[too long]"


def _plain(value: Any) -> Any:
    """An array or a tensor, on any device, as lists. Anything else that JSON lacks, as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def points_of(path: Any, most: int | None = None) -> Any:
    """A list, array or tensor of points as pairs of floats. It may be a batch of one. Raises ValueError."""
    try:
        rows = json.loads(json.dumps(path, default=_plain))
        if len(rows) == 1 and isinstance(rows[0][0], list):
            (rows,) = rows
        points = [(round(x + 0.0, 3), round(y + 0.0, 3)) for x, y, *_ in rows]
        if max(map(len, rows), default=0) > 3:
            raise TypeError
    except (TypeError, ValueError, LookupError):
        raise ValueError(f"a path must have a row (x, y) for each point, but it is {path!r:.120}") from None
    if not all(math.isfinite(x + y) for x, y in points):
        raise ValueError(f"a path must be finite, but it is {points!r:.120}")
    return points[:: math.ceil(len(points) / most)] if most and points else points


def take() -> list[dict[str, Any]]:
    """Return what the agent has printed and noted since the last call, with its secrets masked."""
    global _heard
    if not _heard.pieces:
        return []
    heard, _heard = _heard, _Heard()
    said: list[Any] = []
    for is_printed, group in groupby(heard.pieces, lambda piece: isinstance(piece, str)):
        pieces: list[Any] = list(group)
        said += [{"text": _as_on_a_screen("".join(pieces))}] if is_printed else pieces
    said = _shortened(said, max(-heard.room, 0))
    mask = mask_for_the_agents(" ".join(f"{each['text']} {each.get('data', '')}" for each in said))
    return [_masked(each, mask) for each in said if each["text"] or each.keys() - {"text"}]


def _as_on_a_screen(text: str) -> str:
    """Return the text as a terminal would show it.

    A progress bar overwrites its own line, and nested bars also move the cursor up and down.
    """
    lines, row, is_at_start = [""], 0, True
    for piece in re.split(r"(\r|\n|\x1b\[A)", text):
        if piece in ("\r", "\n", "\x1b[A"):
            row, is_at_start = max(row + {"\r": 0, "\n": 1}.get(piece, -1), 0), piece != "\x1b[A"
            lines += [""] * (row == len(lines))
        elif piece:
            lines[row], is_at_start = piece if is_at_start else lines[row] + piece, False
    return encodable("\n".join(line for line in lines if line.strip()))


def _shortened(said: list[dict[str, Any]], left_out: int) -> list[dict[str, Any]]:
    """Beyond a tick's limit, only paths are kept."""
    kept, room = [], MOST_FOR_A_TICK
    for each in said:
        size = len(each["text"]) + len(str(each.get("data", "")))
        if size > room:
            each = {"text": each["text"][:room], **({"path": each["path"]} if "path" in each else {})}
            left_out += size - len(each["text"])
        kept.append(each)
        room = max(room - size, 0)
    return kept + [{"text": f"[loopd left out about {left_out} characters of this tick]"}] * bool(left_out)


def _masked(said: dict[str, Any], mask: Mask) -> dict[str, Any]:
    def with_masked_keys(value: Any) -> Any:
        if isinstance(value, dict):
            return {mask(key): with_masked_keys(item) for key, item in value.items()}
        return list(map(with_masked_keys, value)) if isinstance(value, list) else value

    data = {"data": with_masked_keys(mask.within(said["data"]))} if "data" in said else {}
    return {**said, "text": mask(said["text"]), **data}
