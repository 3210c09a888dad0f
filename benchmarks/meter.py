"""What a whole process costs."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

LOOPD = str(Path(sys.executable).with_name("loopd"))
TRIES = 3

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


def measure(command: list[str | Path]) -> Cost:
    """The best of a few runs. The command must exit 0."""
    runs = [json.loads(subprocess.check_output([sys.executable, "-c", _METER, *command])) for _ in range(TRIES)]
    return Cost(*map(min, zip(*runs, strict=True)))
