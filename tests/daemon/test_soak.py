"""200 tasks through outages, a full disk, pauses, kills and damaged files, with no command from outside.

`pytest -m long -s tests/daemon/test_soak.py` runs five seeds, and `-k seed0` one. LOOPD_SOAK_ROUTES makes it smaller.
test_kills.py also kills the daemon.
"""

import contextlib
import os
import random
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from loopd.journal.facts import OutageChanged
from loopd.journal.reader import LogReader
from loopd.journal.state import RunState
from loopd.practice.town import Towns
from loopd.process.trees import MARK
from tests.support import LOOPD, until
from tests.support.runs import start
from tests.support.small_disk import running_on_a_small_disk, use_up_bytes, use_up_inodes

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600)]

ROUTES, SEEDS = int(os.environ.get("LOOPD_SOAK_ROUTES", 40)), 5
HOPELESS = {"deadly": "Practice", "sunk": "Atlantis"}
"""A route on which the model is always killed, and one in a town that crashes the simulator."""
SOUND = [str(number) for number in range(ROUTES - len(HOPELESS))]
UNREADABLE = {"setup_failed", "child_failed"}
"""How an attempt ends whose client meets a damaged cache file: it raises, or it crashes."""
BUDGET = 6
AGENT = Path(__file__).with_name("agents") / "exposed.py"


def write_routes(folder):
    """Straight and a few metres long, each from a place of its own."""
    routes = ""
    for place, (name, town) in enumerate((dict.fromkeys(SOUND, "Practice") | HOPELESS).items()):
        points = "".join(f'<position x="{20 + place + metres}" y="1.75" z="0"/>' for metres in (0, 6 + place % 3))
        routes += f'<route id="{name}" town="{town}"><waypoints>{points}</waypoints><scenarios/></route>'
    (folder / "routes.xml").write_text(f"<routes>{routes}</routes>")
    return folder / "routes.xml"


def tables(folder, only=None):
    (folder / "maps").mkdir()
    (folder / "maps" / "Atlantis.xodr").write_text(Towns(None).load("Practice").opendrive)
    (folder / "launch.sh").write_text(
        '[ -e no-launch ] && { echo "error: no device"; exit 1; }\n'
        f'exec {LOOPD[0]} sim --port "$1" --maps maps --fault fatal-town=Atlantis --fault map-files\n'
    )
    return {
        "simulator": {"kind": "managed", "command": ["sh", "launch.sh", "{port}"], "slots": 3},
        "runner": {"traffic": 1},  # The Traffic Manager is what reads the file cache.
        "routes": {"file": write_routes(folder), "only": only, "seeds": list(range(SEEDS))},
        "agents": {"a": {"file": AGENT, "config": str(folder), "env": {"ROUTE": "{route}"}}},
        "timeouts": {
            **dict.fromkeys(("tick", "simulator", "world_load"), BUDGET),
            "load": 15,
            "connect": 15,
            "launch": 30,
            "kill": 1,
        },
        "recording": {"clips": "none"},
        "recovery": {"patience": None, "free_megabytes": 20, "notify": ["sh", "-c", 'echo "$LOOPD_DETAIL" >> told']},
    }


def results(state):
    """For each task, what every attempt that may count has come to."""
    found = {}
    for attempt in state.attempts.values():
        if attempt.may_count:
            record, ended = attempt.record, attempt.ended
            result = ended.outcome, ended.driver.verdict, record.scores, record.infractions, ended.ticks, ended.place
            found.setdefault(attempt.task, []).append(result)
    return found


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    run = start(folder, **tables(folder, SOUND))
    assert run.status == 0, run.output[-2000:]
    return results(run.state)


