"""What a child process has printed."""

import os
from functools import lru_cache
from pathlib import Path

from loopd.journal.masking import mask_of_run
from loopd.text import printable, without_colours

_TAIL_BYTES = 2**13


def tail(run_folder: Path, output: str) -> list[str]:
    """The last lines of one of the run's files, safe to show and to share."""
    try:
        with (run_folder / output).open("rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            text = without_colours(file.read(_TAIL_BYTES).decode(errors="replace"))
        if start:  # Drop the first word: it may be the end of a secret, which the mask would not recognise.
            text = text[len(text.split(maxsplit=1)[0]) :] if text[:1].strip() else text
        return list(_lines(run_folder, text))
    except OSError as error:
        return [f"(cannot be read: {error.strerror})"]


@lru_cache(maxsize=8)  # The console calls this several times a second.
def _lines(run_folder: Path, text: str) -> tuple[str, ...]:
    return tuple(map(printable, mask_of_run(run_folder, text)(text).splitlines()))
