"""The model server: it connects to the daemon, serves one attempt on that connection, and connects again."""

from __future__ import annotations

import atexit
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from typing import Any, Iterator

from loopd.contract import wire
from loopd.contract.causes import Cause
from loopd.contract.inputs import PINNED
from loopd.contract.jobs import END_SIGNAL, ServerJob
from loopd.contract.lines import Alive
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.inputs.watch import watch_of_this_process
from loopd.worker.model.exiting import join_threads, tidy_up
from loopd.worker.model.host import AgentHost
from loopd.worker.model.link import Message, ModelLink
from loopd.worker.model.messages import AttemptInfo, ModelAnswer, ModelFailure, Observation, Preparation, RouteInfo
from loopd.worker.model.remote import serve_attempt

RETRY_SECONDS = 0.1


class _Host(AgentHost):
    def __init__(self, job: ServerJob) -> None:
        super().__init__(job.agent)
        self._own_folder = job.own_folder
        self._folders: dict[str, str] = {}

    def prepare(self, preparation: Preparation) -> None:
        _reset_signal_handlers()
        if self._own_folder and preparation.pins and not os.path.isdir(os.path.dirname(preparation.pins)):
            preparation = preparation._replace(pins=os.path.join(self._own_folder, "kept", PINNED))
        super().prepare(preparation._replace(attempt=self._on_this_host(preparation.attempt)))
        self.import_early()

    def start(self, route: RouteInfo, attempt: AttemptInfo) -> list[dict[str, Any]]:
        _reset_signal_handlers()
        return super().start(route, self._on_this_host(attempt))

    def _on_this_host(self, attempt: AttemptInfo) -> AttemptInfo:
        if not self._own_folder or os.path.isdir(attempt.folder):
            return attempt
        if attempt.folder not in self._folders:
            folder = tempfile.mkdtemp(prefix=os.path.basename(attempt.folder) + "-", dir=self._own_folder)
            report.note("folder", f"The model server's host lacks the attempt's folder, so the agent gets {folder}.")
            self._folders[attempt.folder] = folder
        return attempt._replace(folder=self._folders[attempt.folder])

    def step(self, observation: Observation) -> ModelAnswer:
        _reset_signal_handlers()
        try:
            return super().step(observation)
        except KeyboardInterrupt as error:  # the agent raised it; uncaught, it would look like a SIGINT
            raise ModelFailure(Cause.AGENT_ERROR, "the agent raised KeyboardInterrupt") from error


def _reset_signal_handlers() -> None:
    """Remove Python's and the agent's handlers, which would make an outside kill look like the agent's own exit."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)


def main(job: ServerJob) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # so that a kill loses no output
    host, watch = _Host(job), watch_of_this_process(job.agent)
    # Without `keep`, the server exits within its attempt. Report at exit too, so that the files that the agent writes
    # then count as its own output.
    if not job.agent.keep:
        atexit.register(watch.report)
    signal.signal(END_SIGNAL, _leave)
    with suppress(_Leave):
        while True:
            try:
                with report.waiting(Wait.REDIAL, "daemon", job.timeouts.redial):
                    connection = _dial(job)
            except TimeoutError as error:
                sys.exit(f"loopd: {error}")
            with closing(ModelLink(connection)) as link:
                _serve(link, host)
    report.emit(Alive(os.getpid()))
    watch.is_called = True
    if not join_threads():
        tidy_up(job.agent.file)
        report.exit_now()


class _Leave(BaseException):
    """loopd no longer needs this server."""


_at_work, _must_leave = threading.Event(), threading.Event()


def _leave(*_: object) -> None:
    _must_leave.set()
    if not _at_work.is_set():
        signal.signal(END_SIGNAL, signal.SIG_IGN)
        raise _Leave


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Delay a request to exit until the block ends, so that the agent's own code is never interrupted."""
    _at_work.set()
    yield
    _at_work.clear()
    if _must_leave.is_set():
        _leave()


def _dial(job: ServerJob) -> socket.socket:
    window = job.timeouts.redial
    deadline = time.monotonic() + window
    while True:
        try:
            return _connect(job, max(deadline - time.monotonic(), RETRY_SECONDS))
        except OSError as error:
            if time.monotonic() >= deadline:
                text = f"no daemon answered at {job.address} within timeouts.redial = {window:g} s: {error}"
                raise TimeoutError(text) from error
        time.sleep(RETRY_SECONDS)


def _connect(job: ServerJob, seconds: float) -> socket.socket:
    """The address is a Unix socket's path, or a host and a port."""
    address = job.address
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as connection:
        connection.settimeout(seconds)
        connection.connect(address)
        hello = wire.Hello(wire.VERSION, job.agent.name, os.getpid(), time.time(), job.token)
        connection.sendall(wire.encode_hello(hello))
        return connection.dup()


def _await_route(link: ModelLink) -> Message:
    with report.waiting(Wait.ROUTE, "child", None):
        return link.receive()


def _serve(link: ModelLink, host: AgentHost) -> None:
    try:
        start = _await_route(link)
        if start.kind is wire.Kind.PREPARE:
            with _undisturbed():
                host.prepare(Preparation.from_fields(start.fields))
            start = _await_route(link)
    except (OSError, wire.WireError):
        time.sleep(RETRY_SECONDS)  # the failed wait is logged; sleep to avoid reconnecting in a tight loop
        return
    with _undisturbed():
        _drive(link, host, start)


def _drive(link: ModelLink, host: AgentHost, start: Message) -> None:
    try:
        serve_attempt(link, host, start)
    except (OSError, wire.WireError) as error:
        # Each stop of a route process closes its connection, and the attempt's ending already gives the reason.
        level = "warning" if isinstance(error, wire.WireError) else "info"
        report.note("connection", f"The connection ended during an attempt: {error}", level)
        link.close()
        with report.waiting(Wait.DESTROY, "model", None):
            failure = host.finish()
        if failure:
            report.note("destroy", f"The agent's destroy() failed: {failure}", "warning")
