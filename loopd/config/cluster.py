"""The [cluster] table."""

import datetime
import math
import re
import socket
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from loopd.config.table import ConfigTable
from loopd.config.timeouts import Seconds

_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)")
_OWN_KEYS = {"partition": "partition", "gpus-per-node": "gpus", "time": "time_limit"}
_SET_BY_LOOPD = ("array", "error", "job-name", "nodes", "ntasks", "ntasks-per-node", "output", "signal", "wait")


def _minutes(limit: Any) -> Any:
    if not isinstance(limit, str | datetime.time) or str(limit).strip().isdecimal():
        return limit
    if not (match := _CLOCK.fullmatch(str(limit).strip())):
        raise ValueError(f'{limit!r:.80} can be read in more than one way. Write minutes, "4:00:00" or "1-00:00:00"')
    days, hours, minutes, seconds = map(int, match.groups("0"))
    return (days * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)


class Cluster(ConfigTable):
    jobs: Annotated[int, Field(ge=1)] = 1
    """How many jobs are kept in Slurm's queue. Each holds `simulator.slots` slots."""
    partition: str | None = None
    """Default: the cluster's."""
    gpus: Annotated[int, Field(ge=0)] = 1
    """GPUs for each job."""
    time_limit: Annotated[int, BeforeValidator(_minutes), Field(ge=1)] = 240
    """Each job's time limit: minutes, or `"4:00:00"`, or `"1-00:00:00"`."""
    sbatch: dict[str, str | int | bool] = {}
    """More of `sbatch`'s long options, such as `{ account = "lab", cpus-per-task = 8, mem = "40G" }`."""
    setup: list[str] = []
    """Shell lines that each job runs first, such as `module load cuda`."""
    daemon_host: str | None = None
    """The name or address at which the nodes reach the daemon, and the only one it listens on. Default: its host's
    name."""
    poll: Seconds = 30
    """Seconds between two calls of `squeue`, and between two tries of `sbatch`."""
    silence: Seconds = 120
    """A job and the daemon each treat the other as lost after this many seconds without a message."""
    exclude_after: Annotated[int, Field(ge=1)] = 3
    """A node gets no more jobs after this many failures in a row. Failures of the same route count as one."""

    @field_validator("sbatch")
    @classmethod
    def _check_sbatch_options(cls, stated: dict[str, str | int | bool]) -> dict[str, str | int | bool]:
        options = {name.lstrip("-").replace("_", "-"): value for name, value in stated.items() if value is not False}
        for name, value in options.items():
            if not re.fullmatch(r"[a-z][a-z-]+", name) or "\n" in str(value):
                raise ValueError(f'{name!r:.80} is not a long option with one line of value. Write mem = "40G"')
            if name in _OWN_KEYS:
                raise ValueError(f"{name} has a key of its own. Set cluster.{_OWN_KEYS[name]}")
            if name in _SET_BY_LOOPD:
                raise ValueError(f"loopd sets {name} itself. Remove it")
        return options

    @property
    def host(self) -> str:
        return self.daemon_host or socket.gethostname()
