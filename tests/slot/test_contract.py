"""One contract for every slot: the same faults, stops and cancellations, on this host and in a Slurm job."""

import asyncio
from contextlib import asynccontextmanager, nullcontext
from itertools import count
from pathlib import Path

import pytest

from loopd.config.plan import load_plan
from loopd.contract.causes import Cause, Failure
from loopd.journal import events as ev
from loopd.journal.facts import DroveWarm, ReuseChecked, fact_of
from loopd.journal.values import Task
from loopd.judge.endings import judge
from loopd.process.orphan_reaper import orphan_reaper
from loopd.remote.cluster.job_pool import JobPool
from loopd.remote.cluster.slot import JobSlot
from loopd.slot.capacity.watch import HostWatch
from loopd.slot.interface import AttemptRequest, CheckRequest, Ended, Faulted, Interruption, Refused
from loopd.slot.runners import runner_for
from loopd.slot.slot import LocalSlot
from tests.support import until
from tests.support.runs import SHORT_ROUTES, write_config

AGENT = Path(__file__).with_name("agents") / "staged.py"
STOP = Failure(Cause.DAEMON_STOPPED)


class Bench:
    def __init__(self, folder):
        self.folder, self.events, self._numbers = folder, [], count(1)

    async def begin(self):
        assert await self.slot.prepare() is None
        number, self.interruption = next(self._numbers), Interruption()
        task = Task("staged", str(number % 2), 0)
        self.request = AttemptRequest(attempt=number, task=task, folder=f"attempts/{number}", wall_game=None)
        return asyncio.create_task(self.slot.attempt(self.request, self.interruption))

    async def drive(self):
        return await (await self.begin())

    @asynccontextmanager
    async def held_at(self, stage):
        (self.folder / f"hold-{stage}").touch()
        driving = await self.begin()
        await asyncio.to_thread(until, (self.folder / f"held-{stage}").exists)
        yield driving
        await asyncio.wait([driving])
        (self.folder / f"hold-{stage}").unlink()
        (self.folder / f"held-{stage}").unlink()

    def facts(self, kind):
        facts = (fact_of(event) for event in self.events if isinstance(event, ev.Note))
        return [fact for fact in facts if isinstance(fact, kind)]


def cause(reply):
    assert isinstance(reply, Ended), reply
    return judge(reply.evidence).cause


@pytest.fixture(params=["local", "slurm"])
def opened(request, tmp_path, slurm):
    @asynccontextmanager
    async def open_slot(**tables):
        agent = {"file": AGENT, "config": str(tmp_path), "keep": ["load"], "check_ticks": 5}
        tables |= {"cluster": slurm.table()} if request.param == "slurm" else {}
        plan, bench = load_plan(write_config(tmp_path, agents={"staged": agent}, **tables)), Bench(tmp_path)
        deliver = bench.events.append
        pool = JobPool(plan, "contract", tmp_path, deliver) if plan.config.cluster else None
        with orphan_reaper(1) as reaper:
            async with pool.open() if pool else nullcontext():
                local = runner_for(plan), reaper, tmp_path, HostWatch(plan, deliver)
                bench.slot = JobSlot(0, pool) if pool else LocalSlot(0, deliver, *local)
                try:
                    yield bench
                finally:
                    await bench.slot.close()
        started, ended = (
            {one.pid for one in bench.events if type(one) is kind} for kind in (ev.ProcessStarted, ev.ProcessEnded)
        )
        assert started == ended

    return open_slot


async def test_a_fault_is_a_reply_and_the_slot_goes_on(opened, tmp_path):
    async with opened() as bench:
        (tmp_path / "attempts").mkdir()
        (tmp_path / "attempts" / "1").touch()
        reply = await bench.drive()
        assert (type(reply), reply.failure.cause) == (Faulted, Cause.LOOPD_ERROR)
        (tmp_path / "fail-drive").touch()
        assert cause(await bench.drive()) is Cause.AGENT_ERROR
        (tmp_path / "fail-drive").unlink()
        assert cause(await bench.drive()) is Cause.COMPLETED


async def test_what_cannot_work_is_refused(opened, tmp_path):
    (routes := tmp_path / "routes.xml").write_text(SHORT_ROUTES.read_text().replace('town="', 'town="No'))
    async with opened(routes={"file": routes}) as bench:
        assert isinstance(await bench.slot.prepare(), Refused)


@pytest.mark.parametrize(
    ("stage", "expected"), [("setup", STOP.cause), ("drive", STOP.cause), ("destroy", Cause.COMPLETED)]
)
async def test_a_stop_costs_only_a_route_that_has_not_ended(opened, stage, expected):
    async with opened() as bench:
        async with bench.held_at(stage) as driving:
            bench.interruption.set_result(STOP)
        assert cause(driving.result()) is expected
        assert cause(await bench.drive()) is Cause.COMPLETED


@pytest.mark.long
async def test_a_cancelled_attempt_leaves_the_slot_fit_for_the_next(opened):
    async with opened() as bench:
        async with bench.held_at("drive") as driving:
            driving.cancel()
        assert cause(await bench.drive()) is Cause.COMPLETED


@pytest.mark.long
async def test_a_check_follows_its_attempt_and_deleted_files_cost_only_the_check(opened, tmp_path):
    async with opened() as bench:
        await bench.drive()
        for output in tmp_path.rglob("*.out"):
            output.unlink()
        warm = await bench.drive()
        assert (cause(warm), warm.is_warm, bench.facts(ReuseChecked)) == (Cause.COMPLETED, True, [])
        check = CheckRequest(
            attempt=2, agent="staged", folder="attempts/2", reference=bench.facts(DroveWarm)[0].check_on
        )
        assert await bench.slot.check_reuse(check) is None
        assert [fact.clean for fact in bench.facts(ReuseChecked)] == [True]
        (tmp_path / "attempts" / "1" / "recording.bin").unlink()
        assert (await bench.slot.check_reuse(check)).failure.cause is Cause.BAD_RECORDING
        assert cause(await bench.drive()) is Cause.COMPLETED


@pytest.mark.parametrize("opened", ["slurm"], indirect=True)
@pytest.mark.parametrize(("stage", "expected"), [("drive", Cause.PREEMPTED), ("destroy", Cause.COMPLETED)])
@pytest.mark.long
async def test_a_preemption_costs_only_a_route_that_has_not_ended(opened, slurm, stage, expected):
    async with opened() as bench:
        async with bench.held_at(stage) as driving:
            job = slurm.process(1)
            for process in (*job.children(recursive=True), job):  # as Slurm does
                process.terminate()
        reply = driving.result()
        assert (reply.failure.cause if isinstance(reply, Faulted) else cause(reply)) is expected
        assert cause(await bench.drive()) is Cause.COMPLETED
