"""The command line that starts one of the user's interpreters."""

import json
import sys
from collections.abc import Iterable

from loopd import bundled
from loopd.config.interpreter import Interpreter
from loopd.process.trees import MARK

RELAY = bundled.PACKAGE / "worker" / "relay.py"


def python_command(python: Interpreter, variables: Iterable[str] = ()) -> list[str]:
    """The start of a command line, before Python's own arguments. It acts like plain Python even with a wrapper.

    `variables` names the variables that loopd sets. They must reach Python even if the wrapper clears the environment.
    """
    if len(python.words) == 1:
        return [python.program]
    kept = sorted({MARK, "PYTHONUNBUFFERED", "HOME", *variables})  # carla crashes on import without HOME
    return [sys.executable, "-I", "-S", str(RELAY), "send", json.dumps([python.words, kept])]
