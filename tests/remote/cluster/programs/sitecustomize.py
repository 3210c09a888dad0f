"""On PYTHONPATH, this gives a node a wall clock that is 90 s ahead, and makes its job as old as $JOB_AGE."""

import os
import time

_time, _clock_gettime = time.time, time.clock_gettime

time.time = lambda: _time() + 90
time.clock_gettime = lambda clock: _clock_gettime(clock) + float(os.environ.get("JOB_AGE", 0))
