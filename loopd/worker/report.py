"""How a worker tells the daemon what happens: plain JSON lines, and one result file."""

from __future__ import annotations

import os
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from typing import IO, Any, Iterator, NoReturn

from loopd.contract.encoding import to_json
from loopd.contract.lines import Alive, Answered, Asking, Tick, encode_line
from loopd.contract.secrets import private
from loopd.contract.words import Wait

_lock = threading.RLock()
_backlog: list[bytes] = []
_sink: IO[bytes] | None = None


def send_to(sink: IO[bytes] | None) -> None:
    """Report to `sink` from now on. While there is no sink, lines are buffered for the next one."""
    global _sink
    with _lock:
        _sink = sink
        _flush()


def emit(line: Tick | Alive | Asking | Answered) -> None:
    _send(encode_line(line))


def _log(event: str, **fields: object) -> None:
    _send(to_json({"event": event, "utc": time.time(), "mono": time.monotonic(), **fields}) + b"\n")


def _send(line: bytes) -> None:
    with _lock:
        _backlog.append(line)
        _flush()


def _flush() -> None:
    if _sink is not None:
        lines = b"".join(_backlog)
        # Clear first. Otherwise the lines would be sent twice if a signal handler raised during the write.
        _backlog.clear()
        _sink.write(lines)
        _sink.flush()


def note(topic: str, text: str, level: str = "info", **data: Any) -> None:
    """Log a fact. The level is `info`, `warning`, or `stamp` for anything that differs from the benchmark's rules."""
    _log("note", topic=topic, text=text, level=level, data=data)


def infraction(number: int, kind: str, message: str, at: Tick, speed: float) -> None:
    """Log an infraction. A later one with the same number replaces it."""
    place = {"tick": at.tick, "game": at.game, "speed": speed, "x": at.x, "y": at.y}
    _log("infraction_seen", number=number, kind=kind, message=message, **place)


@contextmanager
def waiting(what: Wait, on: str, budget: float | None) -> Iterator[None]:
    """Log a wait before it begins. The daemon ends a route process that takes longer than `budget` seconds.

    An exception is logged as `gave_up` if that time had passed by then, and as `failed` otherwise.
    """
    wait, began = uuid.uuid4().hex[:12], time.monotonic()
    _log("wait_began", wait=wait, what=what, on=on, budget=budget)
    try:
        yield
    except BaseException as error:
        spent = budget is not None and time.monotonic() - began >= budget
        _log("wait_ended", wait=wait, how="gave_up" if spent else "failed", detail=str(error)[:500])
        raise
    _log("wait_ended", wait=wait, how="done")


def write_json(path: str, content: Any, indent: int | None = 1, *, shared: bool = False) -> None:
    """Write a file that is either whole and on disk, or absent. Only its owner can read it, unless it is `shared`."""
    os.makedirs(os.path.dirname(path), exist_ok=True)  # The user may have deleted it, to free disk space.
    with open(path + ".partial", "wb", opener=None if shared else private) as file:
        file.write(to_json(content, indent))
        file.flush()
        os.fsync(file.fileno())
    os.replace(path + ".partial", path)


def exit_now(status: int = 0) -> NoReturn:
    """End the process without running destructors, because those of the carla client can hang or abort."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
