"""A mock container engine. As with a real one, a container is the engine's child, out of its client's reach."""

import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

# `run --name NAME PORT` and `rm -f NAME` only leave a file for the engine, and wait for its answer.
CLIENT = """#!/bin/sh
cd "$(dirname "$0")"
echo "$1 $3" >> calls
if [ "$1" = run ]; then
    echo "$4" > "$3.new" && mv "$3.new" "$3.wanted"
    exec sleep 1000
fi
[ -e broken ] && { echo "the engine is busy" >&2; exit 1; }
rm -f "$3.wanted"
while [ -e "$3.running" ]; do sleep 0.05; done
"""


class Engine:
    def __init__(self, folder: Path):
        self.folder, self.client, self.containers = folder, folder / "docker", {}
        folder.mkdir()
        self.client.write_text(CLIENT)
        self.client.chmod(0o755)
        self.simulator = {
            "kind": "managed",
            "command": [self.client, "run", "--name", "carla-{port}", "{port}"],
            "stop": [self.client, "rm", "-f", "carla-{port}"],
        }

    @property
    def calls(self):
        return [line.split()[0] for line in (self.folder / "calls").read_text().splitlines()]

    def follow(self, done):
        while not done.wait(0.02):
            wanted = {path.stem: path for path in self.folder.glob("*.wanted")}
            for name in wanted.keys() - self.containers.keys():
                with suppress(FileNotFoundError):
                    command = [sys.executable, "-m", "loopd", "sim", "--port", wanted[name].read_text().strip()]
                    (self.folder / f"{name}.running").touch()
                    self.containers[name] = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            for name in self.containers.keys() - wanted.keys():
                self.remove(name)

    def remove(self, name):
        self.containers[name].kill()
        self.containers.pop(name).wait()
        (self.folder / f"{name}.running").unlink()


@contextmanager
def engine(folder):
    mock, done = Engine(folder / "engine"), Event()
    thread = Thread(target=mock.follow, args=[done])
    thread.start()
    try:
        yield mock
    finally:
        done.set()
        thread.join()
        for name in list(mock.containers):
            mock.remove(name)
