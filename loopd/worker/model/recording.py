"""What an agent was given on one attempt, and what it returned, so that it can be given the same again.

The file is a JSON line for the route. Then, for each tick: a JSON line, the arrays that it names in numpy's `.npy`
format, and a JSON line with the control. That last line is missing if the agent failed on the tick.
"""

from __future__ import annotations

import io
import json
import os
from typing import IO, Any, Iterator

import numpy as np

from loopd.contract.lines import Control
from loopd.contract.secrets import private
from loopd.worker import report
from loopd.worker.model.messages import AttemptInfo, Observation, RouteInfo

FILE_NAME = "recording.bin"
VERSION = 1
_MAX_LINE_BYTES = 2**28


class RecordingError(Exception):
    """The file is not a recording that this loopd can read."""


class Recorder:
    """Stops recording at the limit on ticks or on size, or when a write fails. The drive continues."""

    def __init__(self, folder: str, ticks: int = 0, megabytes: float = 0) -> None:
        self._path = os.path.join(folder, FILE_NAME)
        self._most_ticks, self._megabytes = ticks, megabytes
        self._ticks = self._bytes = 0
        self._on = ticks > 0

    def start(self, route: RouteInfo, attempt: AttemptInfo) -> None:
        if self._on:
            self._append(first_line(route, attempt))

    def ask(self, observation: Observation) -> None:
        self._on &= self._ticks < self._most_ticks
        if self._on:
            fields, arrays = observation.split()
            tick = io.BytesIO()
            tick.write(_line(**fields, arrays=list(arrays)))
            for array in arrays.values():
                np.save(tick, array, allow_pickle=False)
            self._append(tick.getvalue(), spare=200)  # leave space for the control

    def answer(self, control: Control) -> None:
        if self._on:
            self._append(_line(control=control))
            self._ticks += 1

    def _append(self, data: bytes, spare: int = 0) -> None:
        self._bytes += len(data)
        if self._bytes + spare > self._megabytes * 1e6:
            self._stop(f"recording.megabytes is {self._megabytes:g}", "info")
            return
        try:
            with open(self._path, "ab", opener=private) as file:
                file.write(data)
        except OSError as error:
            self._stop(f"it cannot be written: {error.strerror}", "warning")

    def _stop(self, reason: str, level: str) -> None:
        self._on = False
        report.note("recording", f"The recording ends after {self._ticks} ticks, as {reason}.", level)


class Recording:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        try:
            header = self._fields()
            if header["version"] != VERSION:
                raise RecordingError(f"it has version {header['version']!r:.20}. Use the loopd that made it")
            self.route = RouteInfo.from_fields(header["briefing"])
            self.attempt = AttemptInfo(
                **{key: value for key, value in header["attempt"].items() if key in AttemptInfo._fields}
            )
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise RecordingError("it does not start with a recording's header") from error

    def ticks(self) -> Iterator[tuple[Observation, Control | None]]:
        """A last tick that a kill or a full disk cut short is left out."""
        try:
            while True:
                fields = self._fields()
                arrays = {name: np.lib.format.read_array(self._file, allow_pickle=False) for name in fields["arrays"]}
                answer = self._file.readline(_MAX_LINE_BYTES)
                control = Control(*json.loads(answer)["control"]) if answer.endswith(b"\n") else None
                yield Observation.join(fields, arrays), control
        except (ValueError, LookupError, TypeError, RecursionError, MemoryError) as error:
            if self._file.read(1):
                raise RecordingError(f"it is damaged before byte {self._file.tell()}") from error

    def _fields(self) -> Any:
        return json.loads(self._file.readline(_MAX_LINE_BYTES))


def first_line(route: RouteInfo, attempt: AttemptInfo) -> bytes:
    return _line(version=VERSION, briefing=route._asdict(), attempt=attempt._asdict())


def _line(**fields: Any) -> bytes:
    return json.dumps(fields, separators=(",", ":"), default=lambda value: value.tolist()).encode() + b"\n"
