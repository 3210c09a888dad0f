"""Usage: SIGNAL PORT FOLDER. Answers the example executor until loopd has seen a tick, then dies of the signal."""

import os
import socket
import sys
import time
from pathlib import Path

signal, port, trace = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3], "trace.jsonl")
while (connection := socket.socket()).connect_ex(("127.0.0.1", port)):
    time.sleep(0.05)
for _ in connection.makefile():
    if '"tick"' in trace.read_text():
        os.kill(os.getpid(), signal)
    time.sleep(0.02)
    connection.sendall(b'{"throttle": 0.01}\n')
