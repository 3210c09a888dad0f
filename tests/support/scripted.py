"""Runs that never happened, written event by event on a clock of their own, for the views to show."""

import fcntl
import json
import math
from contextlib import contextmanager
from itertools import count

from loopd.contract.lines import Control, Neighbour, Surroundings, Tick, encode_line
from loopd.contract.results import Echo
from loopd.journal import events as ev
from loopd.journal.lock import SET_LOCK, WHOLE_FILE
from loopd.journal.reader import run_folder
from loopd.journal.trace import TRACE, TraceHeader
from loopd.journal.values import DriverVerdict, PlannedRoute, PortBlock, Stall, Task
from loopd.journal.writer import encode
from tests.support.results import record

BEGAN = 1_800_000_000.0
VERIFIED = DriverVerdict(verdict="verified", reason="the simulator applied the model's control")
FOREIGN = DriverVerdict(
    verdict="foreign",
    reason="on 3 ticks the simulator's control was not the model's",
    foreign_ticks=[198, 199, 200],
    likely_driver="the Traffic Manager",
)
STALL = Stall(
    kind="model",
    first_tick=120,
    game_seconds=20,
    wall_seconds=45,
    x=0,
    y=0,
    evidence="the road is free, and the model holds steer -0.38 with brake 1",
    advice="Accept the result.",
)


def _pose(metres):
    """Along a quarter of a circle, 100 m long."""
    radius = 200 / math.pi
    return radius * math.sin(metres / radius), radius * (1 - math.cos(metres / radius)), math.degrees(metres / radius)


def _control(tick):
    return Control(0.5 + 0.25 * math.cos(tick / 20), 0.3 * math.sin(tick / 30), 0)


class Script:
    def __init__(
        self, log, routes=("1", "2"), agents=("follower",), seeds=(0,), now=BEGAN, rules="bench2drive", config=None
    ):
        self.log, self.now, self.agent = log, now, agents[0]
        self._numbers, self._ids, self._tries, self._running = count(1), count(100), {}, {}
        log.write_text("")
        planned = [PlannedRoute(id=route, town="Town01", length=100) for route in routes]
        plan = {"rules": rules, "agents": list(agents), "routes": planned, "seeds": list(seeds)}
        self.add(ev.RunStarted, loopd="0", name=log.stem, config=config or {}, fingerprint={}, **plan)

    def add(self, kind, /, after=0, **fields):
        self.now += after
        with self.log.open("a") as file:
            print(kind(**{"utc": self.now, "mono": self.now - BEGAN, **fields}).model_dump_json(), file=file)

    @contextmanager
    def held(self):
        """Hold the log as a daemon does."""
        with self.log.open("ab") as file:
            fcntl.fcntl(file, SET_LOCK, WHOLE_FILE)
            yield

    def start(self, slots=1):
        named = dict.fromkeys(("loopd", "socket", "mark", "config_path"), "")
        self.add(ev.DaemonStarted, pid=next(self._ids), born=0, host="gpu1", config={}, environment={}, **named)
        for slot in range(slots):
            ports = PortBlock(**dict(zip(PortBlock.model_fields, count(20000 + 10 * slot))))
            self.add(ev.SlotChanged, slot=slot, state="open")
            self.add(ev.PortsLeased, slot=slot, host="127.0.0.1", ports=ports)
            self.process("simulator", slot=slot)
            self.wait("launch", "simulator", 2, slot=slot)
        return self

    def stop(self, reason="finished", detail=""):
        self.add(ev.DaemonStopped, reason=reason, detail=detail)
        return self

    def process(self, role, slot=0, output=None, **fields):
        pid, output = next(self._ids), output or f"slot{slot}-{role}.out"
        self.add(ev.ProcessStarted, role=role, pid=pid, born=0, program=role, output=output, slot=slot, **fields)
        return pid

    def wait(self, what, on, seconds=None, how="done", budget=300, slot=0, **fields):
        """With no `seconds`, the wait stays open."""
        wait = str(next(self._ids))
        self.add(ev.WaitBegan, wait=wait, what=what, on=on, budget=budget, slot=slot, **fields)
        if seconds is not None:
            self.add(ev.WaitEnded, seconds, wait=wait, how=how, slot=slot, **fields)
        return wait

    def dial(self, slot=0):
        self.wait("redial", "daemon", 0, budget=1200, source="model", slot=slot)
        self.add(ev.Note, topic="dialled", text="the model server dialled", slot=slot)

    def begin(self, route, slot=0, agent=None, seed=0):
        task, number = Task(agent or self.agent, route, seed), next(self._numbers)
        self._tries[task] = self._tries.get(task, 0) + 1
        self._running[number] = {"attempt": number, "slot": slot}
        self.add(ev.AttemptStarted, task=task, number=self._tries[task], folder=str(number), **self._running[number])
        return number

    def set_up(self, number):
        here = self._running[number]
        self.process("child", output=f"{number}/child.out", **here)
        self.wait("start_up", "child", 1, **here)
        self.wait("world_load", "simulator", 2, source="child", **here)
        self.wait("load", "model", 5, source="child", **here)

    def folder(self, number):
        folder = run_folder(self.log) / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def drive(self, number, ticks=200, foreign=(), output=""):
        """At 5 m/s and wall ÷ game 2, behind another car."""
        folder, lines = self.folder(number), [TraceHeader(echo=Echo(delay=1), wall_game=None)]
        (folder / "plan.json").write_text(json.dumps({"version": 1, "points": [_pose(at)[:2] for at in range(101)]}))
        (folder / "child.out").write_text(output)
        for tick in range(1, ticks + 1):
            self.now += 0.1
            lines.append(
                Tick(
                    **dict(zip(("x", "y", "yaw"), _pose(tick / 4), strict=True)),
                    simulator_seconds=0.03,
                    transport_seconds=0.005,
                    model_seconds=0.065,
                    utc=self.now,
                    mono=tick / 10,
                    game=tick / 20,
                    tick=tick,
                    frame=tick,
                    speed=5,
                    completion=tick / 4,
                    control=_control(tick),
                    applied=Control(0.85, -0.4, 0) if tick in foreign else _control(tick - 1),
                    around=Surroundings(neighbours=[Neighbour(7, *_pose(tick / 4 + 12), 5, 2.3, 1)]),
                )
            )
        (folder / TRACE).write_bytes(encode(lines[0]) + b"".join(map(encode_line, lines[1:])))
        self.add(ev.DriverJudged, driver=FOREIGN if foreign else VERIFIED, **self._running[number])

    def end(self, number, outcome="scored", cause="completed", completion=100, driver=VERIFIED, **fields):
        drove = {"ticks": 200, "driver": driver, "record": record("0", completion)} if outcome != "infra_fault" else {}
        self.add(ev.AttemptEnded, outcome=outcome, cause=cause, **self._running.pop(number), **drove, **fields)

    def attempt(self, route, slot=0, seed=0, **ending):
        """A whole attempt, with no trace."""
        number = self.begin(route, slot, seed=seed)
        self.set_up(number)
        self.now += 20
        self.end(number, **ending)
        return number


