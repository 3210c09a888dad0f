import json

import pytest
from rich.cells import cell_len

from loopd.journal import events as ev
from tests.support import loopd
from tests.support.scripted import Script, healthy, missed_rendezvous


def lane(output, name):
    return next(line for line in output.splitlines() if line.startswith(f"  {name} "))


def test_it_draws_the_lanes_and_says_what_went_wrong(tmp_path):
    missed_rendezvous(tmp_path / "run42.log")
    done = loopd("timeline", "run42.log", "--logs", tmp_path, env={"COLUMNS": "70"})
    assert done.returncode == 0
    said = " ".join(done.stdout.split())
    assert "the daemon timed out after 120 s, and the model first tried to connect 31 s later." in said
    # 58 columns span 181 s.
    assert lane(done.stdout, "daemon").index("X") == 12 + 58 * 122 // 181
    assert lane(done.stdout, "model").index("◆") == 12 + 58 * 153 // 181
    assert lane(done.stdout, "child").endswith("██████")
    assert cell_len(lane(done.stdout, "simulator")) == 70


def test_a_live_run_with_nothing_wrong_exits_0(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    script.attempt("1")
    with script.held():
        done = loopd("timeline", script.log)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Nothing went wrong.")


def test_a_stall_is_named(tmp_path):
    with healthy(tmp_path / "run1.log").held():
        done = loopd("timeline", tmp_path / "run1.log")
    assert "(stall: model): the road is free" in done.stdout
    assert "Nothing went wrong" not in done.stdout


def test_one_fault_shows_among_many_attempts(tmp_path):
    script = Script(tmp_path / "run1.log", routes=[str(route) for route in range(600)]).start()
    for route in range(600):
        script.attempt(str(route), outcome="void" if route == 300 else "infra_fault" if route < 5 else "scored")
    done = loopd("timeline", script.stop().log, env={"COLUMNS": "80"})
    assert lane(done.stdout, "attempts")[12:] == "✗" + "✓" * 33 + "∅" + "✓" * 33
    assert "And more of the same: 2 infra_fault." in done.stdout
    assert len(done.stdout.splitlines()) < 30


def test_a_torn_and_cut_off_log(tmp_path):
    log = missed_rendezvous(tmp_path / "run1.log").log
    lines = log.read_text().splitlines()
    lines[3] = lines[3][:20]
    log.write_text("\n".join(lines)[:-30])
    done = loopd("timeline", log, "--json")
    assert "skipped line 4" in done.stderr
    kinds = [finding["kind"] for finding in json.loads(done.stdout)["findings"]]
    assert kinds == ["connect_gave_up", "infra_fault", "daemon_lost"]


def test_one_attempt_in_detail_and_for_perfetto(tmp_path):
    script = Script(tmp_path / "run1.log").start()
    script.attempt("1", outcome="infra_fault")
    number = script.begin("2")
    script.add(ev.Note, 1, topic="output", text="[red]\x1b[2J", source="child", slot=0, attempt=number)
    script.set_up(number)
    script.end(number)
    done = loopd("timeline", script.stop().log, "--attempt", 2, "--perfetto", tmp_path / "trace.json")
    assert done.returncode == 0
    assert r"output: [red]\x1b[2J" in done.stdout
    assert "waits for the model (load), 5 s of 300 s" in done.stdout
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["dur"] for event in events if event["name"] == "load: waits for the model"] == [5_000_000]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--attempt", "9"], "no attempt 9"),
        (["--perfetto", "run1.log"], "would write over a log"),
        (["--perfetto", "nowhere/trace.json"], "cannot write"),
    ],
)
def test_bad_options_exit_2_and_leave_the_log_alone(tmp_path, options, message):
    log = missed_rendezvous(tmp_path / "run1.log").log
    before = log.read_bytes()
    done = loopd("timeline", "run1.log", *options, cwd=tmp_path)
    assert (done.returncode, log.read_bytes()) == (2, before)
    assert message in done.stderr
