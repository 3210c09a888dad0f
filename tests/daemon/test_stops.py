"""Wherever a run is stopped, a route that the rules have ended keeps its result, and is never driven again."""

import asyncio
import json
import os
import random
import signal
from collections import Counter

import pytest

from loopd.contract.causes import Cause
from loopd.contract.results import NATIVE_RESULT
from loopd.contract.words import Outcome, StampKind
from loopd.daemon.daemon import run_daemon
from loopd.daemon.opening.open_run import open_run
from loopd.results.stamps import stamps_by_attempt
from tests.support import ROOT, loopd, until
from tests.support.runs import Run, running, start, write_config

AGENT = ROOT / "tests" / "slot" / "agents" / "staged.py"
OF_AN_ATTEMPT = ("/loopd/slot/", "/loopd/daemon/scheduler.py")


def agents(folder):
    return {"staged": {"file": AGENT, "config": str(folder), "keep": ["load"], "check_ticks": 5}}


def await_of(task):
    """The lines of a slot's or the scheduler's code at which this task is suspended."""
    lines, waiting = [], task.get_coro()
    while frame := getattr(waiting, "cr_frame", None):
        if any(part in frame.f_code.co_filename for part in OF_AN_ATTEMPT):
            lines.append((frame.f_code.co_name, frame.f_lineno))
        waiting = waiting.cr_await
    return tuple(lines)


class Stopper:
    """Stops each daemon at one await at which none has been stopped. `share` of the awaits get a stop."""

    def __init__(self, seed, share):
        self.seen, self.stops = set(), 0
        self._seed, self._share = seed, share

    def live(self, run):
        """One daemon's life. False if it drove three routes and met no such await."""
        before, stops, step, self._is_stopping = len(run.state.attempts), self.stops, asyncio.Handle._run, False

        def watched_step(handle):
            step(handle)
            task, begun = getattr(handle._callback, "__self__", None), len(run.state.attempts) - before
            if isinstance(task, asyncio.Task) and begun and not self._is_stopping:
                is_chosen = self._chooses(await_of(task))
                self.stops += is_chosen
                if is_chosen or begun > 3:
                    self._is_stopping = True
                    signal.raise_signal(signal.SIGINT)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(asyncio.Handle, "_run", watched_step)
            asyncio.run(run_daemon(run, lambda: None))
        return self.stops > stops

    def _chooses(self, place):
        is_new = bool(place) and place not in self.seen
        self.seen.add(place)
        return is_new and random.Random(f"{self._seed} {[name for name, _ in place]}").random() < self._share


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("seed", "share"), [(0, 0.12), pytest.param(0, 1, marks=pytest.mark.long)])
def test_a_stop_at_any_await_discards_no_result(tmp_path, seed, share):
    config = write_config(tmp_path, agents=agents(tmp_path), routes={"seeds": list(range(100))})
    stopper, run = Stopper(seed, share), Run(tmp_path / "logs" / "run1.log")
    while stopper.live(open_run(config, "run1", run.log.parent)):
        pass

    def rules_ended(attempt):
        result = run.folder(attempt) / NATIVE_RESULT
        return result.exists() and Cause(json.loads(result.read_text())["ending"]).outcome is Outcome.SCORED

    attempts = run.attempts
    print(f"{stopper.stops} stops, {Counter(attempt.outcome for attempt in attempts)}")
    assert stopper.stops > 20 * share
    assert {attempt.outcome for attempt in attempts} == {Outcome.SCORED, Outcome.INTERRUPTED}
    assert [attempt.id for attempt in attempts if rules_ended(attempt) != attempt.may_count] == []
    assert set(Counter(attempt.task for attempt in attempts if rules_ended(attempt)).values()) == {1}


@pytest.mark.long
def test_a_check_that_a_stop_cuts_off_is_stamped_and_made_on_the_resume(tmp_path):
    def unchecked(run):
        return [
            number for number, stamps in stamps_by_attempt(run.state).items() if StampKind.UNCHECKED in dict(stamps)
        ]

    tables = {"agents": agents(tmp_path)}
    tables["agents"]["staged"]["env"] = {"FOLDER": "{folder}"}
    (tmp_path / "hold-replay").touch()
    with running(tmp_path, **tables) as run:
        until((tmp_path / "held-replay").exists)
        assert loopd("stop", run.log).returncode == 0
        run.finish()
    assert ([attempt.outcome for attempt in run.attempts], unchecked(run)) == (["scored"] * 2, [2])
    os.remove(tmp_path / "hold-replay")
    run = start(tmp_path, **tables)
    assert (run.status, len(run.attempts), unchecked(run)) == (0, 2, []), run.output
    assert [(note.attempt, note.data["clean"]) for note in run.events("note", topic="reuse")] == [(2, True)]
