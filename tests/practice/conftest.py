import contextlib
import functools
import inspect
import json
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.support import client_python
from tests.support.simulator import simulator


@pytest.fixture(scope="session")
def in_client():
    """Run a function in a process of its own with a real client; see client.py."""

    def run(port, function, *arguments, version="0.9.16", timeout=200):
        script = Path(__file__).with_name("client.py")
        command = [client_python(version), script, str(port), function.__name__, json.dumps(arguments)]
        source = textwrap.dedent(inspect.getsource(function))
        done = subprocess.run(command, input=source, capture_output=True, text=True, timeout=timeout)
        assert done.returncode == 0, done.stderr + port.output()
        return json.loads(done.stdout.splitlines()[-1])

    return run


@pytest.fixture(scope="module")
def practise(in_client):
    """The same, against a simulator of that version which the module's tests share."""
    with contextlib.ExitStack() as stack:
        port_of = functools.cache(lambda version: stack.enter_context(simulator(version)))
        yield lambda *call, version="0.9.16": in_client(port_of(version), *call, version=version)


@pytest.fixture(params=["0.9.15", "0.9.16", "0.10.0"])
def version(request):
    return request.param
