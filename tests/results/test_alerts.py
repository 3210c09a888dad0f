from loopd.journal import events as ev
from loopd.journal.reader import LogReader
from loopd.journal.state import RunState
from loopd.journal.values import DriverVerdict
from loopd.results.live.alerts import alerts
from tests.support.scripted import FOREIGN, Script, fallback, healthy


def standing(script, live=True):
    reader = LogReader(script.log)
    return alerts(RunState(reader.header).fold(reader.read()), live)


def kinds(script, live=True):
    return [alert.kind for alert in standing(script, live)]


def test_a_healthy_run_has_none_until_its_daemon_is_lost(tmp_path):
    script = healthy(tmp_path / "run1.log")
    assert kinds(script) == []
    assert kinds(script, live=False) == ["daemon_lost"]
    assert kinds(script.stop("stopped"), live=False) == []


def test_a_foreign_driver_keeps_its_key_from_the_first_tick_to_the_rerun(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    number = script.begin("1")
    script.add(ev.DriverJudged, driver=FOREIGN, attempt=number)
    [early] = standing(script)
    script.end(number, "void", "foreign", driver=FOREIGN)
    script.attempt("1")
    [late] = standing(script)
    assert early.key == late.key
    assert "does not count" in early.advice
    assert late.advice == "Attempt 2 counts in its place."


def test_accepting_an_attempt_ends_its_alert(tmp_path):
    script = fallback(tmp_path / "run1.log")
    assert kinds(script) == ["foreign"]
    script.add(ev.AttemptAccepted, attempt=2, reason="it is meant to")
    assert kinds(script) == []


def test_suspects_failed_reuse_checks_and_halts(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    script.attempt("1", outcome="void", driver=DriverVerdict(verdict="suspect", reason="too fast"))
    script.add(ev.Note, topic="reuse", text="the check passed", data={"clean": True})
    script.add(ev.Note, 1, topic="reuse", level="warning", text="the controls differ", data={"clean": False}, attempt=1)
    script.stop("halted", "the disk is full")
    assert kinds(script, live=False) == ["suspect", "reuse", "halt"]
    assert kinds(script.start()) == ["suspect", "reuse"]
