"""The first time, its constructor blocks in C on a socket of its own, and no signal brings it back to Python."""

import ctypes
import os
import signal
import socket
from pathlib import Path

from loopd.agents.route_follower import RouteFollower

HUNG = Path(os.environ["LOOPD_DRILL"], "hung")


def get_entry_point() -> str:
    return "Deaf"


class Deaf(RouteFollower):
    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        if not HUNG.exists():
            HUNG.touch()
            _dial_and_listen()


def _dial_and_listen() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.create_connection(silent.getsockname()) as link:
        ctypes.CDLL(None).recv(link.fileno(), ctypes.create_string_buffer(1), 1, 0)
