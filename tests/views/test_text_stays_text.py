"""Route ids, agents' names, output and errors hold markup and escapes here. No view may obey them."""

import threading

import pytest

from loopd.journal import events as ev
from loopd.views.terminal.progress import follow
from tests.support import LOOPD
from tests.support.scripted import FOREIGN, STALL, Script
from tests.support.terminal import LOOPD_TUI, Terminal

OBEYED = (b"\x1b]0;", "\x9b".encode(), "\u202e".encode())


def hostile(name):
    return f"[/{name}]\x1b]0;\x9b\u202e"


def spelt(name):
    return rf"[/{name}]\x1b]0;"


@pytest.fixture
def script(tmp_path):
    script = Script(tmp_path / "run1.log", routes=[hostile("route")], agents=[hostile("agent")]).start()
    script.attempt(hostile("route"), outcome="infra_fault", detail=hostile("error"))
    number = script.begin(hostile("route"))
    script.set_up(number)
    script.drive(number, ticks=5, output=hostile("output"))
    here = {"attempt": number, "slot": 0}
    script.add(ev.Note, topic="any", level="warning", text=hostile("note"), **here)
    script.add(ev.Note, topic="answer", text=hostile("answer"), **here)
    script.add(ev.StallSeen, stall=STALL.model_copy(update={"evidence": hostile("stall")}), **here)
    script.add(ev.DriverJudged, driver=FOREIGN.model_copy(update={"reason": hostile("reason")}), **here)
    script.wait(hostile("wait"), "model", **here)
    script.add(ev.ProcessStarted, role="model", pid=1, born=0, program="[/program]\x1b]0;", output="model.out", slot=0)
    with script.held():
        yield script


def check(written, *names):
    assert [name for name in names if spelt(name).encode() not in written] == []
    assert [escape for escape in OBEYED if escape in written] == []


@pytest.mark.parametrize(
    ("command", "names"),
    [
        (["status"], ["route", "agent", "reason", "wait"]),
        (["timeline"], ["route", "error", "wait"]),
        (["why", "--attempt", "1", "--attempt", "2"], ["route", "error", "output", "answer", "stall", "reason"]),
    ],
)
def test_in_the_commands(script, command, names):
    with Terminal(*LOOPD, *command, script.log, size=(250, 50)) as terminal:
        assert terminal.finish() == 1
    check(terminal.written, *names)


def test_in_the_progress_of_start(script, capsys):
    done = threading.Event()
    done.set()
    follow(script.log, done.wait, terminal=True)
    check(capsys.readouterr().out.encode(), "route", "error", "note", "stall", "reason")


def test_in_the_console_which_opens_the_latest_run(script):
    steps = {
        "2": spelt("output"),
        "3": "enter opens the attempt",
        "4": "What went wrong",
        "5": r"program]\x1b]0;",
    }
    with Terminal(LOOPD_TUI, "--logs", script.log.parent, size=(200, 50)) as terminal:
        terminal.shows("Recent events")
        for key, text in steps.items():
            terminal.type(key)
            terminal.shows(text)
        terminal.type("q")
        assert terminal.finish() == 0
    check(terminal.written, "route", "agent", "error", "output", "note", "answer", "stall", "reason", "wait")
