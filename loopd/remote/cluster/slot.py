"""A slot that lives in a job. To the scheduler it is one slot, through however many jobs."""

from loopd.contract.causes import Cause
from loopd.contract.words import Outcome, Wait
from loopd.errors import Fault, Refusal
from loopd.journal.events import AttemptEnded
from loopd.process.event_sink import EventSink
from loopd.process.waiting import first
from loopd.remote.cluster.job import Job, JobOver
from loopd.remote.cluster.job_pool import JobPool
from loopd.slot.attempt import AttemptRequest


class JobSlot:
    def __init__(self, number: int, pool: JobPool) -> None:
        self._number = number
        self._pool = pool
        self._events = EventSink(pool.deliver, number)
        self._job: Job | None = None
        self._is_new = True
        """Whether its job has only just started, in which case no other job would have more time."""

    async def shortage(self) -> str | None:
        """A job that has yet to start, or has ended, is left to `prepare`."""
        if not self._job or not self._job.connected.is_set() or self._job.is_retiring:
            return None
        try:
            return (await self._job.call("shortage", self._number)).shortage
        except JobOver:
            return None

    async def prepare(self) -> None:
        """Retries here after a fault of a node or of Slurm, so that it does not count against the slot."""
        while True:
            job = await self._pool.job_for(self._number)
            self._job, self._is_new = job, not job.connected.is_set()
            try:
                return await self._prepare_in(job)
            except Fault as fault:
                if fault.cause == Cause.TIME_LIMIT and self._is_new:
                    raise Fault(
                        Cause.OUTLASTED_JOB, f"{fault} before it was ready. Raise cluster.time_limit"
                    ) from fault
                if fault.cause.outcome is Outcome.INTERRUPTED:
                    continue
                if not job.node or not self._pool.nodes.may_be_to_blame:
                    raise
                if not isinstance(fault, JobOver):
                    self._events.note(fault.cause, f"on {job.node}, {fault}", "warning")
                self._pool.blame(job.node, str(fault), job if isinstance(fault, JobOver) else None)

    def has_time_for(self, seconds: float) -> bool:
        job = self._job
        assert job
        # A slot that joins a job during its first routes has no times to go by, and must not end it.
        if not job.is_retiring and not self._is_new and job.has_ended_an_attempt and job.seconds_left < seconds:
            text = f"job {job.id} has {job.seconds_left:.0f} s left, and a task may take {seconds:.0f} s"
            self._events.note("job", f"{text}, so another takes its place", job=job.id)
            job.retire()
        return not job.is_retiring

    async def attempt(self, order: AttemptRequest) -> AttemptEnded:
        job = self._job
        assert job
        try:
            order = order.model_copy(update={"clock_offset": job.offset.seconds})
            answer = await job.attempt(self._number, order, self._pool.plan_file)
        except JobOver as over:
            if over.cause.outcome is Outcome.INFRA_FAULT:
                self._pool.blame(job.node, str(over), job)
            if over.cause == Cause.TIME_LIMIT and self._is_new:
                detail = f"{over}, all of which this attempt had. Raise cluster.time_limit"
                raise JobOver(Cause.OUTLASTED_JOB, detail) from over
            raise
        ended = answer.ended
        assert ended
        if ended.outcome is Outcome.INFRA_FAULT:
            self._pool.blame(job.node, str(ended), order.task.route)
        else:
            self._pool.nodes.record_success(job.node)
        return ended.model_copy(update={"utc": ended.utc - job.offset.seconds})

    async def close(self) -> None:
        try:
            if self._job and self._job.connected.is_set():
                await self._job.call("close", self._number)
        except JobOver:
            pass  # The job's end is in the log, and the slot has gone with it.
        await self._pool.release(self._number)

    async def _prepare_in(self, job: Job) -> None:
        if not job.connected.is_set():
            await self._events.wait(Wait.QUEUE, "slurm", None, first(job.connected.wait(), job.over()))
        if job.node in self._pool.nodes.excluded:  # It was submitted before that.
            job.retire()
            await job.over()
        answer = await job.call("prepare", self._number)
        if answer.refusal:
            raise Refusal(answer.refusal)
        if answer.fault:
            raise Fault(answer.fault.cause, answer.fault.detail)
