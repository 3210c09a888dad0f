"""The model server: it dials the daemon, serves one attempt on that connection, and dials again."""

from __future__ import annotations

import os
import socket
import sys
import time
from contextlib import closing
from typing import Any

from loopd.worker import report, wire
from loopd.worker.model.host import AgentHost
from loopd.worker.model.link import Link
from loopd.worker.model.remote import serve_attempt

RETRY_SECONDS = 0.1


def main(job: dict[str, Any]) -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # a kill must not cost the last lines
    host = AgentHost(job["agent"])
    while True:
        try:
            with report.waiting("redial", "daemon", job["timeouts"]["redial"]):
                connection = _dial(job)
        except TimeoutError as error:
            sys.exit(f"loopd: {error}")
        with closing(Link(connection)) as link:
            _serve(link, host)


def _dial(job: dict[str, Any]) -> socket.socket:
    window = job["timeouts"]["redial"]
    deadline = time.monotonic() + window
    while True:
        try:
            return _greet(job, max(deadline - time.monotonic(), RETRY_SECONDS))
        except OSError as error:
            if time.monotonic() >= deadline:
                text = f"no daemon answered at {job['address']} within timeouts.redial = {window:g} s: {error}"
                raise TimeoutError(text) from error
        time.sleep(RETRY_SECONDS)


def _greet(job: dict[str, Any], seconds: float) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(seconds)
        connection.connect(job["address"])
        hello = wire.Hello(wire.VERSION, job["agent"]["name"], os.getpid(), time.time(), job.get("token"))
        connection.sendall(wire.encode_hello(hello))
        return connection.dup()


def _serve(link: Link, host: AgentHost) -> None:
    try:
        with report.waiting("route", "child", None):
            start = link.receive()
    except (OSError, wire.WireError):
        time.sleep(RETRY_SECONDS)  # the wait's end is in the log; a daemon that hangs up at once must not make us spin
        return
    try:
        serve_attempt(link, host, start)
    except (OSError, wire.WireError) as error:
        report.note("connection", f"The connection broke during an attempt: {error}", "warning")
        link.close()
        with report.waiting("destroy", "model", None):
            failure = host.finish()
        if failure:
            report.note("destroy", f"The agent's destroy() failed: {failure}", "warning")
