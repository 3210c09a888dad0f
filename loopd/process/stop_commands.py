"""`simulator.stop`: ending a simulator that is not loopd's descendant, also after the daemon was killed.

A file in the run's folder says that a stop is due. Whoever runs the command holds a lock on that file and then removes
it, so the command is not run again when its port or name has passed to another simulator.
"""

import contextlib
import fcntl
import os
import subprocess
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopd.process import trees

STOP_SECONDS = 60


@dataclass(frozen=True)
class StopCommand:
    words: list[str]
    cwd: str
    env: dict[str, str]
    due: str
    """The path of the file that says that the stop is due."""

    def run_if_due(self) -> str | None:
        """Blocks. Returns what went wrong, if anything did."""
        try:
            marker = open(self.due, "r+b")  # noqa: SIM115
        except FileNotFoundError:
            return None
        with marker:
            # On a file system without locks the worst case is two stops at the same moment.
            with contextlib.suppress(OSError):
                fcntl.flock(marker, fcntl.LOCK_EX)
            if not os.path.exists(self.due):
                return None
            trouble = self.run()
            Path(self.due).unlink(missing_ok=True)
            return trouble

    def run(self) -> str | None:
        # A separate session keeps Ctrl-C from the command. Its output goes to a file, because a process that it starts
        # could hold a pipe open.
        mark = f"{uuid.uuid4().hex}."
        with tempfile.TemporaryFile() as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            env = os.environ | self.env | {trees.MARK: mark}
            try:
                done = subprocess.run(
                    self.words, cwd=self.cwd, env=env, timeout=STOP_SECONDS, start_new_session=True, **streams
                )
            except subprocess.TimeoutExpired:
                trees.end(mark, (), grace=0)
                return f"simulator.stop did not end within {STOP_SECONDS} s"
            except (OSError, ValueError) as error:
                return f"simulator.stop cannot be run: {error}"
            output.seek(0)
            said = output.read(2**16).decode(errors="replace").strip().rpartition("\n")[2][:300]
        return f"simulator.stop exited with status {done.returncode}: {said}".rstrip(": ") if done.returncode else None
