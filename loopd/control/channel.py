"""The control socket: one JSON request and one reply to a connection. Views need none of it, as they read the log."""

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
    Extend,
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
PATIENCE_TO_EXTEND = 600  # the daemon first checks the new agents


@contextlib.asynccontextmanager
async def serve(
    address: Path, obey: Callable[[Request], Awaitable[str]], warn: Callable[[str], None]
) -> AsyncIterator[None]:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                request = REQUEST.validate_json(await asyncio.wait_for(reader.readline(), PATIENCE))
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
        raise InputError(f"{log}: its daemon is only starting. Try again.")
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
            connection.settimeout(PATIENCE_TO_EXTEND if isinstance(request, Extend) else PATIENCE)
            connection.connect(daemon.socket)
            connection.sendall(encode(request))
            reply = Reply.model_validate_json(answers.readline())
    except (OSError, ValueError) as error:
        raise InputError(
            f"{log}: its daemon (pid {daemon.pid} on {daemon.host}) does not answer: {error!s:.80}. "
            "Only its owner can reach it, on that host."
        ) from error
    if not reply.done:
        raise InputError(reply.text)
    return reply.text


async def _correct(log: Path, request: Correction) -> str:
    state, _ = read_run(log)
    size = os.path.getsize(log)
    events, answer = correct(state, request)
    async with Appender(lock_log(log), durable=True) as writer:
        if os.path.getsize(log) != size:
            raise InputError(f"{log}: the run went on meanwhile. Try again.")
        for event in events:
            writer.append(encode(masked(event, mask_for())))
    lock.give_up(log)
    if writer.failure:
        raise InputError(f"{log}: cannot write the log: {writer.failure.strerror}.")
    if isinstance(request, Accept | Skip):
        return answer
    return f"{answer} `loopd start --run {log.stem}` drives the tasks that have no result."