def healthy(log):
    """Still running: two tasks are done, slot 0 drives through a stall, and slot 1's model is loading."""
    script = Script(log, routes=tuple("123456")).start(slots=2)
    for slot in (0, 1):
        script.process("model", slot)
        script.dial(slot)
    script.attempt("1")
    script.attempt("2", slot=1, completion=40, cause="blocked")
    driving, loading = script.begin("3"), script.begin("4", slot=1)
    script.set_up(driving)
    script.wait("load", "model", source="child", slot=1, attempt=loading)
    script.drive(driving, output="loaded the weights\nwarming up\n")
    script.add(ev.StallSeen, stall=STALL, attempt=driving, slot=0)
    return script


def missed_rendezvous(log):
    """The daemon gives up at 120 s, the model dials 31 s later, and the next attempt takes its connection."""
    script = Script(log, routes=("1",)).start()
    first = script.begin("1")
    script.process("model")
    script.wait("connect", "model", 120, "gave_up", budget=120, attempt=first)
    script.end(first, "infra_fault", "connect_timeout")
    second = script.begin("1")
    wait = script.wait("connect", "model", budget=120, attempt=second)
    script.now += 31
    script.dial()
    script.add(ev.WaitEnded, wait=wait, how="done", slot=0)
    script.set_up(second)
    script.drive(second)
    script.end(second)
    return script.stop()


def fallback(log):
    """Still running: the Traffic Manager has just taken over attempt 2."""
    script = Script(log).start()
    script.attempt("1")
    taken = script.begin("2")
    script.set_up(taken)
    script.drive(taken, foreign=FOREIGN.foreign_ticks)
    script.end(taken, "void", "foreign", completion=50, driver=FOREIGN)
    return script
