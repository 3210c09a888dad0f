"""Delays the replies to a tick and to a world load, to avoid two races in the client that a fast server exposes.

A Traffic Manager's thread ends each step by calling `apply_batch` and `get_episode_settings`, and then sleeps until the
next `tick()` wakes it. The client sends that wake-up without holding the lock. If it arrives while the thread is
falling asleep, it is lost, and both threads wait for ever. So a tick is answered only after `get_episode_settings`,
once the thread is asleep and expects no reply.

When a load is answered, the 0.9.16 client frees its stream of frames, and crashes if a thread is still reading one.
"""

import asyncio
import contextlib
import itertools
import time
from functools import cached_property
from pathlib import Path

import psutil

SETTINGS_TIMEOUT = 2.0
TICK_GAP, LOAD_GAP = 0.001, 0.002  # seconds; enough to receive what the client sent before it slept
MAX_CALLS = 32  # more than one step makes; needed because an asynchronous Traffic Manager never stops calling
SLEEP_TIMEOUT = 0.05  # seconds; needed because a thread of an in-process agent may never sleep
RPC_THREAD = b" (client) "  # in a thread's stat file
# sleeping or ended; a thread that is stopped, or waits for a page of memory, still has work to do
AT_REST = b") S ", b") Z "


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
        elif method == "get_vehicle_light_states":  # only a Traffic Manager's step makes this call
            self._is_stepping = True
        elif method == "apply_batch" and self._is_stepping:
            self._is_stepping = False
            self._has_asked.clear()
        elif method in ("get_episode_settings", "destroy_traffic_manager"):
            self._is_stepping = False  # a new manager's first step is asynchronous, and may send no batch
            self._has_asked.set()

    async def wait_for_manager(self) -> None:
        if not self._has_asked.is_set():
            giving_up = asyncio.get_running_loop().call_later(SETTINGS_TIMEOUT, self._has_asked.set)
            await self._has_asked.wait()
            giving_up.cancel()
        limit = self._calls + MAX_CALLS
        while self._has_manager and self._calls < limit:
            calls = self._calls
            await self._wait_for_threads(TICK_GAP)
            if self._calls == calls:  # a new call means that a thread was only waiting for a reply
                break

    async def wait_for_streams(self) -> None:
        """Wait until the client has read what it was sent, and the calls that it made meanwhile have arrived."""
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
            print("Cannot find the client's process. On a busy host, the client may hang or crash", flush=True)
        return pid


async def _each_thread_has_slept(pid: int) -> None:
    """Wait until the client's RPC thread, and each thread started after it, has been seen asleep.

    The threads that can race have no recognisable name, but they all start after the RPC thread. The RPC thread is
    checked first, because it hands them their replies, and again last, because it sends their calls. Older threads are
    skipped, because numpy's threads keep spinning long after their work is done.
    """
    deadline = time.monotonic() + SLEEP_TIMEOUT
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
    except (FileNotFoundError, ProcessLookupError):  # the thread has ended
        return b""
