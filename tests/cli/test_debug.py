"""`loopd debug`, on a real terminal."""

import json
import signal
import time

import psutil
import pytest

from loopd.journal.reader import latest_log
from tests.support import LOOPD, client_python, loopd, real_data
from tests.support.evaluators import TALKING, copy_of_small, real_runner, write_routes
from tests.support.runs import Run, start, write_config
from tests.support.simulator import simulator
from tests.support.terminal import Terminal


def config(folder, does, agent=None, **tables):
    agents = {"a": {"file": TALKING, "config": does, **(agent or {})}}
    return write_config(folder, **{"routes": write_routes(folder, {"1": [], "2": []}), "agents": agents} | tables)


def debug(file, *options):
    return Terminal(*LOOPD, "debug", file, *options, cwd=file.parent)


def look_and_go_on(terminal, wait):
    terminal.shows("(Pdb)")
    terminal.type("p picture.shape\n")
    terminal.shows("80, 160, 4")
    time.sleep(wait)  # Nothing is awaited: the timeouts must pass.
    terminal.type("c\n")
    terminal.shows("score      100.00")
    assert terminal.finish() == 0


@pytest.mark.parametrize("place", ["another Python", "in the evaluator"])
def test_a_breakpoint_outlasts_the_timeouts_and_the_drive_never_counts(tmp_path, place):
    agent = {"python": client_python("0.9.15")} if place == "another Python" else {"in_process": True}
    tables = {} if place == "another Python" else {"runner": copy_of_small(tmp_path)}
    with debug(config(tmp_path, "breakpoint", agent, timeouts={"tick": 0.1}, **tables), "--route=2") as terminal:
        look_and_go_on(terminal, 1.5)
    said = terminal.written.decode()
    assert "I see <b>[red]3" in said and "turning" in said and "Wallclock" not in said
    assert (tmp_path / "logs/debug/run1/site/index.html").as_uri() in said
    run = Run(tmp_path / "logs/debug/run1.log")
    assert [(each.task.route, each.outcome) for each in run.attempts] == [("2", "void")]
    assert latest_log(tmp_path / "logs") is None
    words = (run.folder(run.attempts[0]) / "words.jsonl").read_text()
    assert "I see" in words and "Pdb" not in words and "Wallclock" not in words


def test_an_exception_gives_its_traceback_and_a_prompt_and_so_does_its_replay(tmp_path):
    file = config(tmp_path, "raise", recording={"ticks": 10})
    with simulator() as port, debug(file, "--pdb", f"--on=127.0.0.1:{int(port)}") as terminal:
        terminal.shows("(Pdb)")
        terminal.type("p self.tick * 1111\nc\n")
        assert terminal.finish() == 1
    said = terminal.written.decode()
    frames = [line for line in said.splitlines() if line.startswith("  File ")]
    assert len(frames) == 2 and all(str(TALKING) in frame for frame in frames)
    assert "5555" in said and "agent_error: ZeroDivisionError" in said

    file.write_text(file.read_text().replace('"raise"', '"input"'))
    with Terminal(*LOOPD, "replay", tmp_path / "logs/debug/run1.log") as terminal:
        terminal.shows("Say: ")
        terminal.type("hello\n")
        terminal.shows("heard HELLO")
        terminal.shows("tick 5 got no answer; now it does")


def test_ctrl_c_at_a_prompt_leaves_no_process(tmp_path):
    with debug(config(tmp_path, "breakpoint")) as terminal:
        terminal.shows("(Pdb)")
        family = psutil.Process(terminal.process.pid).children(recursive=True)
        terminal.process.send_signal(signal.SIGINT)
        terminal.shows("Stopped after 4 ticks")
        assert terminal.finish() == 1
    assert b"Traceback" not in terminal.written
    assert psutil.wait_procs(family, timeout=5)[1] == []


def test_in_a_run_a_breakpoint_is_passed_over_and_a_question_is_no_score(tmp_path):
    agents = {name: {"file": TALKING, "config": name} for name in ("breakpoint", "input")}
    run = start(tmp_path, agents=agents, routes=write_routes(tmp_path, {"1": []}))
    assert {(each.task.agent, each.outcome, each.ended.cause) for each in run.attempts} == {
        ("breakpoint", "scored", "completed"),
        ("input", "infra_fault", "no_terminal"),
    }
    said = " ".join(run.output.split())
    assert "input: 0 of 1 tasks counted" in said and "driving score 0" not in said
    assert f"a breakpoint at {TALKING}, line" in said and said.count("`loopd debug`") >= 2


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--agent=b", "no agent 'b'"),
        ("--route=9", "--route: there is no route '9'"),
        ("--on=2000", "a host and a port"),
    ],
)
def test_bad_input_is_refused(tmp_path, option, words):
    done = loopd("debug", config(tmp_path, ""), option, cwd=tmp_path)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


@pytest.mark.long
@pytest.mark.parametrize("in_process", [False, True])
@pytest.mark.parametrize("debugger", ["breakpoint", "ipdb"])
def test_under_bench2drive(tmp_path, debugger, in_process):
    """The interpreter needs ipdb. The wait is longer than every timeout."""
    runner = real_runner("BENCH2DRIVE")
    (tmp_path / "agent.py").write_text(STOPPING)
    agent = {"file": tmp_path / "agent.py", "python": runner["python"], "in_process": in_process}
    file = config(
        tmp_path,
        json.dumps({"debugger": debugger}),
        agent | {"path": [TALKING.parent]},
        runner=runner,
        simulator={"maps": real_data() / "maps"},
        routes={"file": real_data() / "routes/bench2drive220.xml", "only": ["24224"]},
        timeouts=dict.fromkeys(("connect", "load", "tick", "simulator", "world_load", "launch", "exit"), 15)
        | {"redial": 31, "attempt": 46},
    )
    with debug(file) as terminal:
        terminal.shows("ipdb>" if debugger == "ipdb" else "(Pdb)")
        terminal.type("p 'shape', picture.shape\r")
        terminal.shows("160, 320, 4")
        time.sleep(48)
        terminal.type("c\r")
        terminal.shows("  score  ")
        assert terminal.finish() == 0
    assert b"Wallclock" not in terminal.written
    print(terminal.written[-700:].decode())


STOPPING = """
from erring import Erring

def get_entry_point():
    return "Stopping"

class Stopping(Erring):
    def run_step(self, input_data, timestamp):
        picture = input_data["camera"][1]
        if 1.02 < timestamp < 1.08 and self.options["debugger"] == "ipdb":
            import ipdb; ipdb.set_trace()
        elif 1.02 < timestamp < 1.08:
            breakpoint()
        return super().run_step(input_data, timestamp)
"""
