"""The user's terminal, which `loopd debug` and `loopd replay` give to the agent. In a run, the agent has none."""

from __future__ import annotations

import bdb
import importlib
import os
import sys
import traceback
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any, Iterator

from loopd.contract.jobs import AgentSpec, Terminal
from loopd.worker import report
from loopd.worker.model import speech
from loopd.worker.model.messages import ContractError, ModelFailure

_is_set_up = False


def set_up(agent: AgentSpec) -> None:
    """Call this before the agent is imported."""
    global _is_set_up
    if _is_set_up:
        return
    _is_set_up = True
    speech.listen(agent.file, _take_over(agent.terminal) if agent.terminal else None)
    if not agent.terminal:
        sys.breakpointhook = lambda *_, **__: _pass_over(None, sys._getframe(1))
        debuggers: Any = bdb.Bdb  # pdb, ipdb and pudb are all of this class.
        debuggers.set_trace = _pass_over
        debuggers.__init_subclass__ = classmethod(lambda kind: setattr(kind, "set_trace", _pass_over))


def _take_over(terminal: Terminal) -> IO[str]:
    """Returns the file that was standard output."""
    file = open(os.dup(1), "a", buffering=1, errors="backslashreplace")  # noqa: SIM115
    for number, descriptor in enumerate(terminal.descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # type: ignore[misc]  # noqa: SIM115
    return file


def _pass_over(_: object, frame: Any = None, **__: Any) -> None:
    frame = frame or sys._getframe(1)
    _warn_of_a_breakpoint(frame.f_code.co_filename, frame.f_lineno)


@lru_cache(maxsize=None)
def _warn_of_a_breakpoint(file: str, line: int) -> None:
    text = f"The agent has a breakpoint at {file}, line {line}. A run has no terminal, so the drive goes on"
    report.note("breakpoint", f"{text}. To stop there, use `loopd debug`", "warning")


@contextmanager
def showing_errors(agent: AgentSpec) -> Iterator[None]:
    """Wraps a call of the agent's code, and shows its errors on the terminal."""
    try:
        yield
    except (bdb.BdbQuit, ContractError, ModelFailure):
        raise
    except Exception as error:
        show_error(agent, error)
        raise


def show_error(agent: AgentSpec, error: BaseException) -> None:
    """If the agent has a terminal, print the traceback from the agent's first frame on.

    With `post_mortem`, also open the debugger at the error.
    """
    if not agent.terminal or isinstance(error, bdb.BdbQuit):
        return
    own = error.__traceback__
    while own and speech.owner_of(own.tb_frame, agent.file) != speech.AGENT:
        own = own.tb_next
    sys.stdout.flush()
    os.write(2, "".join(traceback.format_exception(type(error), error, own)).encode(errors="backslashreplace"))
    if own and agent.terminal.post_mortem:
        debugger = "ipdb" if os.environ.get("PYTHONBREAKPOINT", "").startswith("ipdb.") else "pdb"
        importlib.import_module(debugger).post_mortem(own)
