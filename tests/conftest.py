import gc
import os
import uuid

import psutil
import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.slurm"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Otherwise each of the many processes that import numpy starts a thread for each core, and they spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The commands fit their tables to this width, which a test runner or a terminal may have set.
os.environ.pop("COLUMNS", None)


def pytest_collection_finish():
    """The console's tests make many objects, and each collection would search all that the suite has imported."""
    gc.freeze()
    gc.set_threshold(50_000)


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
