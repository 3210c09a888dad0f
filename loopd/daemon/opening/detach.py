"""Detaching the daemon from the terminal."""

import os
import time
from pathlib import Path

from loopd.contract.secrets import private
from loopd.daemon.opening.open_run import OpenRun
from loopd.journal import lock
from loopd.journal.events import AttemptStarted
from loopd.journal.reader import LogReader, run_folder

# Seconds. A real simulator can take minutes to start, and the user should not have to wait for that.
LONGEST_WATCH = 30


def output_of(run: OpenRun) -> Path:
    return run_folder(run.log) / "daemon.out"


def fork_daemon(run: OpenRun) -> int:
    """Like `os.fork`: 0 in the daemon, which keeps the log's lock, and the daemon's pid in the caller."""
    output_of(run).parent.mkdir(exist_ok=True)
    with open(output_of(run), "ab", opener=private) as output, open(os.devnull) as nothing:
        if pid := os.fork():
            os.close(run.descriptor)
            return pid
        lock.inherit(run.log)
        os.setsid()
        for file, descriptor in ((nothing, 0), (output, 1), (output, 2)):
            os.dup2(file.fileno(), descriptor)
    return 0


def early_exit(run: OpenRun, pid: int) -> int | None:
    """Watch the daemon until its first attempt starts.

    Returns its exit status if it exits before then, for example because the run was refused.
    """
    reader, deadline = LogReader(run.log), time.monotonic() + LONGEST_WATCH
    while time.monotonic() < deadline:
        if any(
            isinstance(event, AttemptStarted) and event.attempt not in run.state.attempts for event in reader.read()
        ):
            break
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        time.sleep(0.05)
    return None
