"""The control socket: each connection carries one JSON request and one reply. Views read the log instead."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from loopd.contract.secrets import mask_for
from loopd.control import sockets
from loopd.control.requests import (
    REQUEST,
    Accept,
    Correction,
    Reply,
    Request,
    Skip,
    correct,
)
from loopd.errors import InputError
from loopd.journal import lock
from loopd.journal.masking import masked
from loopd.journal.reader import is_live, read_run
from loopd.journal.writer import Appender, encode, lock_log

MAX_REQUEST = 2**22
PATIENCE = 10
PATIENCE_ONCE_TAKEN = 600  # To extend a run, the daemon first checks the new agents.
TAKEN = b" "
"""The daemon sends this byte before it carries out a request, and drops the request if it cannot send it.

A client that times out first shuts down its reading end. So either the client gets this byte, or the request is never
carried out.
"""


@contextlib.asynccontextmanager
async def serve(
    address: Path, obey: Callable[[Request], Awaitable[str]], warn: Callable[[str], None]
) -> AsyncIterator[None]:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                request = REQUEST.validate_json(await asyncio.wait_for(reader.readline(), PATIENCE))
                writer.write(TAKEN)
                if writer.is_closing():
                    return
                reply = Reply(done=True, text=await obey(request))
            except (InputError, ValueError, OSError) as error:
                reply = Reply(done=False, text=str(error))
            writer.write(encode(reply))

    async def replace(listener: socket.socket) -> None:
        servers.append(await asyncio.start_unix_server(answer, sock=listener, limit=MAX_REQUEST))

    servers: list[asyncio.Server] = []
    await replace(sockets.listen(address))
    keeping = asyncio.create_task(sockets.keep_listening(address, replace, warn))
    try:
        yield
    finally:
        keeping.cancel()
        for server in servers:
            server.close()


def send(log: Path, request: Request) -> str:
    """Have the run's daemon do it, and return its answer. A correction is written directly if there is no daemon."""
    if not is_live(log):
        if isinstance(request, Correction):
            return asyncio.run(_correct(log, request))
        raise InputError(f"{log}: no daemon is running this run. `loopd start --run {log.stem}` resumes it.")
    daemon = read_run(log)[0].daemon
    if daemon is None:
        raise InputError(f"{log}: its daemon is still starting. Try again.")
    who = f"{log}: its daemon (pid {daemon.pid} on {daemon.host})"
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
        try:
            _hand_over(connection, daemon.socket, request)
        except OSError as error:
            hint = "Is it paused?" if isinstance(error, TimeoutError) else "Only its owner can connect, from that host."
            raise InputError(f"{who} does not answer: {error!s:.80}. Nothing was changed. {hint}") from error
        try:
            connection.settimeout(PATIENCE_ONCE_TAKEN)
            reply = Reply.model_validate_json(answers.readline())
        except (OSError, ValueError) as error:
            raise InputError(f"{who} received the request, but sent no result. See `loopd status`.") from error
    if not reply.done:
        raise InputError(reply.text)
    return reply.text


def _hand_over(connection: socket.socket, address: str, request: Request) -> None:
    """If this raises OSError, the daemon has not taken the request, and never will."""
    connection.settimeout(PATIENCE)
    connection.connect(address)
    connection.sendall(encode(request))
    try:
        if not connection.recv(1, socket.MSG_PEEK):
            raise ConnectionError("it is ending")
    except TimeoutError:
        connection.shutdown(socket.SHUT_RD)
        if not connection.recv(1, socket.MSG_PEEK):
            raise


async def _correct(log: Path, request: Correction) -> str:
    state, _ = read_run(log)
    size = os.path.getsize(log)
    events, answer = correct(state, request)
    async with Appender(lock_log(log), durable=True) as writer:
        if os.path.getsize(log) != size:
            raise InputError(f"{log}: the log changed while this command ran. Try again.")
        for event in events:
            writer.append(encode(masked(event, mask_for())))
    lock.give_up(log)
    if writer.failure:
        raise InputError(f"{log}: cannot write the log: {writer.failure.strerror}.")
    if isinstance(request, Accept | Skip):
        return answer
    return f"{answer} `loopd start --run {log.stem}` drives the tasks that have no result."
