"""What the views say of an attempt that is running, or was interrupted."""

import signal
from dataclasses import replace
from pathlib import Path

import pytest

from loopd.contract.lines import Surroundings, encode_line
from loopd.journal import events as ev
from loopd.journal.reader import is_live, read_run, run_folder
from loopd.journal.trace import TRACE, latest_ticks, read_trace
from loopd.journal.writer import encode
from loopd.judge.driver import DriverJudge
from loopd.judge.stall import StallWatch
from loopd.results.failures.current import up_to_date
from loopd.results.failures.incidents import incidents
from loopd.results.live.followed import FollowedRun
from loopd.results.timeline import build_timeline
from loopd.views.terminal.why import explain_attempt
from tests.support import loopd, until
from tests.support.console import console
from tests.support.runs import running
from tests.support.scripted import Script, fallback
from tests.support.ticks import header, tick


class Standing:
    """A car that stands on a free road, at wall ÷ game 2. It is logged as a slot logs it."""

    def __init__(self, log):
        self.script = Script(log).start()
        self.folder = self.script.folder(self.script.begin("1"))
        self._ticks, self._judge, self._watch = 0, DriverJudge(header()), StallWatch()
        (self.folder / TRACE).write_bytes(encode(header()))

    def stand(self, seconds):
        with (self.folder / TRACE).open("ab") as trace:
            for _ in range(20 * seconds):
                self._ticks, self.script.now = self._ticks + 1, self.script.now + 0.1
                line = tick(self._ticks, utc=self.script.now, mono=self._ticks / 10, around=Surroundings([]))
                trace.write(encode_line(line))
                if self._judge.see(line):
                    self.script.add(ev.DriverJudged, driver=self._judge.verdict(), attempt=1, slot=0)
                if stall := self._watch.see(line):
                    self.script.add(ev.StallSeen, stall=stall, attempt=1, slot=0)
        return self

    def logged(self):
        return read_run(self.script.log)[0].attempts[1]


def figures(attempt):
    (stall,) = attempt.stalls.values()
    return attempt.driver.judged, round(stall.game_seconds), round(stall.wall_seconds), stall.over


@pytest.fixture
def car(tmp_path):
    return Standing(tmp_path / "run1.log").stand(90)


def test_a_running_attempt_has_the_facts_so_far(car):
    with car.script.held():
        assert figures(car.logged()) == (1, 15, 30, False)
        assert figures(up_to_date(car.logged(), car.folder)) == (1799, 90, 180, False)
        assert figures(up_to_date(car.stand(10).logged(), car.folder)) == (1999, 100, 200, False)
        assert figures(up_to_date(car.logged(), car.folder, car.script.now - 99.95)) == (999, 50, 100, False)


def test_an_attempt_whose_daemon_was_killed_has_the_facts_to_its_last_tick(car):
    followed = FollowedRun(car.script.log)
    events = followed.poll()
    told = "\n".join(explain_attempt(followed.state.attempts[1], followed.state, run_folder(car.script.log)))
    for part in ("on 1799 ticks", "90 s of game time and 180 s of wall time:", "180 s into the attempt"):
        assert part in told
    followed.now()
    assert figures(followed.state.attempts[1]) == (1799, 90, 180, True)
    (stall,) = (finding for finding in build_timeline(followed.state, events).findings if finding.kind == "stall")
    assert round(stall.until - stall.time) == 180


async def test_the_console_has_the_facts_so_far(car):
    with car.script.held():
        async with console(car.script.log, (160, 50), lambda: car.script.now) as user:
            await user.press("2")
            await user.sees("on 1799 ticks", "90 s of game time and 180 s of wall time so far")


@pytest.mark.parametrize("kept", [None, 0, 5, 60_000])
def test_a_trace_that_is_missing_or_behind_the_log_takes_nothing_away(car, kept):
    trace = car.folder / TRACE
    trace.unlink() if kept is None else trace.write_bytes(trace.read_bytes()[:kept])
    assert figures(up_to_date(car.logged(), car.folder))[1:3] == (15, 30)


def test_an_attempt_that_ended_is_left_as_it_is(car):
    car.script.end(1)
    attempt = car.logged()
    assert up_to_date(attempt, car.folder) is attempt


@pytest.mark.long
@pytest.mark.parametrize("how", [signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.long)])
def test_a_real_stall_keeps_its_cost_when_the_daemon_ends(tmp_path, how):
    agents = {"a": {"file": Path(__file__).with_name("agents") / "standing.py"}}
    with running(tmp_path, routes={"only": ["0"]}, runner={"traffic": 0}, agents=agents) as run:
        first = run.await_event("stall_seen").stall.first_tick
        folder = run.folder(run.attempts[0])
        until(lambda: latest_ticks(folder)[-1].tick > first + 400)
        run.process.send_signal(how)
        run.finish()
        until(lambda: not is_live(run.log))
    logged = read_run(run.log)[0].attempts[1]
    current, ticks = up_to_date(logged, folder), len(list(read_trace(folder)[1]))
    assert (logged.outcome, current is logged) == ("interrupted", how == signal.SIGTERM)
    assert current.driver.judged == ticks - 1
    assert current.stalls[first].game_seconds == pytest.approx((ticks - first) / 20, abs=0.01)
    assert "stall: model" in loopd("timeline", run.log).stdout


def test_incidents_name_the_likely_driver_and_explain_a_collisions_two_speeds(tmp_path):
    script = fallback(tmp_path / "run1.log")
    state, ticks = read_run(script.log)[0], list(read_trace(script.folder(2))[1])
    hit = ev.InfractionSeen(
        number=1, kind="collisions_vehicle", message="Agent collided", tick=9, game=0.45, speed=10.9, x=0, y=0
    )
    attempt = replace(state.attempts[2], infractions=[hit])
    told = {incident.kind: incident.message for incident in incidents(attempt, state.routes["2"], [], ticks)}
    assert "from 10.9 to 5.0 m/s" in told["collisions_vehicle"]
    assert "the Traffic Manager" in told["foreign"]
    assert attempt.driver.reason not in told["foreign"]
