import threading

import pytest

from loopd.journal import events as ev
from loopd.views.terminal.progress import follow
from tests.support import until
from tests.support.scripted import STALL, Script, fallback, healthy


def told(script, capsys, terminal=False):
    stop = threading.Event()
    stop.set()
    with script.held():
        follow(script.log, stop.wait, terminal)
    return capsys.readouterr().out


def test_plain_lines_tell_outcome_score_and_cause(tmp_path, capsys):
    lines = told(healthy(tmp_path / "run1.log"), capsys)
    assert "attempt 2 started on slot 1: follower, route 2, seed 0" in lines
    assert "attempt 2 ✓ scored, score 40.0, driver ✓ verified, blocked" in lines
    assert STALL.evidence in lines
    assert "\x1b" not in lines


def test_an_alert_is_in_words(tmp_path, capsys):
    lines = told(fallback(tmp_path / "run1.log"), capsys)
    assert "!! ALERT Foreign driver: attempt 2 (follower, route 2, seed 0)" in lines
    assert "the Traffic Manager" in lines


def test_a_resumed_run_tells_only_what_the_latest_daemon_does(tmp_path, capsys):
    script = fallback(tmp_path / "run1.log").stop("stopped")
    script.now += 60
    script.start().attempt("2")
    lines = told(script, capsys)
    assert "attempt 3 started on slot 0: follower, route 2, seed 0 (try 2)" in lines
    assert "run1 resumed" in lines
    assert "attempt 1" not in lines
    assert "ALERT" not in lines


@pytest.mark.parametrize("terminal", [False, True])
def test_it_follows_the_log_and_says_each_thing_once(tmp_path, capsys, terminal):
    script, stop, heard = fallback(tmp_path / "run1.log"), threading.Event(), []

    def hears(text):
        heard.append(capsys.readouterr().out)
        return text in "".join(heard)

    follower = threading.Thread(target=follow, args=(script.log, stop.wait, terminal), daemon=True)
    with script.held():
        follower.start()
        until(lambda: hears("1 of 2 tasks counted"))
        script.attempt("2")
        script.stop()
        stop.set()
        follower.join()
    assert hears("run1 finished")
    assert "".join(heard).count("ALERT") == 1


def test_stalls_that_recur_are_told_at_the_end(tmp_path, capsys):
    script = Script(tmp_path / "run1.log").start()
    for route in "12":
        script.add(ev.StallSeen, stall=STALL.model_copy(update={"kind": "traffic"}), attempt=script.attempt(route))
    assert "Traffic blocked the car in 2 tasks" in told(script.stop(), capsys)
