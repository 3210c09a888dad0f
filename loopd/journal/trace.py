"""An attempt's per-tick trace: a header, then a JSON line for each tick."""

import math
import os
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec
from pydantic import TypeAdapter, ValidationError

from loopd.contract.lines import Tick
from loopd.contract.results import Echo
from loopd.errors import InputError
from loopd.journal.values import Frozen

TRACE = "trace.jsonl"
_TAIL_BYTES = 2**16
_BLOCK = 2**20

TICK = TypeAdapter(Tick)
_QUICK = msgspec.json.Decoder(Tick)


class TraceHeader(Frozen):
    """The header and the ticks together hold everything that the driver verdict depends on."""

    format: Literal[1] = 1
    echo: Echo
    wall_game: tuple[float, float] | None
    """The agent's expected range of wall ÷ game, configured or learned, when the attempt began."""


def read_trace(folder: Path) -> tuple[TraceHeader, Iterator[Tick]]:
    """The header and the ticks of the attempt in `folder`. A last line that was cut off is not a tick."""
    path = folder / TRACE
    try:
        with path.open("rb") as file:
            return TraceHeader.model_validate_json(file.readline()), _ticks(path)
    except (OSError, ValidationError) as error:
        raise InputError(f"{path}: the trace is missing, or this version of loopd cannot read its format.") from error


def _ticks(path: Path) -> Iterator[Tick]:
    with path.open("rb") as file:
        file.readline()
        number = 2
        while lines := [line for line in file.readlines(_BLOCK) if line.endswith(b"\n")]:
            try:
                yield from list(map(_QUICK.decode, lines))
            except msgspec.MsgspecError:  # msgspec is three times as fast, but rejects NaN and cannot name the line.
                yield from (_tick(path, *numbered) for numbered in enumerate(lines, number))
            number += len(lines)


def _tick(path: Path, number: int, line: bytes) -> Tick:
    try:
        return TICK.validate_json(line)
    except ValidationError as error:
        raise InputError(f"{path}: line {number} is damaged.") from error


def latest_ticks(folder: Path, until: float | None = None, most_bytes: int = _TAIL_BYTES) -> list[Tick]:
    """The ticks of the last few seconds of a trace, or of the seconds before `until`. Damaged lines are left out."""
    try:
        with (folder / TRACE).open("rb") as file:
            end = file.seek(0, os.SEEK_END)
            if until is not None:
                file.seek(bisect(range(end), until, key=lambda offset: _time_of_next_tick(file, offset)))
                end = file.tell() + len(file.readline())
            start = file.seek(max(0, end - most_bytes))
            return list(_undamaged(file.read(end - start).split(b"\n")[1:-1]))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _undamaged(lines: Iterable[bytes]) -> Iterator[Tick]:
    for line in lines:
        with suppress(ValidationError):
            yield TICK.validate_json(line)


def _time_of_next_tick(file: BinaryIO, offset: int) -> float:
    file.seek(offset)
    file.readline()
    return next((tick.utc for tick in _undamaged(file)), math.inf)
