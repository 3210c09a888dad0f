"""Going on when the terminal has closed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def until_the_terminal_closes() -> Iterator[None]:
    """If a write fails, leave the block and discard all later output. The log has all that would have been shown."""
    try:
        yield
    except OSError:
        try:
            os.write(sys.stdout.fileno(), b"\n")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            raise
