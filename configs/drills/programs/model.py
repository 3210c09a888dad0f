"""The model of executor.py. Usage: PORT [SECONDS_PER_CONTROL]. It serves one executor after another."""

import json
import socket
import sys
import time

PORT = int(sys.argv[1])
THINKING = float(sys.argv[2]) if len(sys.argv) > 2 else 0
REDIAL = 600  # seconds
CRUISE = 8  # m/s


def dial():
    print("dialling the executor", flush=True)
    deadline = time.monotonic() + REDIAL
    while time.monotonic() < deadline:
        try:
            return socket.create_connection(("127.0.0.1", PORT))
        except ConnectionRefusedError:
            time.sleep(0.05)
    sys.exit("no executor answered")


while True:
    with dial() as connection, connection.makefile() as questions:
        print("executor reached", flush=True)
        for question in map(json.loads, questions):
            time.sleep(THINKING)
            throttle = min(max((CRUISE - question["speed"]) / 2, 0), 0.75)
            control = {"throttle": throttle, "steer": min(max(question["bearing"] / 45, -1), 1)}
            connection.sendall(f"{json.dumps(control)}\n".encode())
