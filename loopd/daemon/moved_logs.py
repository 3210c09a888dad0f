"""Following a logs folder that is moved or renamed while its run is live.

The log is written through its descriptor, wherever it is. The children know the run's folder only by its first path,
so a link is put there until the daemon ends.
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
    """`descriptor` is the log's, and `folder` the run's."""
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
            events.note("moved", f"the run was moved to {log}, and goes on there", "warning")


def _link(old: Path, new: Path) -> None:
    if old.exists() and old.samefile(new):
        return
    if old.is_symlink():
        old.unlink()
    elif old.exists():  # It has been made again since the move.
        shutil.copytree(old, new, copy_function=os.replace, dirs_exist_ok=True)
        shutil.rmtree(old)
    old.parent.mkdir(parents=True, exist_ok=True)
    old.symlink_to(new)
