"""Running the daemon in this process, with its progress on the screen."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopd.cli._shared import say
from loopd.daemon.daemon import run_daemon
from loopd.daemon.opening.open_run import OpenRun
from loopd.errors import InputError
from loopd.results.live import agents_now
from loopd.results.stamps import counted_stamps
from loopd.results.standing import caveats
from loopd.views.terminal.failures import what_figures_mean, where_points_went
from loopd.views.terminal.progress import follow
from loopd.views.terminal.standings import standing_sentence


def drive(run: OpenRun) -> None:
    # The display follows the log in a thread of its own, so that a blocked terminal holds up no route.
    done = threading.Event()
    display = threading.Thread(target=_display, args=(run.log, done, time.time()))
    try:
        asyncio.run(run_daemon(run, on_start=display.start))
    finally:
        done.set()
        if display.is_alive():
            display.join()
    with until_the_terminal_closes():
        _sum_up(run)


def _display(log: Path, done: threading.Event, since: float) -> None:
    with until_the_terminal_closes():
        try:
            follow(log, done, sys.stdout.isatty(), since)
        except InputError as error:  # as when the log was moved
            say(f"{error} The run goes on, without this display.")


def _sum_up(run: OpenRun) -> None:
    state = run.state
    say()
    for name, agent in agents_now(state).items():
        say(f"{name}: {standing_sentence(agent, str(caveats(state, name)))}")
        if name not in state.agents_stopped and (lost := where_points_went(state, name)):
            say(f"  Points lost: {lost}")
    say(what_figures_mean(state))
    if state.agents_stopped:
        say(f"To drive the stopped agents to the end, run `loopd start --run {run.log.stem} --finish`.")
    for stamp in counted_stamps(state):
        say(f"Stamped: {stamp}")
    if state.stopped and state.stopped.reason != "finished":
        say(f"The run {state.stopped.reason}: {state.stopped.detail}")
    first = "why" if state.due() else "report"
    say(f"Next: `loopd {first} {run.log}`, `loopd show {run.log}`, or `loopd timeline {run.log}`.")


@contextmanager
def until_the_terminal_closes() -> Iterator[None]:
    """If a write fails, leave the block and discard all later output. The log has all that would have been shown."""
    try:
        yield
    except OSError:
        try:
            os.write(sys.stdout.fileno(), b"\n")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            raise
