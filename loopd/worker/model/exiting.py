"""Ends the process that holds an agent as Python would, so that its files are complete and its exit hooks have run."""

from __future__ import annotations

import atexit
import ctypes
import gc
import io
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from loopd.contract.jobs import AgentSpec
from loopd.worker import report
from loopd.worker.inputs.watch import watch_of_this_process

THREAD_SECONDS = 2


def join_threads() -> bool:
    """Wait briefly for the agent's threads, and return whether they ended.

    Python itself would wait forever, and never run the exit hooks.
    """

    def join() -> None:
        # These stop the thread pools and process pools.
        for stop in reversed(getattr(threading, "_threading_atexits", [])):
            stop()
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.main_thread():
                thread.join()

    joining = threading.Thread(target=join, daemon=True)
    joining.start()
    joining.join(THREAD_SECONDS)
    return not joining.is_alive()


def tidy_up(agent_file: str) -> None:
    """Run the exit hooks and flush open files, without running every destructor.

    The destructors of the carla client can hang or abort.
    """
    atexit._run_exitfuncs()
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == agent_file:
            vars(module).clear()
    gc.collect()
    files = [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]
    for file in sorted(files, key=lambda file: type(file).__module__ == "_io"):  # A compressor writes when it closes.
        with suppress(Exception):
            file.flush() if type(file).__module__ == "_io" else file.close()
    ctypes.CDLL(None).fflush(None)


def end_in_process(agent: AgentSpec) -> NoReturn:
    """Ends a route process, which may hold the agent."""
    if agent.in_process:
        watch = watch_of_this_process(agent)
        with watch.calling():
            join_threads()
            tidy_up(agent.file)
        watch.report()
    report.exit_now()
