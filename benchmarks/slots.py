"""The daemon on one core, with 256 simulated slots that each report 20 ticks a second.

    python -m benchmarks.slots

The daemon, its scheduler, its watch on each child, the driver verdict, stall triage and the traces are the real ones.
Simulators and models are left out: each child sleeps, while a process on another core writes a real attempt's ticks to
its pipe. After the paced ticks the rest are written as fast as they are taken, which shows where the daemon stops.
Its memory is read after a quarter of the paced ticks, and after the last of them.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
from tabulate import tabulate

from benchmarks.meter import LOOPD
from loopd import bundled
from loopd.daemon.daemon import Daemon
from loopd.daemon.opening.open_run import OpenRun, open_run
from loopd.journal.trace import TRACE, read_trace
from loopd.journal.writer import Appender
from loopd.process.children import Child, Supervisor
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import orphan_reaper
from loopd.slot.attempt import LiveAttempt
from loopd.slot.clips.recorder import ClipRecorder, Encoders
from loopd.slot.interface import AttemptRequest, Interruption, SlotReply
from loopd.slot.model.server import ModelServer
from loopd.slot.trace_recorder import TraceRecorder, recording_trace

SLOTS = 256
RATE = 20
PACED_TICKS = 400
FEEDER = """
import os, sys, time
ticks, rate, paced, *pipes = open(sys.argv[1], "rb").readlines()[1:], *map(int, sys.argv[2:])
began = time.monotonic()
for number, tick in enumerate(ticks):
    if number == paced:
        sys.stdin.read()
    for place, pipe in enumerate(pipes):
        if number < paced and (early := began + (number + place / len(pipes)) / rate - time.monotonic()) > 0:
            time.sleep(early)
        os.write(pipe, tick + b'{"event":"asking"}\\n')
"""


class SimulatedSlot:
    def __init__(self, daemon: "Crowded", number: int) -> None:
        self._daemon = daemon
        self._supervisor = daemon.supervisor(number)

    async def shortage(self) -> None:
        pass

    async def prepare(self) -> None:
        pass

    def has_time_for(self, seconds: float) -> bool:
        return True

    async def attempt(self, request: AttemptRequest, interruption: Interruption) -> SlotReply:
        daemon, supervisor = self._daemon, self._supervisor
        folder = supervisor.run_folder / request.folder
        folder.mkdir(parents=True)
        clips = ClipRecorder(Encoders(daemon.run.runner.plan.config), folder, supervisor.events)
        async with recording_trace(folder, read_trace(daemon.recorded)[0], supervisor.events, clips) as trace:
            plan, undying = daemon.run.runner.plan, SimpleNamespace(gone=asyncio.Event().wait)
            agent, model = plan.config.agents[request.task.agent], ModelServer(plan.config, supervisor, request.attempt)
            attempt = LiveAttempt(request, interruption, plan, agent, supervisor, undying, model, trace)
            child = await supervisor.start("child", ["sleep", "600"], folder / "child.out")
            ours, theirs = os.pipe()
            child.listen(ours, attempt.hear)
            daemon.pipes[theirs] = trace
            daemon.children.append(child)
            await attempt.watch(child)
        raise AssertionError(f"a slot was given up: {attempt.cut_short}")

    async def close(self) -> None:
        await self._supervisor.end_all()


class Crowded(Daemon):
    run: OpenRun
    recorded: Path
    pipes: dict[int, TraceRecorder]
    children: list[Child]

    def supervisor(self, number: int) -> Supervisor:
        return Supervisor(EventSink(self._deliver, number), self._reaper, self._folder, grace=1)

    def _open_slot(self, number: int) -> SimulatedSlot:
        return SimulatedSlot(self, number)

    async def reading(self, ticks: int) -> tuple[float, float, float]:
        """Wall time, CPU time and megabytes, once every slot has had this many ticks judged."""
        while len(self.pipes) < SLOTS or min(trace.ticks for trace in self.pipes.values()) < ticks:
            await asyncio.sleep(0.02)
        return time.monotonic(), time.process_time(), psutil.Process().memory_info().rss / 1e6

    async def measure(self, other_core: int) -> dict[str, object]:
        ticks = sum(1 for _ in read_trace(self.recorded)[1])
        await self.reading(0)
        command = [sys.executable, "-c", FEEDER, self.recorded / TRACE, *map(str, (RATE, PACED_TICKS, *self.pipes))]
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=list(self.pipes)) as feeder:
            os.sched_setaffinity(feeder.pid, {other_core})
            first, early, paced = [await self.reading(n) for n in (1, PACED_TICKS // 4, PACED_TICKS)]
            feeder.stdin.close()  # only now may it flood, or the paced reading would wait behind the flood
            last = await self.reading(ticks)
        assert {trace.judge.verdict().verdict for trace in self.pipes.values()} == {"verified"}
        assert all(child.status is None for child in self.children), "the daemon ended a child"
        for pipe in self.pipes:
            os.close(pipe)
        self._stop_now("measured")
        most = SLOTS * (ticks - PACED_TICKS) / (last[0] - paced[0])
        return {
            "ticks a second": SLOTS * RATE,
            "share of a core": (paced[1] - first[1]) / (paced[0] - first[0]),
            "behind at the end, s": max(paced[0] - first[0] - (PACED_TICKS - 1) / RATE, 0),
            "stops at, ticks a second": round(most),
            "that is, slots": round(most / RATE),
            f"MB, and {SLOTS * PACED_TICKS * 3 // 4:,} ticks later": f"{early[2]:.1f}, {paced[2]:.1f}",
        }


async def crowd(run: OpenRun, recorded: Path, other_core: int) -> dict[str, object]:
    with orphan_reaper(1) as reaper:
        async with Appender(run.descriptor, durable=True) as writer:
            daemon = Crowded(run, writer, reaper)
            daemon.run, daemon.recorded, daemon.pipes, daemon.children = run, recorded, {}, []
            return (await asyncio.gather(daemon.measure(other_core), daemon.live(lambda: None)))[0]


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch:
        config, routes = Path(scratch, "config.toml"), f"[routes]\nfile = '{bundled.ROUTES / 'demo.xml'}'\nonly = [0]\n"
        config.write_text(routes)
        subprocess.run([LOOPD, "start", config], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        config.write_text(f"{routes}seeds = {list(range(SLOTS))}\n[simulator]\nslots = {SLOTS}")
        recorded = next(Path(scratch, "logs", "run1", "attempts").iterdir())
        os.sched_setaffinity(0, cores[:1])
        row = asyncio.run(crowd(open_run(config, "crowd", Path(scratch)), recorded, cores[-1]))
    print(tabulate([row], "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
