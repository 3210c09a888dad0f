"""200 tasks on 3 slots, while simulators, children, model servers and the daemon are killed and stopped at random.

Run it with `pytest -m long -s tests/daemon/test_kills.py`.
"""

import contextlib
import random
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from loopd.journal.reader import LogReader
from loopd.journal.state import RunState
from loopd.process.ports import first_clash
from tests.support import LOOPD, until
from tests.support.gate import Gate
from tests.support.runs import running

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600)]

SIMULATOR_BUDGET = 3
LAUNCH_BUDGET = 10
TASKS_BETWEEN_BLOWS = 1.6
TARGETS = ["simulator", "child", "model"] * 3 + ["daemon"]


class Blow(NamedTuple):
    role: str
    signal: signal.Signals
    pid: int
    utc: float
    slot: int | None


class Chaos:
    def __init__(self):
        self.blows = []
        self.memory = []
        self._dice = random.Random(0)

    def torment(self, run):
        """Until this daemon has ended."""
        until(lambda: run.events("daemon_started", pid=run.process.pid))
        reader, daemon = LogReader(run.log), psutil.Process(run.process.pid)
        state, due = RunState(reader.header), None
        while run.process.poll() is None:
            for event in reader.read():
                state.apply(event)
            counted = len(state.tasks) - len(state.missing())
            with contextlib.suppress(psutil.NoSuchProcess):
                self.memory.append(daemon.memory_info().rss / 1e6)
                if due is None and counted >= TASKS_BETWEEN_BLOWS * len(self.blows):
                    due = time.monotonic() + self._dice.uniform(0, 1)
                if due and time.monotonic() > due and self._strike(state, daemon):
                    due = None
            time.sleep(0.03)

    def _strike(self, state, daemon):
        role, number = self._dice.choice(TARGETS), self._dice.choice([signal.SIGKILL, signal.SIGSTOP])
        slot, victim = None, daemon
        if role != "daemon":
            struck = {blow.pid for blow in self.blows}
            living = [one.started for one in state.processes.values() if one.started.pid not in struck]
            if not (candidates := [started for started in living if started.role == role]):
                return False
            started = self._dice.choice(candidates)
            slot, victim = started.slot, psutil.Process(started.pid)
            if role == "simulator":  # The server itself, and not its launcher.
                victim = next(iter(victim.children()), victim)
        pid = daemon.pid if role == "daemon" else started.pid
        self.blows.append(Blow(role, number, pid, time.time(), slot))
        victim.send_signal(number)
        if role == "daemon" and number == signal.SIGSTOP:
            time.sleep(2 * SIMULATOR_BUDGET)
            victim.resume()
        return True

    def undisturbed(self, role, number, seconds):
        """Blows of this kind, less those that a blow to the daemon overlapped."""
        daemons = [blow.utc for blow in self.blows if blow.role == "daemon"]
        blows = (blow for blow in self.blows if (blow.role, blow.signal) == (role, number))
        return [blow for blow in blows if not any(0 < utc - blow.utc < seconds for utc in daemons)]


def test_every_task_is_counted_once_whatever_is_killed_or_stopped(tmp_path):
    (tmp_path / "launch.sh").write_text(f'{LOOPD[0]} sim --port "$1"\n')
    tables = {
        "simulator": {"kind": "managed", "command": ["sh", "launch.sh", "{port}"], "slots": 3},
        "routes": {"only": ["0", "1", "2", "3", "5"], "seeds": list(range(40))},
        "agents": Gate(tmp_path).agents,
        "timeouts": {
            **dict.fromkeys(("tick", "simulator", "world_load"), SIMULATOR_BUDGET),
            "connect": 8,
            "load": 8,
            "launch": LAUNCH_BUDGET,
            "kill": 1,
        },
        "ports": {"first": 30000, "last": 30099},
        "recovery": dict.fromkeys(("attempts", "retire_after", "halt_after"), 100),
    }
    chaos, began = Chaos(), time.monotonic()
    with subprocess.Popen(["sleep", "4000"]) as bystander:
        while True:
            with running(tmp_path, **tables) as run:
                chaos.torment(run)
                if run.finish() != -signal.SIGKILL:
                    break
        untouched = psutil.Process(bystander.pid).status()
        bystander.kill()

    state = run.state
    ends = {event.pid: event.utc for event in run.events("process_ended", role="simulator")}
    deaths = [
        ends[blow.pid] - blow.utc for blow in chaos.undisturbed("simulator", signal.SIGKILL, 1) if blow.pid in ends
    ]
    log = run.events()
    freezes = [lateness(log, blow) for blow in chaos.undisturbed("simulator", signal.SIGSTOP, LAUNCH_BUDGET + 2)]
    print(f"\n{time.monotonic() - began:.0f} s; {len(chaos.blows)} blows:")
    print(Counter((blow.role, blow.signal.name) for blow in chaos.blows))
    print(Counter((attempt.outcome, attempt.ended.cause) for attempt in run.attempts))
    print(f"{len(deaths)} deaths seen within {max(deaths):.2f} s")
    print(f"{len(freezes)} freezes seen within their budget plus {max(freezes):.2f} s")
    print(f"the daemon's memory: at most {max(chaos.memory):.0f} MB")

    assert (run.status, len(state.tasks), untouched) == (0, 200, psutil.STATUS_SLEEPING), run.output[-2000:]
    assert len(chaos.blows) >= 100
    for attempts in state.tasks.values():
        assert {attempt.outcome for attempt in attempts[:-1]} <= {"infra_fault", "interrupted"}
        assert (attempts[-1].outcome, attempts[-1].driver.verdict) == ("scored", "verified")
    assert not first_clash(port for lease in run.events("ports_leased") for port in dict(lease.ports).values())
    assert not any(Path(event.socket).parent.exists() for event in run.events("daemon_started"))
    assert max(deaths) < 1
    assert max(freezes) < 2
    assert max(chaos.memory) < 150


def lateness(log, freeze):
    """From when the slot first needed the frozen simulator until it gave up, less the budget of that wait."""
    events = [event for event in log if event.slot == freeze.slot]
    waits = {event.wait: event for event in events if event.event == "wait_began" and event.on == "simulator"}
    ends = (event for event in events if event.event == "wait_ended" and event.wait in waits and event.utc > freeze.utc)
    end = next((end for end in ends if end.how != "done"), None)
    # With no such wait, the slot had no more tasks.
    return end.utc - max(freeze.utc, waits[end.wait].utc) - waits[end.wait].budget if end else 0
