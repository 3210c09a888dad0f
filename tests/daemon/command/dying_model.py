"""Usage: SIGNAL PORT. Answers the example executor for a while, and then dies of that signal."""

import os
import socket
import sys
import time

signal, port = map(int, sys.argv[1:])
while (connection := socket.socket()).connect_ex(("127.0.0.1", port)):
    time.sleep(0.05)
for _, _question in zip(range(30), connection.makefile(), strict=False):
    time.sleep(0.01)
    connection.sendall(b'{"throttle": 0.5}\n')
os.kill(os.getpid(), signal)
