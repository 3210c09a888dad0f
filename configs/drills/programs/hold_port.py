"""Listens on a port until its input ends."""

import socket
import sys

with socket.create_server(("127.0.0.1", int(sys.argv[1]))):
    print("listening", flush=True)
    sys.stdin.read()
print("leave the holder alive")
