"""Passing over lines never changes a state."""

import pytest

from loopd.journal import events as ev
from loopd.journal import reader
from loopd.journal.facts import Depth
from loopd.journal.reader import LogReader
from loopd.journal.state import RunState
from tests.support.scripted import healthy


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    names = getattr(value, "__dataclass_fields__", None)
    return {name: plain(getattr(value, name)) for name in names} if names else value


@pytest.fixture
def log(tmp_path):
    """A daemon dies just after a wait, and the next is still at work."""
    script = healthy(tmp_path / "run.log")
    script.wait("route", "child", 7, source="model", attempt=3)
    script.now += 100
    script.start(slots=2)
    for route in "345":
        number = script.begin(route)
        pids = [script.process("child", slot) for slot in (0, 1)]
        script.add(ev.ProcessStarted, role="child", pid=pids[0], born=0, program="", output="twin", slot=1)
        script.set_up(number)
        script.add(ev.Note, topic="density", text="x", data={"mean_nearby": 1}, attempt=number)
        for level in ("info", "warning", "stamp"):
            script.add(ev.Note, topic="gnss", text='x","level":"info"', level=level, attempt=number)
        script.add(ev.ProcessEnded, role="child", pid=pids[0], status=0, by_daemon=False, slot=0)
        script.wait("queue", "slurm", slot=1)
        script.end(number)
    script.wait("redial", "daemon", 9, source="model")
    return script.log


@pytest.mark.parametrize("depth", Depth)
@pytest.mark.parametrize("block", [1, 700, 3_000, 10**6])
def test_the_state_is_that_of_reading_every_line(log, monkeypatch, depth, block):
    monkeypatch.setattr(reader, "_BLOCK", block)
    whole = LogReader(log)
    assert plain(vars(LogReader(log).fold(depth))) == plain(vars(RunState(whole.header, depth).fold(whole.read())))


def test_the_lines_that_loopd_writes_are_recognised(log, monkeypatch):
    monkeypatch.setattr(reader, "_BLOCK", 3_000)
    skimming = LogReader(log)
    kept = list(skimming.read(skim_for=RunState(skimming.header, Depth.BRIEF)))
    passed_over = {type(event) for event in LogReader(log).read() if event not in kept}
    assert passed_over == {ev.WaitBegan, ev.WaitEnded, ev.ProcessStarted, ev.ProcessEnded, ev.Note}


@pytest.mark.parametrize("kind", ["wait_began", "process_started", "note"])
def test_a_torn_line_with_the_next_glued_to_it_is_reported(log, monkeypatch, kind):
    monkeypatch.setattr(reader, "_BLOCK", 3_000)
    lines = log.read_text().splitlines(keepends=True)
    place = next(at for at in range(len(lines) - 20, len(lines)) if kind in lines[at])
    lines[place] = lines[place][:-4]
    log.write_text("".join(lines))
    (skimming := LogReader(log)).fold(Depth.BRIEF)
    assert skimming.damaged == [place + 1]
