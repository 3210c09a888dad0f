"""The command line that starts one of the user's interpreters."""

import json
import sys
from collections.abc import Iterable

from loopd import bundled
from loopd.config.interpreter import Interpreter
from loopd.process.trees import MARK

RELAY = bundled.PACKAGE / "worker" / "relay.py"


def python_command(python: Interpreter, variables: Iterable[str] = ()) -> list[str]:
    """To be followed by Python's own arguments. It behaves as a plain interpreter does, even if `python` is a command.

    `variables` are the names of those that loopd sets, which must arrive even if the command clears the environment.
    """
    if len(python.words) == 1:
        return [python.program]
    kept = sorted({MARK, "PYTHONUNBUFFERED", "HOME", *variables})  # carla crashes on import without HOME
    return [sys.executable, "-I", "-S", str(RELAY), "send", json.dumps([python.words, kept])]
