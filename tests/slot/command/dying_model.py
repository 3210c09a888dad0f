"""Usage: SIGNAL PORT FOLDER. Answers the example executor until loopd has seen a tick, then dies of the signal.

It is slow to exit, as a model on a GPU is: its socket closes well before its process ends.
"""

import os
import socket
import sys
import time
from pathlib import Path


def open_ballast():
    """A file that the kernel takes a while to release."""
    os.posix_fallocate(os.memfd_create("ballast"), 0, 2**28)


signal, port, trace = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3], "trace.jsonl")
open_ballast()
while (connection := socket.socket()).connect_ex(("127.0.0.1", port)):
    time.sleep(0.05)
open_ballast()  # One on each side of the socket, as kernels differ in the order of release.
for _ in connection.makefile():
    if '"tick"' in trace.read_text():
        os.kill(os.getpid(), signal)
    time.sleep(0.02)
    connection.sendall(b'{"throttle": 0.01}\n')
