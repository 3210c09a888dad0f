"""The daemon's side of one Slurm job, from the queue to the job's end. A job that ends is replaced."""

import asyncio
import contextlib
import os
import time
from typing import Any, Literal, NoReturn

from loopd.config.cluster import Cluster
from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Outcome
from loopd.errors import Fault
from loopd.process import diagnostics
from loopd.process.event_sink import EventSink
from loopd.remote.cluster.messages import Interrupt, JobHello, SlotAnswer, SlotCall
from loopd.remote.cluster.slurm import Listing, Slurm, SlurmError
from loopd.remote.events import Offset, Unfinished
from loopd.remote.link import Broken, Goodbye, Happened, Link
from loopd.slot.interface import AttemptRequest

# Slurm's clock for the time limit starts before the job's process does.
_PROLOG_SECONDS = 10
_ABOUT_THE_LIMIT = 0.05
_LOOKS_AT_A_LOST_JOB = 4


class Job:
    def __init__(self, id: str, settings: Cluster, slurm: Slurm, events: EventSink, launch_seconds: float) -> None:
        self.id = id
        self.node = ""
        self.offset = Offset()
        self.connected = asyncio.Event()
        self.is_retiring = False
        """Whether the job takes no more tasks, and exits when its attempts have ended."""
        self.has_ended_an_attempt = False
        self._settings = settings
        self._slurm = slurm
        self._events = events
        self._launch_seconds = launch_seconds
        self._arrival: asyncio.Future[Link[SlotAnswer] | Failure] = asyncio.get_running_loop().create_future()
        self._link: Link[SlotAnswer] | None = None
        self._running_since: float | None = None
        self._at_work = 0
        self._dismissed = False
        self._reasons = {"", "None"}
        self._unfinished = Unfinished()
        self.life = asyncio.create_task(self._live())

    @property
    def seconds_left(self) -> float:
        spent = time.monotonic() - self._running_since if self._running_since else 0
        return 60 * self._settings.time_limit - spent - _PROLOG_SECONDS

    @property
    def is_awaited(self) -> bool:
        return not self._arrival.done()

    def connect(self, hello: JobHello, link: Link[SlotAnswer]) -> None:
        self.node, self._running_since = hello.node, time.monotonic() - hello.age
        self._arrival.set_result(link)

    def see(self, listing: Listing | None) -> None:
        """Act on this job's line from `squeue`. Once the job has connected, its link is used instead."""
        if not self.is_awaited:
            return
        self.node = listing.node if listing else self.node
        if listing is None or listing.has_ended:
            self._arrival.set_result(self._loss(listing, "it ended before it connected"))
        elif listing.can_never_start:
            self._arrival.set_result(self._ending(Cause.JOB_LOST, f"can never start: {listing.reason}"))
        elif listing.state != "RUNNING":
            self._running_since = None
            if listing.reason not in self._reasons:
                self._reasons.add(listing.reason)
                self._note(f"job {self.id} is waiting: {listing.reason}")
        elif time.monotonic() - (since := self._running_since or time.monotonic()) > self._launch_seconds:
            self._arrival.set_result(self._loss(listing, f"it ran for {self._launch_seconds:g} s without connecting"))
        else:
            self._running_since = since

    def retire(self) -> None:
        self.is_retiring = True
        if self.is_awaited:
            self._arrival.set_result(self._ending(Cause.JOB_DISMISSED, "is not needed"))
        elif self._link and not self._at_work and not self._dismissed:
            self._dismissed = True
            self._link.send(Goodbye())

    async def over(self) -> NoReturn:
        ending = await asyncio.shield(self.life)
        raise Fault(ending.cause, ending.detail)

    async def call(self, call: SlotCall) -> Any:
        """Return the result of the slot's method. A job that is retiring stays until its attempts have ended."""
        assert self._link
        is_attempt = isinstance(call.what, AttemptRequest)
        self._at_work += is_attempt
        try:
            return (await self._link.call(call)).reply
        except Broken:
            await self.over()
        finally:
            self._at_work -= is_attempt
            self.has_ended_an_attempt |= is_attempt
            if self.is_retiring:
                self.retire()

    def interrupt(self, slot: int, why: Failure) -> None:
        assert self._link
        self._link.send(Interrupt(slot=slot, why=why))

    async def _live(self) -> Failure:
        arrival = await self._arrival
        ending = arrival if isinstance(arrival, Failure) else await self._talk(arrival)
        self.is_retiring = True
        for event in self._unfinished.end_all("the job ended"):
            self._events.deliver(event)
        self._note(
            ending.detail, "info" if ending.cause.outcome is Outcome.INTERRUPTED else "warning", ending=ending.cause
        )
        try:
            await self._slurm.cancel(self.id)  # Slurm might otherwise requeue it, in addition to its replacement.
        except SlurmError as error:
            self._note(f"job {self.id} could not be cancelled, and is refused if it connects: {error}", "warning")
        return ending

    async def _talk(self, link: Link[SlotAnswer]) -> Failure:
        self._link = link
        aligning = asyncio.create_task(self._align_clocks(link))
        was_ended = False
        with contextlib.closing(link):
            try:
                while True:
                    match await link.receive():
                        case Happened(event=event):
                            self._unfinished.track(event)
                            self._events.deliver(self.offset.correct(event))
                        case Goodbye():
                            was_ended = self.is_retiring = True
            except Broken as error:
                broken = str(error)
            finally:
                aligning.cancel()
        self.is_retiring = True
        if was_ended:
            return self._taken_back(timed_out=False)
        if self._dismissed:
            return self._ending(Cause.JOB_DISMISSED, "is not needed")
        return self._loss(await self._last_listing(), broken)

    async def _align_clocks(self, link: Link[SlotAnswer]) -> None:
        try:
            self.offset = await link.measure_clock()
        except Broken:
            return  # `_talk` reports the loss.
        self._note(f"job {self.id} runs on {self.node}, whose clock is {self.offset}", offset=self.offset.seconds)
        self.connected.set()
        if self.is_retiring:
            self.retire()

    async def _last_listing(self) -> Listing | None:
        """Slurm can kill a job without warning, and `squeue` shows the reason only a moment later."""
        listing = None
        for _ in range(_LOOKS_AT_A_LOST_JOB):
            try:
                listing = (await self._slurm.listings()).get(self.id)
            except SlurmError as error:
                self._note(f"Slurm cannot say how job {self.id} ended: {error}", "warning")
                break
            if listing is None or listing.has_ended or listing.was_taken_back:
                break
            await asyncio.sleep(min(self._settings.poll, 2))
        return listing

    def _loss(self, listing: Listing | None, how: str) -> Failure:
        if listing and listing.was_taken_back:
            return self._taken_back(timed_out=listing.state == "TIMEOUT")
        said = [f"Slurm says {listing.state}"] if listing else []
        with contextlib.suppress(OSError), self._slurm.output_of(self.id).open("rb") as output:  # It may have none.
            output.seek(max(output.seek(0, os.SEEK_END) - 2**16, 0))
            said += filter(None, [diagnostics.first_cause(output.read().decode(errors="replace"), or_last=False)])
        return self._ending(Cause.JOB_LOST, "; ".join([f"was lost: {how}", *said]))

    def _taken_back(self, timed_out: bool) -> Failure:
        if timed_out or self.seconds_left <= _ABOUT_THE_LIMIT * 60 * self._settings.time_limit:
            return self._ending(Cause.TIME_LIMIT, "reached its time limit")
        return self._ending(Cause.PREEMPTED, "was pre-empted, requeued or cancelled")

    def _ending(self, cause: Cause, text: str) -> Failure:
        return Failure(cause, f"job {self.id}{f' on {self.node}' if self.node else ''} {text}")

    def _note(self, text: str, level: Literal["info", "warning"] = "info", **data: object) -> None:
        self._events.note("job", text, level, job=self.id, node=self.node, **data)
