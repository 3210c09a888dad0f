"""Decides which of an attempt's files other users may read. All other files are private, as they may hold a secret."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopd.contract.secrets import Mask
from loopd.journal.attempt_files import DATA
from loopd.journal.masking import remember
from loopd.journal.trace import TRACE
from loopd.judge.driver import FALLBACK
from loopd.process.event_sink import EventSink
from loopd.process.side_tasks import SideTask

_SHARED_NAMES = (TRACE, FALLBACK, "plan.json", "metric_info.json")
_SHARED_SUFFIXES = (".gif", ".jpeg", ".jpg", ".mp4", ".png", ".ppm", ".webp")
_UNFINISHED_CLIPS = "clip-*.partial"


def remember_secrets(mask: Mask, run_folder: Path, events: EventSink) -> None:
    try:
        remember(mask, run_folder)
    except OSError as error:
        events.note("secrets", f"Secrets may not be hidden when loopd quotes a process's output: {error}", "warning")


async def keep_private(folder: Path, events: EventSink) -> None:
    await SideTask(f"Making the files in {folder.name} private", events, 60).call(lambda: _restrict(folder))


def _files_in(folder: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(folder):
        if DATA in folders and place == str(folder):
            folders.remove(DATA)
        yield from (Path(place, name) for name in files)


def _restrict(folder: Path) -> None:
    """Make the files private.

    For collected data only the folder is made private, and the files keep their modes, so that an export of the data
    can be shared.
    """
    if not (folder / DATA).is_symlink():
        with suppress(FileNotFoundError, PermissionError):
            os.chmod(folder / DATA, (folder / DATA).stat().st_mode & ~0o077)
    for path in _files_in(folder):
        if path.name in _SHARED_NAMES or path.suffix in _SHARED_SUFFIXES or path.match(_UNFINISHED_CLIPS):
            continue
        # A file may be deleted meanwhile, or belong to a container's user. Links are left alone, because they lead to
        # files outside the attempt.
        with suppress(FileNotFoundError, PermissionError):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:
                os.chmod(path, status.st_mode & 0o700)
