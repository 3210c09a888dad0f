"""Hears what the agent in this process prints and notes, and tells it from what the evaluator prints."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from functools import lru_cache, partial
from itertools import groupby
from types import FrameType
from typing import IO, Any, Callable, TypeVar

from loopd.contract.encoding import encodable, to_json
from loopd.contract.secrets import private
from loopd.contract.speech import MOST_FOR_A_TICK, MOST_FOR_AN_ATTEMPT, WORDS, CameraPose
from loopd.worker import report
from loopd.worker.inputs.files import is_system
from loopd.worker.model.errors import mask_for_the_agents

T = TypeVar("T")

MOST_POINTS = 100
AGENT, EVALUATOR, DEBUGGER = "agent", "evaluator", "debugger"

_OF_AN_EVALUATOR = re.compile(r"(leaderboard(?!\.team_code)|srunner|agents\.navigation|loopd\.worker)\b")


class _Heard:
    """Since the last `take`. A piece is printed text, or the fields of a note."""

    def __init__(self) -> None:
        self.pieces: list[str | dict[str, Any]] = []
        self.room = MOST_FOR_A_TICK

    def add(self, text: str, **fields: Any) -> None:
        extra = len(json.dumps(fields)) if fields else 0
        if self.room > 0 and (extra or text):
            shown = text[: self.room]
            fits = extra < self.room
            self.pieces.append({"text": shown, **(fields if fits else {})} if fields else shown)
        self.room -= len(text) + extra


_heard, _has_terminal = _Heard(), False


def listen(agent_file: str, file: IO[str] | None = None) -> None:
    """With `file`, standard output is a terminal. It is then spared the evaluator's lines, and the file gets all."""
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
    """A library speaks for whoever called it."""
    while frame:
        owner = owner_of(frame, agent_file)
        if owner:
            return owner
        frame = frame.f_back
    return AGENT


def owner_of(frame: FrameType, agent_file: str) -> str | None:
    """None for a library's code. loopd's own counts as the evaluator's."""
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
    """What cannot be kept is named in the text. A note never ends a drive."""
    text, fields = str(text), {"path": None, "data": None}
    try:
        fields["data"] = json.loads(json.dumps(data, default=_plain), parse_constant=str) if data else None
        fields["path"] = None if path is None else points_of(path, MOST_POINTS)
    except (TypeError, ValueError, RecursionError) as error:
        text += f" [loopd cannot keep all of this note: {error}]"
    _heard.add(text, **fields)
    if text and _has_terminal:
        os.write(1, f"{text}\n".encode(errors="backslashreplace"))


def _plain(value: Any) -> Any:
    """An array or a tensor, on any device, as lists. Anything else that JSON lacks, as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def points_of(path: Any, most: int | None = None) -> Any:
    """A list, array or tensor of points as pairs of floats. It may be a batch of one. Raises ValueError."""
    try:
        rows = json.loads(json.dumps(path, default=_plain))
        if len(rows) == 1 and isinstance(rows[0][0], list):
            (rows,) = rows
        points = [(round(row[0] + 0.0, 3), round(row[1] + 0.0, 3)) for row in rows]
    except (TypeError, LookupError) as error:
        raise ValueError(f"a path is a list of (x, y) points, not {path!r:.80}") from error
    if not all(math.isfinite(x + y) for x, y in points):
        raise ValueError("a point of the path is NaN or infinite")
    return points[:: math.ceil(len(points) / most)] if most and points else points


def take() -> list[dict[str, Any]]:
    """What the agent has said since the last call, with its secrets masked."""
    global _heard
    if not _heard.pieces:
        return []
    heard, _heard = _heard, _Heard()
    said: list[Any] = []
    for is_printed, group in groupby(heard.pieces, lambda piece: isinstance(piece, str)):
        pieces: list[Any] = list(group)
        said += [{"text": _as_on_a_screen("".join(pieces))}] if is_printed else pieces
    if heard.room < 0:
        said.append({"text": f"[loopd left out {-heard.room} characters of this tick]"})
    mask = mask_for_the_agents(" ".join(f"{each['text']} {each.get('data') or ''}" for each in said))
    kept = ({name: value for name, value in each.items() if value} for each in said)
    return [{"text": "", **mask.within(each)} for each in kept if each]


def _as_on_a_screen(text: str) -> str:
    """A progress bar writes over its own line."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return encodable("\n".join(line for line in lines if line.strip()))


class WordsFile:
    """Written by the route child, since a model server's host may lack the attempt's folder."""

    def __init__(self, folder: str, take: Callable[[], list[dict[str, Any]]]) -> None:
        self._path, self._take = os.path.join(folder, WORDS), take
        self._room, self._tick = MOST_FOR_AN_ATTEMPT, 0
        self._camera: list[float] | None = None

    def begin(self, forward_camera: dict[str, Any]) -> None:
        """The agent has loaded."""
        if forward_camera.keys() >= set(CameraPose._fields):
            self._camera = [forward_camera[name] for name in CameraPose._fields]
        self.catch_up()

    def during(self, tick: int, think: Callable[[], T]) -> T:
        self._tick = tick
        try:
            return think()
        finally:
            self.catch_up()

    def catch_up(self) -> None:
        """Keep what the agent has said since the last call."""
        tick = self._tick
        said = [{"tick": tick, **each, **({"camera": self._camera} if "path" in each else {})} for each in self._take()]
        if not said or self._room < 0:
            return
        lines = b"".join(to_json(each) + b"\n" for each in said)
        self._room -= len(lines)
        if self._room < 0:
            text = f"[loopd keeps only {MOST_FOR_AN_ATTEMPT >> 20} MiB of an attempt's words. The rest is left out]"
            lines = to_json({"tick": tick, "text": text}) + b"\n"
        try:
            with open(self._path, "ab", opener=private) as file:
                file.write(lines)
        except OSError as error:
            self._room = -1
            report.note("words", f"No more of the agent's words are kept in this attempt: {error}", "warning")
