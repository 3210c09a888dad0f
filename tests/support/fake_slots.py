"""The real scheduler, with slots that start no process and a clock that jumps over every pause."""

import asyncio
import os
import selectors
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from loopd.config.settings import Config, Recovery
from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Wait
from loopd.daemon.recovery.outage_alerts import Patience
from loopd.daemon.scheduler import Scheduler
from loopd.journal import events as ev
from loopd.journal.state import RunState
from loopd.journal.values import PlannedRoute
from loopd.judge.evidence import Evidence
from loopd.process.event_sink import EventSink
from loopd.slot.interface import Ended, Faulted
from tests.support.results import record

DRIVE, SET_UP = 10, 1
DONE = {"cause": Cause.COMPLETED, "ticks": 99}
NO_LOAD = {"cause": Cause.LOAD_FAILED, "phase": Wait.LOAD, "detail": "no weights"}
NO_TOWN = {"cause": Cause.SIMULATOR_DIED, "phase": Wait.WORLD_LOAD}
NO_DISK = {"cause": Cause.DISK_FULL, "ticks": 5, "place": (0, 0)}
CRASH = {"cause": Cause.SIMULATOR_DIED, "ticks": 40}
CRASH_AT_A_SPOT = CRASH | {"place": (30, 2)}


class JumpingSelector(selectors.DefaultSelector):
    def __init__(self, now=0.0):
        super().__init__()
        self.now = now

    def select(self, timeout=None):
        assert timeout is not None, "the run waits for ever"
        assert self.now < 10**6, "the run goes on for ever"
        self.now += timeout + 1e-9  # A real clock never stands still.
        return []


class World:
    """A run of one agent, with a route in each of `towns`. `fate` says how an attempt ends, if not well."""

    def __init__(self, towns, fate=lambda at: None, launches=lambda at: True, agents=("a",), **limits):
        routes = [PlannedRoute(id=str(n), town=town, length=100 - n) for n, town in enumerate(towns)]
        header = {"loopd": "", "name": "run", "config": {}, "rules": "leaderboard-2.0", "fingerprint": {}}
        self.state = RunState(ev.RunStarted(agents=agents, routes=routes, seeds=[0], utc=0, **header))
        self.config = Config(recovery=Recovery(**limits), agents={name: {} for name in agents})
        self.fate, self.launches = fate, launches
        self.shortage = lambda at: None
        self.events, self.notices, self.launch_times = [], [], []
        self._selector = JumpingSelector()

    @property
    def now(self):
        return self._selector.now

    def run(self, slots=1):
        """Again to resume."""
        self._selector = JumpingSelector(self.now)
        loop = asyncio.SelectorEventLoop(self._selector)
        with pytest.MonkeyPatch.context() as patch, asyncio.Runner(loop_factory=lambda: loop) as runner:
            patch.setattr(time, "monotonic", lambda: self.now)
            self.state.set_aside.clear()
            patience = Patience(self.config.recovery.patience, EventSink(self._deliver), self.notices.append)
            self.scheduler = Scheduler(self.config, self.state, Path(os.devnull), self._deliver, self._slot, patience)
            runner.run(self.scheduler.run(slots))
        self.halted = "; ".join(self.scheduler.halted)
        self.missing = sorted(task.route for task in self.state.missing())
        self.tries = Counter(attempt.task.route for attempt in self.state.attempts.values())
        return self

    def correct(self, *events):
        for event in events:
            self._deliver(event)
        self.scheduler.review()

    def _deliver(self, event):
        self.events.append(event := event.model_copy(update={"utc": self.now}))
        self.state.apply(event)
        self.scheduler.hear(event)

    def _slot(self, number):
        async def prepare():
            await asyncio.sleep(0.1)
            self.launch_times.append(self.now)
            if not self.launches(SimpleNamespace(time=self.now, slot=number)):
                return Faulted(failure=Failure(Cause.LAUNCH_FAILED, "no device"))
            return None

        async def attempt(request, interruption):
            route = self.state.routes[request.task.route]
            at = SimpleNamespace(time=self.now, slot=number, route=route.id, town=route.town, agent=request.task.agent)
            fate = self.fate(at) or DONE
            await asyncio.sleep(DRIVE if fate is DONE else SET_UP)
            if fate["cause"] is Cause.COMPLETED:
                return Ended(evidence=Evidence(record=fate.get("record") or record(route.id)), **fate)
            return Ended(evidence=Evidence(cut_short=Failure(fate["cause"], fate.get("detail", ""))), **fate)

        return SimpleNamespace(
            shortage=lambda: asyncio.sleep(0, self.shortage(SimpleNamespace(time=self.now, slot=number))),
            prepare=prepare,
            attempt=attempt,
            has_time_for=lambda _: True,
            close=lambda: asyncio.sleep(0),
        )

    def slot_states(self, number):
        return [event.state for event in self.events if event.event == "slot_changed" and event.slot == number]