class Chaos:
    def __init__(self, folder, run, seed):
        self.folder, self.run, self.dice = folder, run, random.Random(seed)
        until(lambda: run.events("daemon_started"))
        self.reader = LogReader(run.log)
        self.state = RunState(self.reader.header)

    def torment(self):
        """Each trouble comes after its share of the results, and the last while a quarter of them are still due."""
        outages = [self.stop_launches, self.stop_loads, self.fill_the_disk, self.pause_everything, self.damage_caches]
        troubles = outages + [self.kill_one] * (ROUTES // 3) + [self.freeze_one] * 2
        self.dice.shuffle(troubles)
        for number, trouble in enumerate(troubles):
            self.wait_for_results(1 + 0.7 * len(SOUND) * SEEDS * number / len(troubles))
            time.sleep(self.dice.uniform(0, 0.5))  # so that it meets any phase of an attempt
            trouble()
        return Counter(trouble.__name__ for trouble in troubles)

    def catch_up(self):
        for event in self.reader.read():
            self.state.apply(event)
        assert self.run.process.poll() is None, f"the run ended early: {self.state.stopped}"
        return self.state

    def wait_for_results(self, number):
        until(lambda: len(self.catch_up().tasks) - len(self.state.missing()) >= number, 300)

    @contextlib.contextmanager
    def outage(self, folder, words):
        """The folder exists until loopd has told the user of the trouble."""
        told = self.folder / "told"
        told.touch()
        before = len(re.findall(words, told.read_text()))
        folder.mkdir()
        yield folder
        until(lambda: self.catch_up() and len(re.findall(words, told.read_text())) > before, 300)
        shutil.rmtree(folder)
        # The next trouble of this kind must be a new outage, with a notification of its own.
        until(lambda: not self.is_waiting(), 300)

    def is_waiting(self):
        latest = {fact.subject: fact for fact in self.catch_up().facts if isinstance(fact, OutageChanged)}
        return not latest or not all(fact.over for fact in latest.values())

    def stop_launches(self):
        with self.outage(self.folder / "no-launch", "launching a simulator"):
            for process in self.catch_up().processes.values():
                if process.started.role == "simulator":
                    self.send(process.started.pid, signal.SIGKILL)

    def stop_loads(self):
        with self.outage(self.folder / "no-load", "starting a"):
            pass

    def fill_the_disk(self):
        with self.outage(self.run.log.with_name("ballast"), "The disk|The log") as ballast:
            self.dice.choice([use_up_bytes, use_up_inodes])(ballast)

    def pause_everything(self):
        daemon = psutil.Process(self.run.process.pid)
        daemon.suspend()
        tree = [*daemon.children(recursive=True), daemon]
        for process in tree:
            self.send(process.pid, signal.SIGSTOP)
        time.sleep(BUDGET + 1)
        for process in tree:
            self.send(process.pid, signal.SIGCONT)

    def damage_caches(self):
        """Up to three times, as another failure may empty a cache before any client has read it."""
        first = len(self.catch_up().attempts)
        for _ in range(3):
            for file in until(lambda: list(self.run.log.with_suffix("").glob("slot*/cache/**/*.bin"))):
                with contextlib.suppress(FileNotFoundError):
                    os.truncate(file, file.stat().st_size // 2)
            self.wait_for_results(len(self.catch_up().tasks) - len(self.state.missing()) + 4)
            ends = (attempt.ended for attempt in self.state.attempts.values() if attempt.id > first)
            if any(ended and ended.cause in UNREADABLE for ended in ends):
                return

    def kill_one(self):
        self.send(until(self.victim, 300), signal.SIGKILL)

    def freeze_one(self):
        self.send(until(self.victim, 300), signal.SIGSTOP)

    def victim(self):
        """A process of a task's first attempt, as three blows to one task would rightly set it aside."""
        slots = {attempt.started.slot for attempt in self.catch_up().running() if attempt.started.number == 1}
        pids = [pid for slot, pid in self.state.processes if slot in slots]
        return pids and self.dice.choice(pids)

    def send(self, pid, number):
        with contextlib.suppress(psutil.NoSuchProcess):
            process, daemon = psutil.Process(pid), psutil.Process(self.run.process.pid)
            if process == daemon or daemon in process.parents():
                process.send_signal(number)


def survivors(mark):
    processes = psutil.process_iter(["environ"])
    return [process for process in processes if (process.info["environ"] or {}).get(MARK, "").startswith(mark)]


@pytest.mark.parametrize("seed", range(5), ids="seed{}".format)
def test_every_task_that_can_be_driven_gets_the_result_of_an_undisturbed_run(tmp_path, undisturbed, seed):
    began = time.monotonic()
    with running_on_a_small_disk(tmp_path, **tables(tmp_path)) as run:
        troubles = Chaos(tmp_path, run, seed).torment()
        run.process.wait(1200)

    state = run.state
    causes = Counter(attempt.ended.cause for attempt in state.attempts.values())
    print(f"\nseed {seed}, {time.monotonic() - began:.0f} s: {dict(troubles)}\n{dict(causes)}")
    assert state.stopped.reason == "finished", state.stopped
    assert len(state.tasks) == ROUTES * SEEDS
    assert {task.route for task in state.missing()} == set(HOPELESS), state.set_aside
    assert results(state) == undisturbed
    assert all(len(found) == 1 and found[0][:2] == ("scored", "verified") for found in undisturbed.values())
    assert all(len(state.tasks[task]) >= 3 for task in state.missing())
    assert causes["load_failed"] and causes.keys() & UNREADABLE
    assert not run.events("note", topic="bug")
    assert not survivors(state.daemon.mark) and not Path(state.daemon.socket).parent.exists()
