"""CARLA on Windows, from loopd in WSL 2: where it is reached, which ports it can have, and how it starts and ends."""

import platform
import re
import socket
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Self

from loopd.config.simulator import SimulatorSettings, read_ranges
from loopd.contract.causes import Cause
from loopd.errors import Fault, Problem, Refusal

ASK_SECONDS = 60
MARK = "-loopd"
"""An argument that Unreal ignores. It marks loopd's own servers: loopd never ends a server that lacks it."""
FIREWALL = "Windows' firewall must let CARLA accept connections from WSL"


@dataclass(frozen=True)
class Network:
    host: str
    """Windows' address, as WSL reaches it."""
    barred: list[range]
    """Ports that Windows has reserved, or on which a Windows program listens."""


@dataclass(frozen=True)
class Windows:
    folder: Path
    program: PureWindowsPath

    @classmethod
    def of(cls, settings: SimulatorSettings) -> Self | None:
        if not settings.windows:
            return None
        return cls(settings.windows, PureWindowsPath(re.sub(r"^/mnt/(\w)/", r"\1:/", settings.command[0])))

    @property
    def powershell(self) -> Path:
        return self.folder / "System32" / "WindowsPowerShell" / "v1.0" / "powershell.exe"

    def network(self) -> Network:
        """Ask Windows for its address and its unavailable ports. This call blocks.

        Both change at each boot, and the reserved port ranges can also change between boots.
        """
        netsh = [str(self.folder / "System32" / "netsh.exe"), "int", "ipv4", "show", "excludedportrange", "tcp"]
        script = "(Get-NetIPAddress -AddressFamily IPv4).IPAddress; (Get-NetTCPConnection -State Listen).LocalPort"
        words = _ask(self._running(f"{script}; Test-Path -LiteralPath {_quoted(self.program)}")).split()
        if words[-1:] == ["False"]:
            raise Refusal([Problem(f"simulator.command: Windows has no {self.program}. Correct the path.")])
        reserved = read_ranges(_ask(netsh))
        # With mirrored networking the gateway is the network's router, and Windows is on loopback.
        host = gateway if (gateway := default_gateway()) in words else "127.0.0.1"
        return Network(host, reserved + read_ranges([word for word in words if word.isdecimal()]))

    def start_command(self, words: list[str]) -> list[str]:
        """Return a command that runs until the server ends.

        CarlaUE4.exe only starts the server; -Wait waits for both.
        """
        program, arguments = self.program, subprocess.list2cmdline([*words, MARK])
        return self._running(
            f"$ErrorActionPreference = 'Stop'; $carla = Start-Process -FilePath {_quoted(program)} "
            f"-WorkingDirectory {_quoted(program.parent)} -ArgumentList {_quoted(arguments)} -Wait -PassThru; "
            "'CARLA ended on Windows with the code 0x{0:X8}' -f $carla.ExitCode; exit 1"
        )

    def stop_command(self, port: int) -> list[str]:
        """All servers have the same process name, so the command finds the right one by the port in its arguments."""
        pattern = rf"-carla-rpc-port={port}\b.* {MARK}\b"
        return self._running(
            "Get-CimInstance Win32_Process | "
            f"Where-Object {{ $_.ProcessId -ne $PID -and $_.CommandLine -match {_quoted(pattern)} }} | "
            "ForEach-Object { Stop-Process -Id $_.ProcessId -Force -ErrorAction SilentlyContinue }; exit 0"
        )

    def _running(self, script: str) -> list[str]:
        return [str(self.powershell), "-NoProfile", "-NonInteractive", "-Command", script]


def has_the_address(host: str) -> bool:
    return "microsoft" in platform.release().lower() and host == default_gateway()


def default_gateway() -> str | None:
    routes = (line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:])
    gateways = (gateway for _, destination, gateway, *_ in routes if destination == "00000000")
    return next((socket.inet_ntoa(struct.pack("=I", int(gateway, 16))) for gateway in gateways), None)


def _quoted(text: object) -> str:
    """Quote a text for PowerShell, which also treats curly quotes as quotes."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", str(text)) + "'"


def _ask(command: list[str]) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=ASK_SECONDS, check=True
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        why = error.strerror if isinstance(error, OSError) else f"no answer in {ASK_SECONDS} s"
        raise Fault(Cause.LAUNCH_FAILED, f"cannot run {command[0]}: {why}. WSL's interop must be on") from None
    except subprocess.CalledProcessError as error:
        said = " ".join((error.stderr or error.stdout).split())[:300]
        raise Fault(Cause.LAUNCH_FAILED, f"{command[0]} exited with status {error.returncode}: {said}") from None
    return done.stdout
