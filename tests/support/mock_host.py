"""A host with GPUs, a CARLA that takes one of them, and a Windows beside it. All their state is in one folder.

Run as a program, this is one of those mocks, or loopd itself with the mock driver.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
SERVER_BYTES = 6 * 10**9
BANNER = "4.26.2-0+++UE4+Release-4.26 522 0\nDisabling core dumps.\nsh: 1: xdg-user-dir: not found"


class MockHost:
    """`adapters` gives, for each of CARLA's numbers, the GPU, "crash", "hang", or None for a built-in one."""

    def __init__(self, folder, **facts):
        self.folder = Path(folder)
        if facts:
            (self.folder / "servers").mkdir(parents=True)
            self.change(**{"gpus": 2, "lists_pids": True, "address": "127.0.0.1", "reserved": [], **facts})

    @property
    def facts(self):
        return json.loads((self.folder / "facts.json").read_text())

    def change(self, **facts):
        known = self.facts if (self.folder / "facts.json").exists() else {}
        (self.folder / "new.json").write_text(json.dumps(known | facts))
        (self.folder / "new.json").replace(self.folder / "facts.json")

    def servers(self):
        """Those that run, by pid."""
        found = {}
        for file in self.folder.glob("servers/*.json"):
            with suppress(OSError):
                if Path(f"/proc/{file.stem}/cmdline").read_bytes():  # That of a zombie is empty.
                    found[int(file.stem)] = json.loads(file.read_text())
        return found

    def record(self, name):
        file = self.folder / name
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def command(self, program):
        return [sys.executable, __file__, program, str(self.folder)]

    def program(self, program, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#!/bin/sh\nexec {shlex.join(self.command(program))} "$@"\n')
        path.chmod(0o755)
        return path

    def windows(self):
        system = self.folder / "Windows" / "System32"
        self.program("netsh", system / "netsh.exe")
        self.program("powershell", system / "WindowsPowerShell" / "v1.0" / "powershell.exe")
        return system.parent

    def install_driver(self, monkeypatch):
        from tests.support import nvidia

        host = self

        class LiveCard(nvidia.Card):
            def _held(self):
                return {pid: SERVER_BYTES for pid, one in host.servers().items() if f"GPU-{one['gpu']}" == self.uuid}

            used = property(lambda self: sum(self._held().values()) + 5 * 10**6, lambda *_: None)
            processes = property(lambda self: self._held() if host.facts["lists_pids"] else {}, lambda *_: None)

        nvidia.install(monkeypatch, [LiveCard(f"GPU-{number}") for number in range(self.facts["gpus"])])

    def _note(self, name, entry):
        with (self.folder / name).open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def run_loopd(self, *arguments):
        import pytest

        from loopd.cli import main

        self.install_driver(pytest.MonkeyPatch())
        sys.argv[1:] = arguments
        main()

    def run_carla(self, *arguments):
        given, facts = dict(word.partition("=")[::2] for word in arguments), self.facts
        port, adapter = int(given["-carla-rpc-port"]), int(given.get("-graphicsadapter", 0))
        gpu = facts["adapters"][adapter] if adapter < len(facts["adapters"]) else "crash"
        self._note("launches", {"port": port, "adapter": adapter})
        print(BANNER, flush=True)
        if gpu == "hang":
            signal.pause()
        if gpu == "crash" or any(first <= port <= last for first, last in facts["reserved"]):
            sys.exit(1)
        entry = self.folder / "servers" / str(os.getpid())
        entry.write_text(json.dumps({"gpu": gpu, "port": port, "line": " ".join(["CarlaUE4.exe", *arguments])}))
        entry.replace(entry.with_suffix(".json"))

        from loopd.practice import faults, server

        server.HOST = facts["address"]
        server.serve(port, "0.9.16", None, faults.Faults([], None))

    def run_netsh(self, *_):
        print("\r\nProtokoll tcp Portausschlussbereiche\r\n\r\nStartport    Endport\r\n----------    --------\r")
        print("".join(f"{first:10}  {last:10}     *\r\n" for first, last in self.facts["reserved"]), flush=True)
        sys.stdout.buffer.write("* - Verwaltete Portausschlüsse.\r\n".encode("cp850"))

    def run_powershell(self, *arguments):
        """It knows loopd's three scripts. Another test runs them in a real PowerShell."""
        script = arguments[-1]
        if "Get-NetIPAddress" in script:
            print(
                "\r\n".join(
                    map(
                        str,
                        [
                            self.facts["address"],
                            135,
                            *(one["port"] for one in self.servers().values()),
                            "Typo" not in script,
                        ],
                    )
                )
            )
        elif "Start-Process" in script:
            pid = self.start_beyond_reach(re.search("-ArgumentList '(.*?)'", script)[1].split())
            while Path(f"/proc/{pid}").exists() and Path(f"/proc/{pid}/cmdline").read_bytes():
                time.sleep(0.05)
            sys.exit("CARLA ended on Windows with the code 0xC0000005")
        else:
            for pid, server in self.servers().items():
                if re.search(re.search("-match '(.*?)'", script)[1], server["line"]):
                    self._note("stopped", pid)
                    os.kill(pid, signal.SIGKILL)

    def start_beyond_reach(self, arguments):
        """As on Windows or in a container, the server is nobody's child here, and has none of loopd's variables."""
        environment = {name: os.environ[name] for name in ("HOME", "LOOPD_TEST", "OPENBLAS_NUM_THREADS")}
        line = f"{shlex.join([*self.command('carla'), *arguments])} >/dev/null 2>&1 & echo $!"
        return int(subprocess.check_output(["sh", "-c", line], env=environment, start_new_session=True))


if __name__ == "__main__":
    sys.path[0] = str(ROOT)
    getattr(MockHost(sys.argv[2]), f"run_{sys.argv[1]}")(*sys.argv[3:])
