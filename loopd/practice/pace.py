"""Holds back two replies that would otherwise meet races in the client, which a slower server seldom shows.

A Traffic Manager's thread ends each step with `apply_batch`, asks `get_episode_settings`, and sleeps until the next
`tick()` wakes it. That wake-up is sent without the lock, so if it comes as the thread falls asleep it is lost, and both
wait for ever. So a tick is answered only after that question, and once the thread is asleep and expects no reply.

When a load is answered, the 0.9.16 client frees its stream of frames, and crashes if a thread is still reading one.
"""

import asyncio
import contextlib
import itertools
import time
from functools import cached_property
from pathlib import Path

import psutil

QUESTION_PATIENCE = 2.0
TICK_GAP, LOAD_GAP = 0.001, 0.002  # enough to take what the client sent before it slept
CALL_PATIENCE = 32  # more than a step makes; an asynchronous manager never stops calling
SLEEP_PATIENCE = 0.05  # a thread of an in-process agent may never sleep
RPC_THREAD = b" (client) "  # in a thread's stat file
AT_REST = b") S ", b") Z "  # one that is stopped, or waits for a page of memory, is still in the middle of its work


class Pace:
    def __init__(self, client: tuple[str, int], server: tuple[str, int]) -> None:
        self._ends = client, server  # other connections, open or closed, can share the client's port
        self._has_manager = self._is_stepping = False
        self._has_asked = asyncio.Event()
        self._has_asked.set()
        self._calls = 0

    def saw(self, method: str) -> None:
        self._calls += 1
        if method == "add_traffic_manager_running":
            self._has_manager = True
        elif method == "get_vehicle_light_states":  # which only a manager's step calls
            self._is_stepping = True
        elif method == "apply_batch" and self._is_stepping:
            self._is_stepping = False
            self._has_asked.clear()
        elif method in ("get_episode_settings", "destroy_traffic_manager"):
            self._is_stepping = False  # a new manager's first step is asynchronous, and may send no batch
            self._has_asked.set()

    async def wait_for_manager(self) -> None:
        if not self._has_asked.is_set():
            giving_up = asyncio.get_running_loop().call_later(QUESTION_PATIENCE, self._has_asked.set)
            await self._has_asked.wait()
            giving_up.cancel()
        limit = self._calls + CALL_PATIENCE
        while self._has_manager and self._calls < limit:
            calls = self._calls
            await self._wait_for_threads(TICK_GAP)
            if self._calls == calls:  # or else a thread slept only for a reply, as in a new manager's first step
                break

    async def wait_for_streams(self) -> None:
        """Until the client has read what it was sent, and what it sent meanwhile has been taken."""
        await self._wait_for_threads(LOAD_GAP)

    async def _wait_for_threads(self, gap: float) -> None:
        if self._client_pid:
            await _each_thread_has_slept(self._client_pid)
        await asyncio.sleep(gap)

    @cached_property
    def _client_pid(self) -> int | None:
        links = psutil.net_connections("tcp4")
        pid = next((link.pid for link in links if (link.laddr, link.raddr) == self._ends), None)
        if not pid:
            print("Cannot see the client's process, so on a busy host it may hang or crash", flush=True)
        return pid


async def _each_thread_has_slept(pid: int) -> None:
    """Nothing marks the threads that matter, but they are younger than the RPC thread, which hands them replies.

    So that one is seen asleep first, and last, as it also sends their calls. Older threads are left out, as numpy's
    spin long after their work.
    """
    deadline = time.monotonic() + SLEEP_PATIENCE
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # the client has gone
        oldest_first = Path(f"/proc/{pid}/task").iterdir()
        threads = list(itertools.dropwhile(lambda thread: RPC_THREAD not in _status(thread), oldest_first))
        for thread in threads + threads[:1]:
            while _is_at_work(thread) and time.monotonic() < deadline:
                await asyncio.sleep(0.001)


def _is_at_work(thread: Path) -> bool:
    status = _status(thread)
    return bool(status) and not any(state in status for state in AT_REST)


def _status(thread: Path) -> bytes:
    try:
        return (thread / "stat").read_bytes()
    except (FileNotFoundError, ProcessLookupError):  # it has ended
        return b""
