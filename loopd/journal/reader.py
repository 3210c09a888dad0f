"""Finding a run, and reading its log while it grows, or after it was cut off or torn."""

import io
import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from loopd.errors import InputError, did_you_mean
from loopd.journal.events import EVENT, FORMAT, Event, RunStarted
from loopd.journal.facts import Depth
from loopd.journal.lock import is_live as is_live
from loopd.journal.skim import skim
from loopd.journal.state import RunState
from loopd.text import some

MAX_LINE = 64 * 2**20
_BLOCK = 2**18


class NotALog(InputError):
    """The file is not a run log."""


def log_path(name: str, logs: Path) -> Path:
    return logs / f"{name.removesuffix('.log')}.log"


def find_log(run: str | None, logs: Path = Path("logs")) -> Path:
    """Find the log for a command's RUN: the path of a log or its folder, a run's name, or None for the latest run."""
    if run is None:
        if latest := latest_log(logs):
            return latest
        raise InputError(f"There is no run in {logs}/ yet. `loopd start` drives the demo; --logs names another folder.")
    name = run.rstrip("/")
    for path in (Path(run), log_path(name, logs), log_path(name, Path())):
        if os.path.isfile(path):
            return path
    known = sorted(path.stem for path in logs.glob("*.log"))
    hint = did_you_mean(name.removesuffix(".log"), known) or " Give the path of a log, or name its folder with --logs."
    raise InputError(f"{run}: no such run here or in {logs}/.{hint}")


def latest_log(logs: Path = Path("logs")) -> Path | None:
    return max(logs.glob("*.log"), key=lambda path: path.stat().st_mtime, default=None)


def run_folder(log: Path) -> Path:
    """Where the traces and the children's output are."""
    return log.with_suffix("")


class LogReader:
    """Reads the header at once, and then, at each call of `read`, the events that have been added since."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self.damaged: list[int] = []
        """The numbers of the lines that could not be read. A damaged line does not affect the others."""
        self._offset = 0
        self._number = self._next_number = 1
        """The numbers of the first line that `_take` last returned, and of the next line that it will return."""
        self.header = self._read_header()

    def read(self, skim_for: RunState | None = None) -> Iterator[Event]:
        """With `skim_for`, lines that would not change that state may be skipped."""
        parse = EVENT.validator.validate_json
        while lines := self._take(_BLOCK):
            for number, line in skim(lines, skim_for) if skim_for else enumerate(lines):
                try:
                    yield parse(line.removeprefix(BOM_UTF8))
                except ValidationError:
                    if line.strip():
                        self.damaged.append(self._number + number)

    def fold(self, depth: Depth = Depth.WHOLE) -> RunState:
        """The run's state after all the events that the log has so far."""
        state = RunState(self.header, depth)
        return state.fold(self.read(skim_for=state))

    def warning(self) -> str | None:
        if not self.damaged:
            return None
        return f"{self.log}: skipped line {some(self.damaged, 1)}: damaged, or unknown to this version of loopd."

    def _take(self, size: int) -> list[bytes]:
        """The next whole lines, of about `size` bytes in all."""
        try:
            with self.log.open("rb") as file:
                file.seek(self._offset)
                *lines, last = io.BytesIO(file.read(size)).readlines() or [b""]
                last += file.readline(MAX_LINE) if not last.endswith(b"\n") else b""
                self._offset = file.tell()
        except OSError as error:
            raise InputError(f"{self.log}: cannot read the log: {error.strerror}.") from error
        is_closed = last.endswith(b"\n")
        self._number, self._next_number = self._next_number, self._next_number + len(lines) + is_closed
        if is_closed or len(last) >= MAX_LINE or _is_whole(last):
            return [*lines, last]
        self._offset -= len(last)  # The last line is still being written, or was cut off.
        return lines

    def _read_header(self) -> RunStarted:
        while (lines := self._take(0)) and not lines[0].strip():
            pass
        line = b"".join(lines).removeprefix(BOM_UTF8)
        first = from_json(line) if _is_whole(line) else {}
        if first.get("event") == "run_started" and first.get("format") != FORMAT:
            raise InputError(f"{self.log}: line 1: log format {first.get('format')} is unknown. Upgrade loopd.")
        try:
            return RunStarted.model_validate(first)
        except ValidationError as error:
            raise NotALog(
                f"{self.log}: line 1 is not a complete header of a run log. Give a log that `loopd start` wrote."
            ) from error


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(from_json(line), dict)
    except ValueError:
        return False


def read_run(log: Path, depth: Depth = Depth.WHOLE) -> tuple[RunState, LogReader]:
    """The run's current state. If no daemon holds the log, attempts that are still open read as `interrupted`."""
    reader = LogReader(log)
    live = is_live(log)
    state = reader.fold(depth)
    if not live:
        state.interrupt_open_attempts()
    return state, reader
