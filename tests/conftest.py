import os
import uuid

import psutil
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _marked(mark):
    others = (process for process in psutil.process_iter(["environ"]) if process.pid != os.getpid())
    return [process for process in others if (process.info["environ"] or {}).get("LOOPD_TEST") == mark]


@pytest.fixture(scope="module", autouse=True)
def no_process_is_left():
    """Mark every process that a test module starts, and fail if one outlives it."""
    os.environ["LOOPD_TEST"] = mark = uuid.uuid4().hex
    yield
    _, left = psutil.wait_procs(_marked(mark), timeout=10)
    commands = [process.cmdline() for process in left]
    for process in left:
        process.kill()
    assert not any(commands)
