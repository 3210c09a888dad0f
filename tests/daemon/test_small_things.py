"""None of these may give a traceback, or cost a run."""

import os
import pty
import subprocess

import pytest

from loopd.config.load import load_config
from loopd.errors import InputError
from loopd.journal.reader import read_run
from loopd.journal.trace import TRACE, latest_ticks
from loopd.results.live import run_now
from loopd.views.terminal.why import explain_attempt
from tests.support import LOOPD, loopd, until
from tests.support.gate import Gate
from tests.support.runs import Run, write_config
from tests.support.scripted import STALL, healthy


def limited(option, *arguments):
    return ["sh", "-c", f'ulimit {option}; trap "" HUP; exec "$@"', "-", *LOOPD, *arguments]


def test_a_run_outlives_its_terminal_and_a_move_of_its_logs_with_few_descriptors(tmp_path):
    gate = Gate(tmp_path, "0", "1")
    config = write_config(tmp_path, agents=gate.agents)
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        limited("-Sn 16", "start", config), cwd=tmp_path, stdout=theirs, stderr=subprocess.PIPE
    ) as daemon:
        try:
            os.close(theirs)
            os.close(ours)
            until(lambda: list(tmp_path.glob("held-*")))
            (tmp_path / "logs").rename(tmp_path / "moved")
            run = Run(tmp_path / "moved" / "run1.log")
            run.await_event("note", topic="moved")
            gate.open()
            _, errors = daemon.communicate(timeout=200)
        finally:
            daemon.terminate()
    assert (daemon.returncode, errors) == (0, b"")
    assert [attempt.outcome for attempt in run.attempts] == ["scored", "scored"]
    assert all(latest_ticks(run.folder(attempt)) for attempt in run.attempts)
    assert not list((tmp_path / "logs").iterdir())


def test_too_few_descriptors_are_refused(tmp_path):
    done = subprocess.run(limited("-n 24", "start", write_config(tmp_path)), cwd=tmp_path, capture_output=True)
    assert done.returncode == 2 and b"Raise `ulimit -n`" in done.stderr


def test_a_folder_whose_name_is_not_utf8_is_refused(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    done = loopd("start", write_config(folder).name, cwd=folder)
    assert done.returncode == 2 and r"caf\udce9" in done.stderr and "is not UTF-8. Rename" in done.stderr


@pytest.mark.parametrize("line", ["a{}=1", "[a{}]", "x = {{ b = 1, a{} = 1 }}"])
@pytest.mark.parametrize("part", [".a", ' . "a"'])
def test_a_very_deep_key_is_refused(tmp_path, line, part):
    (tmp_path / "c.toml").write_text(line.format(part * 2000))
    with pytest.raises(InputError, match="a key has more than 100 parts"):
        load_config(tmp_path / "c.toml")


def test_a_damaged_line_of_a_trace_costs_only_itself(tmp_path):
    script = healthy(tmp_path / "run1.log")
    script.end(3)
    trace = script.folder(3) / TRACE
    trace.write_bytes(trace.read_bytes().replace(b'"tick":199,', b"\xff\0"))
    assert [tick.tick for tick in latest_ticks(trace.parent, until=script.now)[-2:]] == [198, 200]
    state = read_run(script.log)[0]
    told = "\n".join(explain_attempt(state.attempts[3], state, tmp_path / "run1"))
    assert "scored, counted" in told and "line 200 is damaged" in told


def test_a_stalls_age_is_current(tmp_path):
    script = healthy(tmp_path / "run1.log")
    with script.held():
        state = read_run(script.log)[0]
    now = run_now(state, True, script.now + 600, lambda _: [])
    assert now.slots[0].stall_seconds == STALL.wall_seconds + 600
