"""Starts a worker in any interpreter: `python launch.py MODULE [REPORT_FD]`, with its job pickled on standard input.

It makes the `loopd` package importable, but not the other packages that are installed beside it.
"""

from __future__ import annotations

import faulthandler
import importlib
import importlib.util
import os
import pickle
import signal
import sys
import threading

HERE = os.path.dirname(os.path.realpath(__file__))


def _import_loopd() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != HERE]
    spec = importlib.util.spec_from_file_location("loopd", os.path.join(os.path.dirname(HERE), "__init__.py"))
    assert spec is not None and spec.loader is not None
    sys.modules["loopd"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["loopd"])


def _dump_stacks_on_request() -> None:
    """SIGUSR1 prints every thread's stack, from C, so it works while Python code cannot run."""
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    # This idle thread receives the signal if the main thread has blocked it.
    threading.Thread(target=threading.Event().wait, name="signal-catcher", daemon=True).start()


def main() -> None:
    _import_loopd()
    _dump_stacks_on_request()
    job = pickle.load(sys.stdin.buffer)
    from loopd.contract.lines import Alive
    from loopd.worker import report

    for descriptor in map(int, sys.argv[2:]):
        os.set_inheritable(descriptor, False)
        report.send_to(os.fdopen(descriptor, "wb"))
    report.emit(Alive(os.getpid()))
    importlib.import_module("loopd.worker." + sys.argv[1]).main(job)


if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__":  # The agent has spawned a worker, which must import what the agent would.
    _import_loopd()
    from loopd.worker.inputs.pin import VARIABLE, Pin

    if VARIABLE in os.environ:
        Pin().take_up(*os.path.split(os.environ[VARIABLE]))
