"""Finding a run, and reading its log while it grows, or after it was cut off or torn."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from loopd.errors import InputError, did_you_mean
from loopd.journal.events import EVENT, FORMAT, Event, RunStarted
from loopd.journal.lock import is_live as is_live
from loopd.journal.state import RunState, fold
from loopd.text import some

MAX_LINE = 64 * 2**20


class NotALog(InputError):
    """The file is of some other kind."""


def log_path(name: str, logs: Path) -> Path:
    return logs / f"{name.removesuffix('.log')}.log"


def find_log(run: str | None, logs: Path = Path("logs")) -> Path:
    """RUN as commands take it: a path to a log or to its folder, a name in the logs folder, or None for the latest."""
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
        """The numbers of the lines that could not be read. A torn line costs only itself."""
        self._offset = 0
        self._number = 0
        self.header = self._read_header()

    def read(self) -> Iterator[Event]:
        for line in self._lines():
            try:
                yield EVENT.validate_json(line)
            except ValidationError:
                self.damaged.append(self._number)

    def warning(self) -> str | None:
        if not self.damaged:
            return None
        return f"{self.log}: skipped line {some(self.damaged, 1)}: torn, or not an event that this version knows."

    def _lines(self) -> Iterator[bytes]:
        try:
            with self.log.open("rb") as file:
                file.seek(self._offset)
                while line := file.readline(MAX_LINE):
                    if len(line) < MAX_LINE and not line.endswith(b"\n") and not _is_whole(line):
                        return  # Still being written, or cut off.
                    self._offset += len(line)
                    self._number += line.endswith(b"\n")
                    if line.strip():
                        yield line.removeprefix(b"\xef\xbb\xbf")
        except OSError as error:
            raise InputError(f"{self.log}: cannot read the log: {error.strerror}.") from error

    def _read_header(self) -> RunStarted:
        line = next(self._lines(), b"")
        first = from_json(line) if _is_whole(line) else {}
        if first.get("event") == "run_started" and first.get("format") != FORMAT:
            raise InputError(f"{self.log}: line 1: log format {first.get('format')} is not known here. Upgrade loopd.")
        try:
            return RunStarted.model_validate(first)
        except ValidationError as error:
            raise NotALog(
                f"{self.log}: line 1 is not the whole header of a run log. Give a log that `loopd start` wrote."
            ) from error


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(from_json(line), dict)
    except ValueError:
        return False


def read_run(log: Path) -> tuple[RunState, LogReader]:
    """The run as it stands. If no daemon holds the log, attempts that are still open read as `interrupted`."""
    reader = LogReader(log)
    live = is_live(log)
    state = fold(reader.header, reader.read())
    if not live:
        state.interrupt_open_attempts()
    return state, reader
