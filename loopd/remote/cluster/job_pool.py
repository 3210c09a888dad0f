"""A run's jobs: one for each group of slots, submitted when the group has none."""

import asyncio
import contextlib
import pickle
import socket
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from itertools import count
from pathlib import Path

from loopd.config import slot_numbers
from loopd.config.plan import Plan
from loopd.contract.causes import Cause
from loopd.contract.secrets import private
from loopd.errors import Fault, Problem, Refusal
from loopd.journal.events import Event
from loopd.process.event_sink import EventSink
from loopd.process.side_tasks import SideTask
from loopd.remote.cluster.host import JobSpec
from loopd.remote.cluster.job import Job
from loopd.remote.cluster.messages import MESSAGES, JobHello, SlotAnswer
from loopd.remote.cluster.slurm import Slurm, SlurmError
from loopd.remote.link import Link
from loopd.remote.token import FILE_NAME, run_token
from loopd.slot.model.rendezvous import MAX_CALLERS, CallerRefused, Listener

# Once Slurm has accepted one job, later failures are probably an outage or a full quota, so they are retried.
SUBMISSIONS = 40


class JobPool:
    def __init__(self, plan: Plan, name: str, run_folder: Path, deliver: Callable[[Event], None]) -> None:
        assert plan.config.cluster
        self.settings = plan.config.cluster
        self.excluded: dict[str, str] = {}
        """The last failure of each excluded node."""
        self.deliver = deliver
        self.plan_file = ""
        self._plan = plan
        self._run_folder = run_folder
        self._slurm = Slurm(self.settings, name, run_folder / "slurm")
        self._events = EventSink(deliver)
        self._token = run_token(run_folder)
        self._address = (self.settings.host, 0)
        self._slots: defaultdict[int, set[int]] = defaultdict(set)
        self._jobs: dict[int, Job] = {}
        self._tickets: dict[str, asyncio.Future[Job | None]] = {}
        self._submitting: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        server = socket.create_server(self._address)
        self._address = server.getsockname()
        listener = Listener(server, self._events, self._admit, MAX_CALLERS + self.settings.jobs)
        # results/bundle/anonymous.py finds the host name in this text by the words "jobs named ... dial".
        self._events.note("job", "jobs named {} dial {}:{}".format(self._slurm.name, *self._address))
        await self._cancel_all()  # An earlier daemon may have left jobs.
        watching = asyncio.create_task(SideTask("squeue", self._events, 600).repeat(self._look, self.settings.poll))
        try:
            yield
        finally:
            watching.cancel()
            await listener.close()
            for path in (*self._run_folder.glob("plan-*.pickle"), self._run_folder / FILE_NAME):
                path.unlink(missing_ok=True)  # No job of this daemon needs these secrets again.
            await self._cancel_all()

    async def job_for(self, slot: int) -> Job:
        group = slot_numbers.host_of(self._plan.config, slot)
        self._slots[group].add(slot)
        async with self._submitting[group]:
            if (job := self._jobs.get(group)) and not job.is_retiring:
                return job
            if job:
                await asyncio.shield(job.life)
            self._jobs[group] = await self._submit(EventSink(self.deliver, slot))
            return self._jobs[group]

    async def release(self, slot: int) -> None:
        """A job ends when its last slot is released."""
        group = slot_numbers.host_of(self._plan.config, slot)
        self._slots[group].discard(slot)
        if not self._slots[group] and (job := self._jobs.get(group)):
            job.retire()
            await asyncio.shield(job.life)

    def publish(self, larger: Plan) -> None:
        """Store an extended plan, for the jobs that hold a copy of the old one.

        Each plan gets a new file name, so that a node's file cache cannot return an earlier plan.
        """
        name = f"plan-{uuid.uuid4().hex}.pickle"
        with open(self._run_folder / name, "xb", opener=private) as file:
            pickle.dump(larger, file)
        self.plan_file = name

    def exclude(self, node: str, failure: str) -> None:
        self.excluded[node] = failure
        self._events.note("job", f"{node} keeps failing, and is excluded: {failure}", "warning", excluded=node)
        for job in self._jobs.values():
            if job.node == node:
                job.retire()

    async def _submit(self, events: EventSink) -> Job:
        for tries in count(1):
            try:
                return await self._submit_once(events)
            except SlurmError as error:
                text = f"Slurm did not accept a job: {error}"
            if not self._jobs:
                raise Refusal([Problem(f"{text}. Check the [cluster] table.")])
            if self.excluded:
                node, failure = next(reversed(self.excluded.items()))
                text += f". Excluded: {', '.join(self.excluded)}; on {node}, {failure}"
            # If nodes are excluded and no job is running, there is probably no usable node left.
            if tries == SUBMISSIONS or (self.excluded and all(job.is_retiring for job in self._jobs.values())):
                break
            if tries == 1:
                events.note("job", f"{text}. Trying again every {self.settings.poll:g} s", "warning")
            await asyncio.sleep(self.settings.poll)
        raise Fault(Cause.NOT_SUBMITTED, text)

    async def _submit_once(self, events: EventSink) -> Job:
        """`sbatch` can report a failure although it has submitted the job. That job is refused when it connects."""
        ticket, job = uuid.uuid4().hex, None
        self._tickets[ticket] = promised = asyncio.get_running_loop().create_future()
        try:
            spec = JobSpec(ticket, self._address, self._plan, self._run_folder)
            id = await self._slurm.submit(spec, self.excluded)
            job = Job(id, self.settings, self._slurm, events, self._plan.config.timeouts.launch)
        finally:
            promised.set_result(job)
        events.note("job", f"job {id} was submitted", job=id, submitted=True)
        return job

    async def _admit(self, connection: socket.socket) -> None:
        link = await Link[SlotAnswer].accept(connection, self._token, MESSAGES, self.settings.silence)
        with link.closed_on_error():
            hello = await link.receive()
            if isinstance(hello, JobHello) and hello.ticket in self._tickets:
                job = await asyncio.shield(self._tickets.pop(hello.ticket))
                if job and job.is_awaited:
                    return job.connect(hello, link)
            raise CallerRefused("it is a job that has been replaced")

    async def _look(self) -> None:
        """A job counts as gone only if `squeue` succeeds and does not list it."""
        if awaited := [job for job in self._jobs.values() if job.is_awaited]:
            listings = await self._slurm.listings()
            for job in awaited:
                job.see(listings.get(job.id))

    async def _cancel_all(self) -> None:
        try:
            await self._slurm.cancel()
        except SlurmError as error:
            fix = f"They exit when they start, and `scancel --name {self._slurm.name}` ends them sooner"
            self._events.note("job", f"jobs may be left in the queue: {error}. {fix}", "warning")
