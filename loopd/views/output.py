"""What a child process has printed."""

import os
from pathlib import Path

from loopd.text import printable

_TAIL_BYTES = 2**13


def tail(file: Path) -> list[str]:
    """Its last lines, safe to show."""
    try:
        with file.open("rb") as opened:
            opened.seek(max(opened.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return [printable(line) for line in opened.read().decode(errors="replace").splitlines()]
    except OSError as error:
        return [f"(cannot be read: {error.strerror})"]
