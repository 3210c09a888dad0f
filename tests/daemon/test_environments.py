"""Interpreters that are commands, and the `env` and `path` of each table."""

import subprocess
import sys

from loopd.config.interpreter import Interpreter
from loopd.process.interpreters import python_command
from tests.support.runs import start

# As `conda run` does, it closes descriptors and swallows the streams. As a container may, it also clears the rest.
SEALED = [
    sys.executable,
    "-c",
    "import subprocess, sys;"
    "sys.exit(subprocess.run(sys.argv[1:], input=b'', capture_output=True, env={}, cwd='/').returncode)",
    sys.executable,
]


def test_a_command_behaves_as_a_plain_interpreter(tmp_path):
    code = "import os, sys; print(input(), os.getcwd(), os.getenv('KEPT'), os.getenv('OTHER'), sys.flags.no_user_site)"
    command = [*python_command(Interpreter((*SEALED, "-s")), ["KEPT"]), "-c", f"{code}; sys.exit(7)"]
    done = subprocess.run(
        command, input="job", capture_output=True, text=True, env={"KEPT": "1", "OTHER": "2"}, cwd=tmp_path
    )
    assert (done.returncode, done.stdout) == (7, f"job {tmp_path} 1 None 1\n")


def test_a_command_that_starts_no_python_ends_with_its_own_words():
    failing = Interpreter(("sh", "-c", "echo no such environment >&2; exit 3"))
    done = subprocess.run([*python_command(failing), "-V"], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (3, "no such environment\n")


def test_routes_are_driven_through_commands_with_their_variables(tmp_path):
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra" / "sitecustomize.py").write_text("import os; print('child has', os.environ['PLACE'])")
    launch = 'echo "$WORD" > launched; exec {python} -m loopd sim --port {port}'
    run = start(
        tmp_path,
        simulator={"kind": "managed", "command": ["sh", "-c", launch], "env": {"WORD": "slot {slot}"}},
        runner={"python": SEALED, "path": ["extra"], "env": {"PLACE": "{town}/{route}"}},
        agents={"a": {"file": "loopd:route_follower", "python": SEALED}},
    )
    assert [(attempt.ended.outcome, attempt.driver.verdict) for attempt in run.attempts] == [("scored", "verified")] * 2
    for attempt in run.attempts:
        assert f"child has Practice/{attempt.task.route}" in (run.folder(attempt) / "child.out").read_text()
    assert (tmp_path / "launched").read_text() == "slot 0\n"
