"""CARLA on Windows, from WSL. loopd dials the gateway there, so each run has a network namespace of its own."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from loopd.config.simulator import SimulatorSettings
from loopd.errors import Refusal
from loopd.slot.simulator import windows
from loopd.slot.simulator.windows import Windows
from tests.support import until
from tests.support.gate import Gate
from tests.support.mock_host import MockHost
from tests.support.runs import Run, write_config

GATEWAY = "172.20.0.1"
COMMAND = ["/mnt/c/carla/CarlaUE4.exe", "-carla-rpc-port={port}", "-graphicsadapter={gpu}"]
IN_WSL = [
    "unshare", "--user", "--map-root-user", "--net", "sh", "-ec",
    f'ip link set lo up; ip address add {GATEWAY} dev lo; ip route add default via {GATEWAY}; exec "$@"', "-",
]  # fmt: skip


def windows_of(folder, program=COMMAND[0]):
    return Windows.of(SimulatorSettings(kind="managed", windows=folder, command=[program, *COMMAND[1:]]))


@contextmanager
def running_in_wsl(folder, host, slots, **tables):
    if subprocess.run([*IN_WSL, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace can be made: that needs iproute2, and user namespaces")
    simulator = {"kind": "managed", "windows": host.windows(), "command": COMMAND, "slots": slots}
    config = write_config(folder, simulator=simulator, **tables)
    command = [*IN_WSL, *host.command("loopd"), "start", config, "--run", "run1", "--logs", folder]
    with (folder / "run1.out").open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as daemon:
        try:
            yield Run(folder / "run1.log", process=daemon)
        finally:
            daemon.terminate()


@pytest.mark.long
def test_a_crashed_server_comes_back_on_other_ports_and_another_adapter(tmp_path):
    facts = {"gpus": 1, "lists_pids": False, "address": GATEWAY, "reserved": [[20000, 20099]]}
    host, gate = MockHost(tmp_path / "host", adapters=[0], **facts), Gate(tmp_path, "2", "5")
    with running_in_wsl(tmp_path, host, 2, routes={"only": ["2", "5"]}, agents=gate.agents) as run:
        gate.reached("2", "5")
        victim, other = host.servers()
        host.change(adapters=["crash", 0], reserved=[[20000, 20299]])
        os.kill(victim, signal.SIGKILL)
        until(lambda: len(run.events("drive_began")) == 3)
        assert other in host.servers() and host.record("stopped") == []
        gate.open()
        assert run.finish() == 0, run.output
    assert sorted(attempt.outcome for attempt in run.attempts) == ["infra_fault", "scored", "scored"]
    launches = [(launch["port"], launch["adapter"]) for launch in host.record("launches")]
    assert sorted(launches[:2]) == [(20100, 0), (20105, 0)] and launches[2:] == [(20300, 0), (20300, 1)]
    assert host.servers() == {}


@pytest.mark.long
def test_the_server_is_ended_when_the_daemon_is_killed(tmp_path):
    host, gate = MockHost(tmp_path / "host", adapters=[0], address=GATEWAY), Gate(tmp_path, "2")
    with running_in_wsl(tmp_path, host, 1, routes={"only": ["2"]}, agents=gate.agents) as run:
        gate.reached("2")
        assert host.servers()
        run.process.kill()
        until(lambda: not host.servers())


@pytest.mark.parametrize(
    ("address", "expected"), [(GATEWAY, GATEWAY), ("192.168.1.7", "127.0.0.1")], ids=["NAT", "mirrored"]
)
def test_the_gateway_is_dialled_only_if_it_is_windows(tmp_path, monkeypatch, address, expected):
    monkeypatch.setattr(windows, "default_gateway", lambda: GATEWAY)
    network = windows_of(MockHost(tmp_path, address=address, reserved=[[1921, 2020]]).windows()).network()
    assert (network.host, network.barred) == (expected, [range(1921, 2021), range(135, 136)])


def test_a_program_that_windows_lacks_is_refused_before_any_launch(tmp_path):
    with pytest.raises(Refusal, match=r"Windows has no c:\\Typo\\CarlaUE4.exe"):
        windows_of(MockHost(tmp_path, address=GATEWAY).windows(), "/mnt/c/Typo/CarlaUE4.exe").network()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"windows": None}, 'Add windows = "/mnt/c/Windows"'),
        ({"command": ["/home/me/CarlaUE4.exe", *COMMAND[1:]]}, "not on a Windows drive"),
        ({"command": [COMMAND[0], "-world-port={port}"]}, "identifies a server by its port"),
        ({"stop": ["taskkill.exe"]}, "Remove stop and env"),
    ],
)
def test_a_config_that_cannot_work_on_windows_is_refused(keys, words):
    with pytest.raises(ValueError, match=words):
        SimulatorSettings(**{"kind": "managed", "windows": "/mnt/c/Windows", "command": COMMAND, **keys})


# Windows' own commands, for a PowerShell on Linux.
STAND_INS = """
function Start-Process($FilePath, $WorkingDirectory, $ArgumentList, [switch]$Wait, [switch]$PassThru) {
    Write-Host $FilePath; Write-Host $WorkingDirectory; Write-Host $ArgumentList; @{ExitCode = -1073741819}
}
function Get-CimInstance {
    @{ProcessId = 1; CommandLine = 'CarlaUE4.exe -carla-rpc-port=2000 -windowed -loopd'}
    @{ProcessId = 2; CommandLine = 'CarlaUE4-Win64-Shipping.exe CarlaUE4 -carla-rpc-port=2000 -loopd'}
    @{ProcessId = 3; CommandLine = 'CarlaUE4.exe -carla-rpc-port=20000 -loopd'}
    @{ProcessId = 4; CommandLine = 'CarlaUE4.exe -carla-rpc-port=2000'}
    @{ProcessId = 5; CommandLine = $null}
    @{ProcessId = $PID; CommandLine = '-carla-rpc-port=2000 -loopd'}
}
function Stop-Process($Id, [switch]$Force, $ErrorAction) { Write-Host $Id }
"""


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_the_scripts_in_a_real_powershell():
    def run(command):
        done = subprocess.run(["pwsh", *command[1:-1], STAND_INS + command[-1]], capture_output=True, text=True)
        return done.returncode, (done.stdout + done.stderr).splitlines()

    folder, host = "d:\\Ann's $pc \u2019", windows_of("/mnt/c/Windows", "/mnt/d/Ann's $$pc \u2019/CarlaUE4.exe")
    assert run(host.stop_command(2000)) == (0, ["1", "2"])
    assert run(host.start_command(["-a=b c", "-d"])) == (
        1,
        [f"{folder}\\CarlaUE4.exe", folder, '"-a=b c" -d -loopd', "CARLA ended on Windows with the code 0xC0000005"],
    )
