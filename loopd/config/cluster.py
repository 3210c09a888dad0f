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
    """How many jobs loopd keeps in Slurm's queue. Each job has `simulator.slots` slots."""
    partition: str | None = None
    """The Slurm partition to submit jobs to. Default: the cluster's default partition."""
    gpus: Annotated[int, Field(ge=0)] = 1
    """How many GPUs each job asks for."""
    time_limit: Annotated[int, BeforeValidator(_minutes), Field(ge=1)] = 240
    """Each job's time limit, as a number of minutes, or like `"4:00:00"` or `"1-00:00:00"`."""
    sbatch: dict[str, str | int | bool] = {}
    """More of `sbatch`'s long options, such as `{ account = "lab", cpus-per-task = 8, mem = "40G" }`."""
    setup: list[str] = []
    """Shell lines that each job runs first, such as `module load cuda`."""
    daemon_host: str | None = None
    """The name or address that the nodes use to connect to the daemon. The daemon listens only on this address.
    Default: the name of the daemon's host."""
    poll: Seconds = 30
    """Seconds between two calls of `squeue`, and between two tries of `sbatch`."""
    silence: Seconds = 120
    """After this many seconds without a message, a job and the daemon each treat the other as lost."""
    exclude_after: Annotated[int, Field(ge=1)] = 3
    """A node gets no more jobs after this many failures in a row. Failures of the same route count as one."""

    @field_validator("sbatch")
    @classmethod
    def _check_sbatch_options(cls, stated: dict[str, str | int | bool]) -> dict[str, str | int | bool]:
        options = {name.lstrip("-").replace("_", "-"): value for name, value in stated.items() if value is not False}
        for name, value in options.items():
            if not re.fullmatch(r"[a-z][a-z-]+", name) or "\n" in str(value):
                raise ValueError(
                    f'{name!r:.80} must be a long option of sbatch, with a value on one line. Write it like mem = "40G"'
                )
            if name in _OWN_KEYS:
                raise ValueError(f"{name} has a key of its own. Set cluster.{_OWN_KEYS[name]}")
            if name in _SET_BY_LOOPD:
                raise ValueError(f"loopd sets {name} itself. Remove it")
        return options

    @property
    def host(self) -> str:
        return self.daemon_host or socket.gethostname()
