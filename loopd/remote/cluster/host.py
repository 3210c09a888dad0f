"""The process that runs in a Slurm job. It hosts slots, carries out the daemon's calls, and sends back events."""

import asyncio
import contextlib
import os
import pickle
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from loopd.config.plan import Plan
from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Outcome
from loopd.errors import InputError
from loopd.journal.events import Event
from loopd.journal.masking import masked
from loopd.judge.endings import what_ended
from loopd.process import trees
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import OrphanReaper, orphan_reaper
from loopd.process.waiting import first
from loopd.remote.cluster.messages import MESSAGES, Interrupt, JobHello, SlotAnswer, SlotCall
from loopd.remote.link import Broken, Goodbye, Happened, Link
from loopd.remote.token import run_token
from loopd.slot.capacity.watch import HostWatch
from loopd.slot.interface import AttemptRequest, CheckRequest, Ended, Faulted, Interruption, SlotReply, as_reply
from loopd.slot.privacy import remember_secrets
from loopd.slot.runners import runner_for
from loopd.slot.slot import LocalSlot

# Slurm signals all of a job's processes at once, so a child may die before this process sees its own signal.
# A failure is reported only after this delay, so that a pre-emption is not mistaken for a fault.
_SIGNAL_SHOWS = 1.0
_CLOCK_BOOTTIME = 7  # A Python that was built against an old glibc lacks the name.


@dataclass(frozen=True)
class JobSpec:
    """Everything that a job is given. It is stored in the run's folder until the job ends, readable by its owner."""

    ticket: str
    daemon: tuple[str, int]
    plan: Plan
    run_folder: Path

    def __call__(self) -> None:
        try:
            with orphan_reaper(self.plan.config.timeouts.kill) as reaper:
                asyncio.run(self._serve(reaper))
        except (Broken, InputError) as error:
            sys.exit("loopd: the job cannot connect to its daemon at {}:{}: {}".format(*self.daemon, error))

    async def _serve(self, reaper: OrphanReaper) -> None:
        settings = self.plan.config.cluster
        assert settings
        try:
            link = await Link[SlotAnswer].dial(self.daemon, run_token(self.run_folder), MESSAGES, settings.silence)
        except OSError as error:
            raise Broken(f"{error}. If the daemon is running, check cluster.daemon_host") from error
        with contextlib.closing(link):
            await Host(self, link, reaper).live()


class Host:
    def __init__(self, spec: JobSpec, link: Link[SlotAnswer], reaper: OrphanReaper) -> None:
        self._spec = spec
        self._link = link
        self._reaper = reaper
        self._runner = runner_for(spec.plan)
        self._mask = spec.plan.config.mask()  # `cluster.setup` may have exported secrets that the daemon lacks.
        self._plan_file = ""
        self._watch = HostWatch(spec.plan, self._tell)
        self._slots: dict[int, LocalSlot] = {}
        self._interruptions: dict[int, Interruption] = {}
        self._busy: dict[int, asyncio.Task[None]] = {}
        self._signalled = asyncio.Event()

    async def live(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled.set)
        age = time.clock_gettime(_CLOCK_BOOTTIME) - trees.born(os.getpid())
        self._link.send(JobHello(ticket=self._spec.ticket, node=os.environ["SLURMD_NODENAME"], age=age))
        remember_secrets(self._mask, self._spec.run_folder, EventSink(self._tell))
        try:
            await first(self._leave_when_signalled(), self._obey(), self._watch.run())
        finally:
            await asyncio.gather(*(slot.close() for slot in self._slots.values()))

    async def _leave_when_signalled(self) -> None:
        await self._signalled.wait()
        self._link.send(Goodbye())
        driving = list(self._interruptions)
        for slot in driving:
            self._interrupt(slot, Failure(Cause.PREEMPTED))
        await asyncio.gather(*(self._busy[slot] for slot in driving), return_exceptions=True)  # One may have a score.

    async def _obey(self) -> None:
        async with asyncio.TaskGroup() as calls:
            try:
                while isinstance(call := await self._link.receive(), SlotCall | Interrupt):
                    if isinstance(call, Interrupt):
                        self._interrupt(call.slot, call.why)
                    elif not self._signalled.is_set():
                        self._interruptions.pop(call.slot, None)
                        if isinstance(call.what, AttemptRequest):
                            self._interruptions[call.slot] = Interruption()
                        self._busy[call.slot] = calls.create_task(self._answer(call, self._busy.get(call.slot)))
            except Broken as error:
                print(f"loopd: the job has lost its daemon, and stops its processes: {error}", file=sys.stderr)
            for task in self._busy.values():
                task.cancel()

    def _interrupt(self, slot: int, why: Failure) -> None:
        if slot in self._interruptions and not self._interruptions[slot].done():
            self._interruptions[slot].set_result(why)

    async def _answer(self, call: SlotCall, earlier: asyncio.Task[None] | None) -> None:
        """A slot does one thing at a time, so a new call means that the daemon no longer wants the earlier one."""
        if earlier:
            earlier.cancel()
            await asyncio.wait([earlier])
        reply = await as_reply(self._do(call), EventSink(self._tell, call.slot))
        failure = what_ended(reply.evidence) if isinstance(reply, Ended) else reply
        if isinstance(failure, Faulted) or (isinstance(failure, Failure) and failure.cause.outcome != Outcome.SCORED):
            await first(asyncio.sleep(_SIGNAL_SHOWS), self._signalled.wait())
            if self._signalled.is_set():
                return
        self._link.send(masked(SlotAnswer(id=call.id, reply=reply), self._mask))

    async def _do(self, call: SlotCall) -> SlotReply | str | None:
        if call.plan_file != self._plan_file:
            self._spec.plan.take_in(pickle.loads((self._spec.run_folder / call.plan_file).read_bytes()))
            self._plan_file = call.plan_file
        if (number := call.slot) not in self._slots:
            parts = self._runner, self._reaper, self._spec.run_folder, self._watch
            self._slots[number] = LocalSlot(number, self._tell, *parts)
        slot = self._slots[number]
        match call.what:
            case "shortage":
                return await slot.shortage()
            case "prepare":
                return await slot.prepare()
            case AttemptRequest():
                return await slot.attempt(call.what, self._interruptions[number])
            case CheckRequest():
                return await slot.check_reuse(call.what)
        await slot.close()
        del self._slots[number]
        return None

    def _tell(self, event: Event) -> None:
        self._link.send(Happened(event=masked(event, self._mask)))
