"""Lending the user's terminal to an agent."""

import os
import signal
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopd.contract.jobs import Terminal


@contextmanager
def lent_terminal(post_mortem: bool) -> Iterator[Terminal]:
    """Restores the terminal's modes afterwards, since a debugger that is killed does not."""
    modes = termios.tcgetattr(0) if os.isatty(0) else None
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # After Ctrl-Z, the agent would read what is typed to the shell.
    terminal = Terminal((os.dup(0), os.dup(1), os.dup(2)), post_mortem)
    try:
        yield terminal
    finally:
        for descriptor in terminal.descriptors:
            os.close(descriptor)
        with suppress(termios.error):  # The terminal may have closed.
            if modes:
                termios.tcsetattr(0, termios.TCSANOW, modes)
