"""What tests of several packages share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LOOPD = [str(Path(sys.executable).with_name("loopd"))]


def loopd(*arguments, cwd=None, env=None, timeout=200):
    """Run the installed command to its end."""
    command = [*LOOPD, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True, timeout=timeout
    )


def until(condition, timeout=90):
    """Wait for another process to make `condition()` true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited event did not happen"
        time.sleep(0.02)
    return value


def client_python(version, python=None):
    """An interpreter that holds this carla client; scripts/test makes them."""
    if version == "0.9.16":
        return sys.executable
    python = python or {"0.9.15": "3.8", "0.10.0": "3.11"}[version]
    path = ROOT / f".venvs/py{python}-carla{version}/bin/python"
    if not path.exists():
        pytest.skip(f"no Python {python} with carla {version} in .venvs/; scripts/test makes one")
    return str(path)


def real_data():
    if "LOOPD_REAL_DATA" not in os.environ:
        pytest.skip("LOOPD_REAL_DATA does not name a folder of real maps, routes and results")
    return Path(os.environ["LOOPD_REAL_DATA"])
