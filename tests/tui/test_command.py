import subprocess

import pytest

from tests.support.scripted import healthy
from tests.support.terminal import LOOPD_TUI


@pytest.mark.parametrize(("has_run", "message"), [(False, "`loopd start`"), (True, "needs a terminal")])
def test_with_no_run_or_no_terminal_it_says_what_to_do(tmp_path, has_run, message):
    if has_run:
        healthy(tmp_path / "run1.log")
    command = [LOOPD_TUI, "--logs", tmp_path]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200)
    assert done.returncode == 2
    assert message in done.stderr
