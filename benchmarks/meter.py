"""What a whole process costs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

LOOPD = str(Path(sys.executable).with_name("loopd"))
TRIES = 3
SLOW = 10  # seconds

# A child's peak memory starts from its parent's, so a parent that holds nothing starts each process.
_METER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def measure(command: list[str | Path], writes: Path | None = None) -> Cost:
    """The best of a few runs, or one if it is slow. The command must exit 0. `writes` is removed after each."""
    runs: list[list[float]] = []
    while len(runs) < TRIES and not any(wall > SLOW for wall, *_ in runs):
        runs.append(json.loads(subprocess.check_output([sys.executable, "-c", _METER, *command])))
        if writes and writes.exists():
            shutil.rmtree(writes)
    return Cost(*map(min, zip(*runs, strict=True)))
