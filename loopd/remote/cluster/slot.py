"""A slot that runs in a Slurm job. The scheduler sees one slot, even when its job is replaced."""

from collections.abc import Awaitable
from typing import Any, TypeVar

from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Wait
from loopd.process.event_sink import EventSink
from loopd.process.waiting import first
from loopd.remote.cluster.job import Job
from loopd.remote.cluster.job_pool import JobPool
from loopd.remote.cluster.messages import SlotCall
from loopd.slot.interface import (
    AttemptRequest,
    CheckRequest,
    Ended,
    Faulted,
    Interruption,
    Refused,
    SlotReply,
    as_reply,
)

T = TypeVar("T")


class JobSlot:
    def __init__(self, number: int, pool: JobPool) -> None:
        self._number = number
        self._pool = pool
        self._events = EventSink(pool.deliver, number)
        self._job: Job | None = None
        self._is_new = True
        """Whether its job has only just started, in which case no other job would have more time."""

    async def shortage(self) -> str | None:
        """None while the job has not started, or after it has ended. `prepare` handles those cases."""
        if not self._job or not self._job.connected.is_set() or self._job.is_retiring:
            return None
        return reply if isinstance(reply := await self._ask(self._call("shortage")), str) else None

    async def prepare(self) -> Faulted | Refused | None:
        return await self._ask(self._prepare())

    def has_time_for(self, seconds: float) -> bool:
        job = self._job
        assert job
        # A slot that joins a job during the job's first routes has no measured times yet, and must not end the job.
        if not job.is_retiring and not self._is_new and job.has_ended_an_attempt and job.seconds_left < seconds:
            text = f"job {job.id} has {job.seconds_left:.0f} s left, and a task may take {seconds:.0f} s"
            self._events.note("job", f"{text}, so a new job replaces it", job=job.id)
            job.retire()
        return not job.is_retiring

    async def attempt(self, request: AttemptRequest, interruption: Interruption) -> SlotReply:
        job = self._job
        assert job
        interruption.add_done_callback(lambda why: job.interrupt(self._number, why.result()))
        reply: SlotReply = await self._ask(self._call(request.model_copy(update={"clock_offset": job.offset.seconds})))
        return reply

    async def check_reuse(self, request: CheckRequest) -> Faulted | Refused | None:
        return await self._ask(self._call(request))

    async def close(self) -> None:
        if self._job and self._job.connected.is_set():
            await self._ask(self._call("close"))  # If the job has ended, that is in the log.
        await self._pool.release(self._number)

    async def _prepare(self) -> Faulted | Refused | None:
        self._job = None
        self._job = job = await self._pool.job_for(self._number)
        self._is_new = not job.connected.is_set()
        if self._is_new:
            await self._events.wait(Wait.QUEUE, "slurm", None, first(job.connected.wait(), job.over()))
        if job.node in self._pool.excluded:  # The job was submitted before its node was excluded.
            job.retire()
            await job.over()
        reply: Faulted | Refused | None = await self._call("prepare")
        return reply

    async def _call(self, what: object) -> Any:
        assert self._job
        return await self._job.call(SlotCall(slot=self._number, what=what, plan_file=self._pool.plan_file))

    async def _ask(self, work: Awaitable[T]) -> T | Faulted | Refused:
        """The job's reply, or how the job ended, with the name of its node."""
        reply = await as_reply(work, self._events)
        if isinstance(reply, Faulted) and reply.failure.cause is Cause.TIME_LIMIT and self._is_new:
            detail = f"{reply.failure.detail}, although this attempt had the job's whole time. Raise cluster.time_limit"
            reply = Faulted(failure=Failure(Cause.OUTLASTED_JOB, detail))
        if self._job and isinstance(reply, Ended | Faulted):
            return reply.model_copy(update={"node": self._job.node})
        return reply
