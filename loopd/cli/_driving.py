"""Running the daemon in this process, with its progress on the screen."""

import asyncio
import os
import shlex
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from select import select
from typing import NoReturn

from loopd.cli._shared import say
from loopd.contract.causes import Cause
from loopd.daemon.daemon import run_daemon
from loopd.daemon.opening.open_run import OpenRun
from loopd.errors import InputError
from loopd.journal.state import RunState
from loopd.results.sources.runs import sets_of_state
from loopd.results.stamps import counted_stamps
from loopd.views.terminal.failures import what_figures_mean, where_points_went
from loopd.views.terminal.progress import follow
from loopd.views.terminal.standings import standing_sentence


def drive(run: OpenRun) -> None:
    """The display follows the log in a process of its own, so that no drawing or blocked terminal slows a route."""
    earlier = len(run.state.attempts)
    from_daemon, to_display = os.pipe()
    sys.stdout.flush()
    if not (display := os.fork()):
        _display(run, to_display, from_daemon)
    os.close(from_daemon)
    try:
        asyncio.run(run_daemon(run, on_start=partial(_tell, to_display)))
    finally:
        os.close(to_display)
        os.waitpid(display, 0)
    with until_the_terminal_closes():
        _sum_up(run)
        if earlier == len(run.state.attempts) > 0 and not run.state.due():
            say(f"Nothing was driven: {run.log.stem} was already finished. To score a changed agent, use a new --run.")


def _tell(display: int) -> None:
    with suppress(BrokenPipeError):
        os.write(display, b"\n")


def _display(run: OpenRun, to_display: int, from_daemon: int) -> NoReturn:
    """Starts at the first byte from the daemon, and ends when the pipe closes, even if the daemon was killed."""
    try:
        since = time.time()
        os.close(to_display)
        os.close(run.descriptor)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        if os.read(from_daemon, 1):
            with until_the_terminal_closes():
                try:
                    follow(
                        run.log,
                        lambda seconds: bool(select([from_daemon], [], [], seconds)[0]),
                        sys.stdout.isatty(),
                        since,
                    )
                except InputError as error:  # as when the log was moved
                    say(f"{error} The run continues without this display.")
                sys.stdout.flush()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _sum_up(run: OpenRun) -> None:
    state, sets = run.state, sets_of_state(run.state, run.log)
    say()
    if state.conditions:
        from loopd.views.tables import as_text
        from loopd.views.tables.conditions import summary_of

        say(as_text(table := summary_of(sets)) + "\n")
        sets = [results for results in sets if results.name not in table.names]
    for results in sets:
        say(f"{results.name}: {standing_sentence(results.standing)}")
        if lost := where_points_went(results):
            say(f"  Points lost: {lost}")
    say(what_figures_mean(state))
    if state.agents_stopped:
        say(f"To drive the stopped agents to the end, run `loopd start --run {run.log.stem} --finish`.")
    for sentence in _fixes(state):
        say(sentence)
    for stamp in counted_stamps(state):
        say(f"Stamped: {stamp}")
    if state.stopped and state.stopped.reason != "finished":
        say(f"The run {state.stopped.reason}: {state.stopped.detail}")
    for source in run.runner.plan.options.failed_in:
        say(f"To see what was fixed, run `{shlex.join(['loopd', 'compare', source, str(run.log)])}`.")
    first = "why" if state.due() else "report"
    say(f"Next: `loopd {first} {run.log}`, `loopd show {run.log}`, or `loopd timeline {run.log}`.")


def _fixes(state: RunState) -> Iterator[str]:
    """What to do about each cause that made loopd set a task aside."""
    last = (state.tasks[task][-1].ended for task in state.set_aside.keys() - state.skipped() if state.tasks[task])
    for cause in sorted({Cause(ended.cause) for ended in last if ended}):
        yield f"Set aside after {cause}. {cause.sentence}"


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
