import pytest

from loopd.journal import events as ev
from loopd.results.failures.stalls import stalls_at
from loopd_tui.feed import Feed
from tests.support.scripted import BEGAN, STALL, Script, fallback, healthy, missed_rendezvous


def watch(script):
    return Feed(script.log, lambda: script.now)


def wait(script, feed, seconds):
    script.now += seconds
    feed.poll()


def test_it_plays_pauses_and_changes_speed(tmp_path):
    script = missed_rendezvous(tmp_path / "run1.log")
    feed = watch(script)
    assert (feed.replay.at_end, feed.now().status) == (True, "finished")
    feed.replay.toggle()
    wait(script, feed, 10)
    feed.replay.change_speed(2)
    wait(script, feed, 10)
    feed.replay.toggle()
    wait(script, feed, 10)
    assert [(each.what, each.left) for each in feed.now().waits] == [("connect", 120 - 48)]
    feed.replay.toggle()
    wait(script, feed, 1000)
    assert (feed.replay.playing, feed.now().counted) == (False, 1)


def test_seeking_either_way_shows_the_car_of_that_time(tmp_path):
    feed = watch(missed_rendezvous(tmp_path / "run1.log"))
    for seconds in (171, 176, 166):  # The drive begins at 161 s, at 2.5% a second.
        feed.replay.seek(BEGAN + seconds + 0.01)
        assert feed.now().slots[0].completion == (seconds - 161) * 2.5


def test_the_time_between_two_daemons_is_skipped(tmp_path):
    script = healthy(tmp_path / "run1.log")
    lost = script.now
    script.now += 86400
    feed = watch(script.start().stop())
    feed.replay.seek(lost + 1)
    assert [alert.kind for alert in feed.now().alerts] == ["daemon_lost"]
    feed.replay.toggle()
    wait(script, feed, 1)
    assert (feed.time, feed.now().status) == (lost + 86400, "running")


def test_a_late_correction_does_not_lengthen_the_replay(tmp_path):
    script = fallback(tmp_path / "run1.log").stop()
    end = script.now
    script.add(ev.AttemptAccepted, 86400, attempt=2, reason="meant")
    feed = watch(script)
    assert (feed.replay.end, feed.now().counted) == (end, 2)


def test_a_stall_that_goes_on_costs_more_than_the_log_says(tmp_path):
    script = healthy(tmp_path / "run1.log")
    with script.held():
        feed = watch(script)
        wait(script, feed, 100)
    (stall,) = stalls_at(feed.current(feed.state.attempts[3]), feed.time)
    assert stall.wall_seconds == pytest.approx(STALL.wall_seconds + 100)


def test_a_refused_run_that_is_corrected_is_followed_from_its_new_start(tmp_path):
    feed = watch(Script(tmp_path / "run1.log").start().stop("halted", "refused"))
    script = Script(tmp_path / "run1.log", routes="123", now=BEGAN + 60).start()
    script.attempt("3")
    feed.poll()
    assert (feed.now().counted, feed.now().planned) == (1, 3)
