"""What runs in a job: it hosts ordinary slots, does what the daemon calls for, and sends back what happens."""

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
from loopd.contract.words import Outcome
from loopd.errors import Fault, InputError, Refusal
from loopd.journal.events import Event
from loopd.journal.masking import masked
from loopd.process import trees
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import OrphanReaper, orphan_reaper
from loopd.process.waiting import first
from loopd.remote.cluster.messages import MESSAGES, JobHello, SlotAnswer, SlotCall
from loopd.remote.link import Broken, Goodbye, Happened, Link
from loopd.remote.token import run_token
from loopd.slot.capacity.watch import HostWatch, WatchedSlot
from loopd.slot.privacy import remember_secrets
from loopd.slot.runners import runner_for
from loopd.slot.slot import LocalSlot

# Slurm signals all of a job's processes at once, so a child may die before this process sees its own signal.
# A failure is reported only after this delay, lest a pre-emption be taken for a fault.
_SIGNAL_SHOWS = 1.0


@dataclass(frozen=True)
class JobSpec:
    """All that a job is given. It is stored in the run's folder, for its owner alone, until the job has ended."""

    ticket: str
    daemon: tuple[str, int]
    plan: Plan
    run_folder: Path

    def __call__(self) -> None:
        try:
            with orphan_reaper(self.plan.config.timeouts.kill) as reaper:
                asyncio.run(self._serve(reaper))
        except (Broken, InputError) as error:
            sys.exit("loopd: the job has no daemon at {}:{}: {}".format(*self.daemon, error))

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
        self._slots = self._watch.slots
        self._busy: dict[int, asyncio.Task[None]] = {}
        self._signalled = asyncio.Event()

    async def live(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled.set)
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - trees.born(os.getpid())
        self._link.send(JobHello(ticket=self._spec.ticket, node=os.environ["SLURMD_NODENAME"], age=age))
        remember_secrets(self._mask, self._spec.run_folder, EventSink(self._tell))
        try:
            await first(self._leave_when_signalled(), self._obey(), self._watch.run())
        finally:
            await asyncio.gather(*(slot.close() for slot in self._slots.values()))

    async def _leave_when_signalled(self) -> None:
        await self._signalled.wait()
        self._link.send(Goodbye())

    async def _obey(self) -> None:
        async with asyncio.TaskGroup() as calls:
            try:
                while isinstance(call := await self._link.receive(), SlotCall):
                    self._busy[call.slot] = calls.create_task(self._answer(call, self._busy.get(call.slot)))
            except Broken as error:
                print(f"loopd: the job has lost its daemon, and stops its children: {error}", file=sys.stderr)
            for task in self._busy.values():
                task.cancel()

    async def _answer(self, call: SlotCall, earlier: asyncio.Task[None] | None) -> None:
        """A slot does one thing at a time, so a new call means that the daemon has given up the earlier one."""
        if earlier:
            earlier.cancel()
            await asyncio.wait([earlier])
        try:
            answer = await self._do(call)
        except Fault as fault:
            answer = SlotAnswer(id=call.id, fault=fault.failure)
        except Refusal as refusal:
            answer = SlotAnswer(id=call.id, refusal=refusal.problems)
        if answer.fault or (answer.ended and answer.ended.outcome is not Outcome.SCORED):
            await asyncio.sleep(_SIGNAL_SHOWS)
        self._link.send(masked(answer, self._mask))

    async def _do(self, call: SlotCall) -> SlotAnswer:
        match call:
            case SlotCall(method="shortage"):
                return SlotAnswer(id=call.id, shortage=await self._slot(call.slot).shortage())
            case SlotCall(method="prepare"):
                await self._slot(call.slot).prepare()
            case SlotCall(method="attempt", order=order) if order:
                if call.plan_file != self._plan_file:
                    self._spec.plan.take_in(pickle.loads((self._spec.run_folder / call.plan_file).read_bytes()))
                    self._plan_file = call.plan_file
                return SlotAnswer(id=call.id, ended=await self._slot(call.slot).attempt(order))
            case SlotCall(method="close") if call.slot in self._slots:
                await self._slots[call.slot].close()
        return SlotAnswer(id=call.id)

    def _slot(self, number: int) -> WatchedSlot:
        if number not in self._slots:
            local = LocalSlot(number, self._tell, self._runner, self._reaper, self._spec.run_folder)
            self._watch.watched(number, local)
        return self._slots[number]

    def _tell(self, event: Event) -> None:
        self._link.send(Happened(event=masked(event, self._mask)))
