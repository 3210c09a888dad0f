"""Passes an attempt's ticks to the trace, the driver verdict, the stall detection and the clips."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from loopd.contract.lines import Tick
from loopd.formats.results import MIN_SPEED
from loopd.journal.events import DriveBegan, DriverJudged, InfractionSeen, StallSeen
from loopd.journal.facts import TraceIncomplete
from loopd.journal.trace import TRACE, TraceHeader
from loopd.journal.values import Stall
from loopd.journal.writer import Appender, encode
from loopd.judge.driver import FALLBACK, DriverJudge
from loopd.judge.stall import StallWatch
from loopd.process.event_sink import EventSink
from loopd.slot.clips.recorder import ClipRecorder


class TraceRecorder:
    def __init__(
        self, folder: Path, header: TraceHeader, trace: Appender, events: EventSink, clips: ClipRecorder
    ) -> None:
        self.clips = clips
        self.ticks = 0
        self.digest = hashlib.sha256()
        self.last: Tick | None = None
        self.began = 0.0
        """The first tick's monotonic time."""
        self.infractions: dict[int, InfractionSeen] = {}
        self.judge = DriverJudge(header)
        self.foreign = asyncio.Event()
        self.was_driven = False
        """Whether a control from the model has been applied. With a latency, the first ticks pass before that."""
        self._stalls = StallWatch()
        self._fallback = folder / FALLBACK
        self._trace = trace
        self._events = events

    def see(self, tick: Tick, line: bytes) -> None:
        self.ticks, self.last = self.ticks + 1, tick
        self._trace.append(line)
        self.digest.update(line)
        if self.ticks == 1:
            self.began = tick.mono
        if not self.was_driven and tick.asked_at != 0:
            self.was_driven = True
            self._events.emit(DriveBegan())
        if self.judge.see(tick):
            verdict = self.judge.verdict()
            self._events.emit(DriverJudged(driver=verdict))
            if verdict.verdict == "foreign":
                self.clips.mark(tick.tick)
                self.foreign.set()
        self._log(self._stalls.see(tick))
        self.clips.see(tick, self._stalls.standing_since)

    def see_infraction(self, seen: InfractionSeen) -> None:
        self.infractions[seen.number] = seen
        if seen.kind != MIN_SPEED:
            self.clips.mark(seen.tick)

    def hear(self, evidence: str) -> None:
        """Record a program's own message that the model is not driving. Only the first message is stored."""
        if not self._fallback.exists():
            self._fallback.write_text(evidence, encoding="utf-8")
            self.judge.hear(evidence)
            self._events.emit(DriverJudged(driver=self.judge.verdict()))

    def close(self) -> None:
        self._log(self._stalls.close())

    def _log(self, stall: Stall | None) -> None:
        if stall:
            self.clips.mark(stall.first_tick)
            self._events.emit(StallSeen(stall=stall, completion=self.last.completion if self.last else None))


@asynccontextmanager
async def recording_trace(
    folder: Path, header: TraceHeader, events: EventSink, clips: ClipRecorder
) -> AsyncIterator[TraceRecorder]:
    descriptor = os.open(folder / TRACE, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
    async with Appender(descriptor, durable=False) as trace:
        trace.append(encode(header))
        recorder = TraceRecorder(folder, header, trace, events, clips)
        try:
            yield recorder
        finally:
            recorder.close()
    if trace.failure:
        events.state(TraceIncomplete(), f"the trace may be incomplete: {trace.failure.strerror}", "warning")
