"""Writes an attempt's `words.jsonl`. The route process does this, because a model server's host may lack the folder."""

from __future__ import annotations

import os
from collections import deque
from typing import Any, Callable, TypeVar

from loopd.contract.encoding import to_json
from loopd.contract.secrets import private
from loopd.contract.speech import MOST_FOR_AN_ATTEMPT, WORDS, CameraPose
from loopd.worker import report

T = TypeVar("T")

LAST_TICKS = 50
"""If an attempt exceeds the size limit, the agent's text from this many final ticks is still kept."""


class WordsFile:
    def __init__(self, folder: str, take: Callable[[], list[dict[str, Any]]]) -> None:
        self._path, self._take = os.path.join(folder, WORDS), take
        self._room, self._tick = MOST_FOR_AN_ATTEMPT, 0
        self._last: deque[bytes] = deque(maxlen=LAST_TICKS)
        self._full_at = 0
        self._camera: list[float] | None = None

    def begin(self, forward_camera: dict[str, Any]) -> None:
        """Call this when the agent has loaded."""
        if forward_camera.keys() >= set(CameraPose._fields):
            self._camera = [forward_camera[name] for name in CameraPose._fields]
        self._catch_up()

    def during(self, tick: int, think: Callable[[], T]) -> T:
        self._tick = tick
        try:
            return think()
        finally:
            self._catch_up()

    def end(self) -> None:
        self._catch_up()
        if self._last:
            text = f"[loopd keeps {MOST_FOR_AN_ATTEMPT >> 20} MiB of the agent's text, and then only the last ticks]"
            self._write(to_json({"tick": self._full_at, "text": text}) + b"\n" + b"".join(self._last))
            self._last.clear()

    def _catch_up(self) -> None:
        """Save the agent's text since the last call."""
        said = (
            {"tick": self._tick, **each, **({"camera": self._camera} if "path" in each else {})}
            for each in self._take()
        )
        lines = b"".join(to_json(each) + b"\n" for each in said)
        self._room -= len(lines)
        if lines and self._room < 0:
            self._full_at = self._full_at or self._tick
            self._last.append(lines)
        elif lines:
            self._write(lines)

    def _write(self, lines: bytes) -> None:
        try:
            with open(self._path, "ab", opener=private) as file:
                file.write(lines)
        except OSError as error:
            self._room = -1
            report.note("words", f"The agent's text cannot be saved: {error}", "warning")
