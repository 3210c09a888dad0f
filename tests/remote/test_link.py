import asyncio
import contextlib
import socket
import time

import pytest

from loopd.journal.events import ProcessEnded, ProcessStarted, WaitBegan, WaitEnded
from loopd.process import waiting
from loopd.remote.events import Unfinished
from loopd.remote.link import AskTime, Broken, Goodbye, Link
from loopd.remote.serve.messages import MESSAGES
from loopd.slot.model.rendezvous import CallerRefused

TOKEN = "t" * 16


@contextlib.asynccontextmanager
async def linked(daemon_silence=60, caller_silence=60):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        dialling = asyncio.create_task(Link.dial(server.getsockname(), TOKEN, MESSAGES, caller_silence))
        with (await asyncio.get_running_loop().sock_accept(server))[0] as connection:
            daemon = await Link.accept(connection, TOKEN, MESSAGES, daemon_silence)
    with contextlib.closing(daemon), contextlib.closing(await dialling) as caller:
        yield daemon, caller


async def test_a_listener_that_echoes_the_handshake_is_refused():
    async def echo(reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(999):
                writer.write(data)

    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        with pytest.raises(CallerRefused, match="same token"):
            await Link.dial(server.sockets[0].getsockname(), TOKEN, MESSAGES, 60)


async def test_a_silent_peer_breaks_the_link_and_closing_it_ends_open_calls():
    async with linked(daemon_silence=0.1) as (daemon, _):
        call = asyncio.create_task(daemon.call(AskTime()))
        with pytest.raises(Broken, match="stopped responding"):
            await daemon.receive()
    with pytest.raises(Broken, match="closed"):
        await call


async def test_heartbeats_keep_an_idle_link_through_a_pause_of_this_process(monkeypatch):
    monkeypatch.setattr(waiting, "_LONGEST_STEP", 0.2)
    async with linked(0.8, 0.8) as (daemon, caller):
        loop = asyncio.get_running_loop()
        loop.call_later(0.05, time.sleep, 1)
        loop.call_later(2.2, caller.send, Goodbye())
        assert await daemon.receive() == Goodbye()


def test_only_what_is_unfinished_is_ended_and_only_once():
    unfinished = Unfinished()
    for wait in ("done", "open"):
        unfinished.track(WaitBegan(wait=wait, what="load", on="model", budget=None, slot=3))
    unfinished.track(WaitEnded(wait="done", how="done"))
    unfinished.track(ProcessStarted.model_construct(role="model", pid=7))
    wait, process = unfinished.end_all("lost")
    assert (wait.wait, wait.how, wait.slot) == ("open", "failed", 3)
    assert isinstance(process, ProcessEnded) and process.pid == 7
    assert unfinished.end_all("lost") == []
