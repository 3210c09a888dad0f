"""A command on a pseudo-terminal, as a user would have it."""

import os
import pty
import signal
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.support import until

LOOPD_TUI = str(Path(sys.executable).with_name("loopd-tui"))


class Terminal:
    """Use it with `with`. A command that is still there at the end is killed."""

    def __init__(self, *command, size=(160, 50), cwd=None):
        self._master, slave = pty.openpty()
        termios.tcsetwinsize(slave, size[::-1])
        environment = {**os.environ, "TERM": "xterm-256color", "COLUMNS": str(size[0]), "LINES": str(size[1])}
        self.opened = time.time()
        self.process = subprocess.Popen(
            [*map(str, command)], stdin=slave, stdout=slave, stderr=slave, cwd=cwd, env=environment
        )
        os.close(slave)
        self.written = bytearray()
        self._arrivals = []
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.finish()
        os.close(self._master)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def shows(self, text):
        """Wait until the text has been written, and return the time at which it was."""
        until(lambda: text.encode() in self.written or not self._reader.is_alive())
        end = self.written.find(text.encode())
        assert end >= 0, f"it ended without showing {text!r}: {self.written[-2000:].decode(errors='replace')}"
        return until(lambda: next((when for length, when in self._arrivals if length > end), None))

    def finish(self):
        """Wait for its end, and return its exit status."""
        status = self.process.wait(timeout=200)
        self._reader.join()
        return status

    def _read(self):
        with suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(self._master, 2**16):
                self.written += chunk
                self._arrivals.append((len(self.written), time.time()))
