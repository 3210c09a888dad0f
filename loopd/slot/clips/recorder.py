"""Keeps an attempt's frames, and encodes its clips in the background while the slot continues to drive."""

import asyncio
import contextlib
import ctypes
import json
import os
import shutil
import sys
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE, STDOUT

from loopd.config.settings import Config
from loopd.contract.frames import HEADER, PLACE_BYTES, place_of
from loopd.contract.lines import Tick
from loopd.contract.memory_file import memory_file
from loopd.journal.attempt_files import CLIPS, Clip, frame_rate
from loopd.process.event_sink import EventSink
from loopd.process.side_tasks import SideTask, in_thread
from loopd.slot.clips.stretches import Stretches

ENCODER = [sys.executable, "-P", "-m", "loopd.slot.clips.encoder"]
ENCODER_SECONDS = 120
MOST_WAITING = 8
"""How many clips of one slot may wait for the encoder. Their frames use memory, so further clips are dropped."""
DISK_MARGIN = 1000
"""Clips stop this many megabytes before the disk is so full that the run would halt."""

_libc = ctypes.CDLL(None)  # Python has no fallocate.
_PUNCH_HOLE = 3


class FrameFile:
    """The file that `contract.frames` describes."""

    def __init__(self) -> None:
        self.descriptor = memory_file(b"loopd-frames")

    def has(self, frame: int) -> bool:
        return any(os.pread(self.descriptor, HEADER.size, place_of(frame)))

    def free(self, frames: Iterable[int]) -> None:
        for frame in frames:
            _libc.fallocate64(self.descriptor, _PUNCH_HOLE, *map(ctypes.c_int64, (place_of(frame), PLACE_BYTES)))


class Encoders:
    """A slot's queue of clips. One is encoded at a time, and no tick or attempt waits for it."""

    def __init__(self, config: Config) -> None:
        self.mode = config.recording.clips
        self._config = config
        self._lacks_room = False
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._waiting = 0

    def in_background(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def encode(self, source: FrameFile, frames: list[int], rate: int, file: Path, events: EventSink) -> None:
        """Encode one clip. Any failure is logged as a warning, and only this clip is lost."""
        job = {"descriptor": source.descriptor, "frames": frames, "file": str(file), "rate": rate}
        self._waiting += 1
        try:
            if self._waiting > MOST_WAITING:
                events.note("clips", f"{file.name} was not saved: the encoder cannot keep up", "warning")
                return
            async with self._turn:
                await SideTask(f"Saving {file.name}", events, ENCODER_SECONDS).run(
                    self._save(job, source, file, events)
                )
        finally:
            self._waiting -= 1
            source.free(frames)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)

    async def _save(self, job: dict[str, object], source: FrameFile, file: Path, events: EventSink) -> None:
        lack = await asyncio.wrap_future(in_thread(lambda: self._lack_of_room(file.parents[1])))
        if lack and not self._lacks_room:
            events.note("clips", f"This slot saves no clips for now, because {lack}. The run continues", "warning")
        self._lacks_room = bool(lack)
        if not lack:
            await _run_encoder(job, source)

    def _lack_of_room(self, attempts: Path) -> str | None:
        most, free = self._config.recording.clip_megabytes, self._config.recovery.free_megabytes + DISK_MARGIN
        if sum(clip.stat().st_size for clip in attempts.glob(f"*/{CLIPS}")) >= most * 10**6:
            return f"the run's clips have reached recording.clip_megabytes = {most}"
        return f"the disk has less than {free} MB free" if shutil.disk_usage(attempts).free < free * 10**6 else None


async def _run_encoder(job: dict[str, object], source: FrameFile) -> None:
    # The encoder has its own session, so Ctrl-C does not reach it. Its work is short, so it ends by itself even if the
    # daemon is killed.
    process = await asyncio.create_subprocess_exec(
        *ENCODER, stdin=PIPE, stdout=PIPE, stderr=STDOUT, pass_fds=[source.descriptor], start_new_session=True
    )
    try:
        said, _ = await process.communicate(json.dumps(job).encode())
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        last_words = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(f"the encoder ended with status {process.returncode}. {last_words}".strip())


class ClipRecorder:
    """Records the clips of one attempt."""

    def __init__(self, encoders: Encoders, folder: Path, events: EventSink) -> None:
        self._encoders, self._folder = encoders, folder
        self._events = replace(events)  # A copy keeps this attempt's number when the slot goes on to the next.
        self._stretches = Stretches(everything=encoders.mode == "all")
        self._frames: dict[int, int] = {}
        self._last: Tick | None = None
        self._encoding: list[asyncio.Task[None]] = []
        self._file: FrameFile | None = None
        try:
            self._file = None if encoders.mode == "none" else FrameFile()
        except OSError as error:
            events.note("clips", f"This attempt gets no clips: {error}", "warning")

    @property
    def descriptor(self) -> int | None:
        """The descriptor of the file to which the route process writes its frames."""
        return self._file.descriptor if self._file else None

    def see(self, tick: Tick, standing_since: int | None) -> None:
        if self._file:
            if self._last and tick.tick == 2:
                self._stretches.rate = frame_rate(self._last, tick)
            self._last = tick
            self._add(tick.tick, tick.frame)
            if tick.tick % 5 == 0:
                self._hand_over(self._file, *self._stretches.settle(standing_since))

    def mark(self, tick: int) -> None:
        self._stretches.mark(tick)

    def mark_end(self) -> None:
        """Ask for a clip of the end of a drive that ended early. Call this after the route process has ended."""
        if self._file and self._last:
            if self._file.has(self._last.frame + 1):  # The agent was shown this frame, and never answered.
                self._add(self._last.tick + 1, self._last.frame + 1)
            self.mark(self._last.tick)

    def close(self) -> None:
        """Return at once. The remaining clips are encoded in the background."""
        file, self._file = self._file, None
        if file is None:
            return
        self._hand_over(file, *self._stretches.settle(over=True))
        self._encoders.in_background(self._close_when_encoded(file))

    def _add(self, tick: int, frame: int) -> None:
        self._frames[tick] = frame
        self._stretches.add(tick)

    def _hand_over(self, file: FrameFile, clips: list[Clip], forgotten: list[int]) -> None:
        file.free(map(self._frames.pop, forgotten))
        for clip in clips:
            frames = [self._frames.pop(tick) for tick in range(clip.first, clip.last + 1)]
            if any(map(file.has, frames)):
                work = self._encoders.encode(file, frames, self._stretches.rate, self._folder / clip.name, self._events)
                self._encoding.append(self._encoders.in_background(work))

    async def _close_when_encoded(self, file: FrameFile) -> None:
        try:
            await asyncio.gather(*self._encoding)
        finally:
            os.close(file.descriptor)
