"""Following a logs folder that is moved or renamed while its run is live.

The log is written through its descriptor, so a move does not affect it. The child processes know only the original path
of the run's folder, so loopd keeps a symbolic link at that path until the daemon ends.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from loopd.journal.reader import run_folder
from loopd.process.event_sink import EventSink
from loopd.process.side_tasks import SideTask

LOOK_EVERY = 0.2


@asynccontextmanager
async def following_moves(descriptor: int, folder: Path, events: EventSink) -> AsyncIterator[None]:
    """`descriptor` is the open log, and `folder` is the run's folder."""
    was_a_link = folder.is_symlink()
    following = asyncio.create_task(_follow(descriptor, folder, events))
    try:
        yield
    finally:
        following.cancel()
        if folder.is_symlink() and not was_a_link:
            folder.unlink()


async def _follow(descriptor: int, folder: Path, events: EventSink) -> None:
    place = Path(f"/proc/self/fd/{descriptor}")
    known = place.readlink()
    following = SideTask("Following the run to its new folder", events, 600)

    def moved_to() -> Path | None:
        if (log := place.readlink()) == known or not run_folder(log).is_dir():
            return None
        _link(folder, run_folder(log))
        return log

    while True:
        await asyncio.sleep(LOOK_EVERY)
        if log := await following.call(moved_to):
            known = log
            events.note("moved", f"the run was moved to {log}, and continues there", "warning")


def _link(old: Path, new: Path) -> None:
    if old.exists() and old.samefile(new):
        return
    if old.is_symlink():
        old.unlink()
    elif old.exists():  # The old folder was created again after the move.
        shutil.copytree(old, new, copy_function=os.replace, dirs_exist_ok=True)
        shutil.rmtree(old)
    old.parent.mkdir(parents=True, exist_ok=True)
    old.symlink_to(new)
