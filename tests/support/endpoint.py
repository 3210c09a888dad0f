"""A mock of an OpenAI-style server, on loopback."""

import cmath
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def towards_the_target(question):
    """A model that knows the road: six waypoints at 6 m/s, on the arc to the target point."""
    target = complex(*map(float, re.search(r"towards \((\S+), (\S+)\)", question).groups()))
    curvature = 2 * target.imag / abs(target) ** 2 or 1e-6
    places = [(cmath.exp(3j * step * curvature) - 1) / (1j * curvature) for step in range(1, 7)]
    return ", ".join(f"({place.real:.2f}, {place.imag:.2f})" for place in places)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply({"object": "list", "data": [{"id": "driver", "object": "model", "root": self.server.weights}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.headers, request))
        answer = self.server.answer(request["messages"][0]["content"][-1]["text"])
        if isinstance(answer, int):
            self.reply({"error": {"message": f"not now, {self.headers['Authorization']}"}}, answer)
        elif answer is not None:  # Otherwise the connection just closes, as when a server is killed.
            self.reply({"model": request["model"], "choices": [{"message": {"role": "assistant", "content": answer}}]})

    def reply(self, content, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@contextmanager
def endpoint(answer=towards_the_target):
    """`answer` takes the question. It gives the text, or a status of HTTP, or None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.weights, server.requests = answer, "/weights/epoch1", []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
