"""The model server: it dials the daemon, serves one attempt on that connection, and dials again."""

from __future__ import annotations

import os
import signal
import socket
import sys
import tempfile
import time
from contextlib import closing
from typing import Any

from loopd.contract import wire
from loopd.contract.causes import Cause
from loopd.contract.jobs import ServerJob
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.model.host import AgentHost
from loopd.worker.model.link import Link
from loopd.worker.model.messages import Answer, Attempt, Briefing, ModelFailure, Observation
from loopd.worker.model.remote import serve_attempt

RETRY_SECONDS = 0.1


class _Host(AgentHost):
    def __init__(self, job: ServerJob) -> None:
        super().__init__(job.agent)
        self._own_folder = job.own_folder

    def start(self, briefing: Briefing, attempt: Attempt) -> list[dict[str, Any]]:
        if self._own_folder and not os.path.isdir(attempt.folder):
            folder = tempfile.mkdtemp(prefix=os.path.basename(attempt.folder) + "-", dir=self._own_folder)
            report.note("folder", f"The model server's host lacks the attempt's folder, so the agent gets {folder}.")
            attempt = attempt._replace(folder=folder)
        _die_of_signals()
        return super().start(briefing, attempt)

    def step(self, observation: Observation) -> Answer:
        _die_of_signals()
        try:
            return super().step(observation)
        except KeyboardInterrupt as error:  # no signal raises it here, and Python would end as if one had
            raise ModelFailure(Cause.AGENT_ERROR, "the agent raised KeyboardInterrupt") from error


def _die_of_signals() -> None:
    """A handler, Python's or the agent's, would make a kill from outside look like the agent's own exit."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)


def main(job: ServerJob) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # a kill must not cost the last lines
    host = _Host(job)
    while True:
        try:
            with report.waiting(Wait.REDIAL, "daemon", job.timeouts.redial):
                connection = _dial(job)
        except TimeoutError as error:
            sys.exit(f"loopd: {error}")
        with closing(Link(connection)) as link:
            _serve(link, host)


def _dial(job: ServerJob) -> socket.socket:
    window = job.timeouts.redial
    deadline = time.monotonic() + window
    while True:
        try:
            return _greet(job, max(deadline - time.monotonic(), RETRY_SECONDS))
        except OSError as error:
            if time.monotonic() >= deadline:
                text = f"no daemon answered at {job.address} within timeouts.redial = {window:g} s: {error}"
                raise TimeoutError(text) from error
        time.sleep(RETRY_SECONDS)


def _greet(job: ServerJob, seconds: float) -> socket.socket:
    """The address is a Unix socket's path, or a host and a port."""
    address = job.address
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as connection:
        connection.settimeout(seconds)
        connection.connect(address)
        hello = wire.Hello(wire.VERSION, job.agent.name, os.getpid(), time.time(), job.token)
        connection.sendall(wire.encode_hello(hello))
        return connection.dup()


def _serve(link: Link, host: AgentHost) -> None:
    try:
        with report.waiting(Wait.ROUTE, "child", None):
            start = link.receive()
    except (OSError, wire.WireError):
        time.sleep(RETRY_SECONDS)  # the wait's end is in the log; a daemon that hangs up at once must not make us spin
        return
    try:
        serve_attempt(link, host, start)
    except (OSError, wire.WireError) as error:
        report.note("connection", f"The connection broke during an attempt: {error}", "warning")
        link.close()
        with report.waiting(Wait.DESTROY, "model", None):
            failure = host.finish()
        if failure:
            report.note("destroy", f"The agent's destroy() failed: {failure}", "warning")
