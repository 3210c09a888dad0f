"""All calls to Slurm. Every job of a run has the run's own job name, and loopd never touches any other job."""

import asyncio
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopd.config.cluster import Cluster
from loopd.config.fingerprint import digest

PATIENCE = 120

_WAITING = {"PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
_ON_A_NODE = {"RUNNING", "COMPLETING", "SUSPENDED", "STOPPED", "SIGNALING", "STAGE_OUT", "RESIZING"}
_TAKEN_BACK = {"CANCELLED", "PREEMPTED", "SUSPENDED", "TIMEOUT", "DEADLINE", "REVOKED"}
_FOR_EVER = re.compile(r"Partition(Time|Node)Limit|PerJob|BadConstraints|Invalid|NotAllowed|requeued.held")

# Suffixes that follow a job's id in file names. submitit writes the first.
_SETTINGS, _CANCELLED = "_submitted.pkl", ".cancelled"


class SlurmError(Exception):
    """A Slurm command failed. This says nothing about the state of any job."""


class Listing(NamedTuple):
    state: str
    node: str
    reason: str

    @property
    def has_ended(self) -> bool:
        return self.state not in _WAITING | _ON_A_NODE

    @property
    def can_never_start(self) -> bool:
        return self.state == "PENDING" and bool(_FOR_EVER.search(self.reason))

    @property
    def was_taken_back(self) -> bool:
        """For a job that was running: whether Slurm or the user ended it, rather than a fault."""
        return self.state in _TAKEN_BACK | _WAITING


def job_name(log: Path, started: float) -> str:
    """The name stays the same at each resume, and differs for a copy of the log."""
    run = re.sub(r"[^\w.-]+", "_", log.stem, flags=re.ASCII)[:30]
    return f"loopd-{run}-{digest(f'{log.resolve()} {started}')[-8:]}"


class Slurm:
    def __init__(self, settings: Cluster, name: str, folder: Path) -> None:
        self.name = name
        self._ours = f"--name={name}", f"--user={os.getuid()}"
        self._settings = settings
        self._folder = folder
        # One thread runs the commands in order, so that a cancellation never overtakes a submission.
        self._in_turn = ThreadPoolExecutor(1)

    async def submit(self, work: Callable[[], None], excluded: Collection[str]) -> str:
        return await asyncio.wrap_future(self._in_turn.submit(self._submit, work, sorted(excluded)))

    async def listings(self) -> dict[str, Listing]:
        """The run's jobs by id, including those that ended in the last few minutes."""
        everywhere = "--all", "--states=all"  # without --all, jobs in hidden partitions are left out
        lines = await self._ask("squeue", *self._ours, *everywhere, "--noheader", "--format=%i|%T|%N|%r")
        rows = (line.strip().split("|") for line in lines.splitlines() if line.count("|") == 3)
        return {job: Listing(*facts) for job, *facts in rows}

    async def cancel(self, *jobs: str) -> None:
        """Cancel these jobs, or all of the run's. Delete their scripts and settings, which may hold secrets."""
        try:
            await self._ask("scancel", "--quiet", *(jobs or self._ours))
        finally:
            for pattern in [f"{job}_*" for job in jobs] or ["*"]:
                for path in self._folder.glob(pattern):
                    if path.suffix in (".pkl", ".sh", ".save_tmp"):  # A killed job can leave a .save_tmp file.
                        path.unlink(missing_ok=True)
                    if path.name.endswith(_SETTINGS):
                        with suppress(OSError):  # Without this file, a cancelled job only takes longer to fail.
                            path.with_name(path.name.removesuffix(_SETTINGS) + _CANCELLED).touch()

    def output_of(self, job: str) -> Path:
        return self._folder / f"{job}_0_log.out"

    async def _ask(self, *command: str) -> str:
        return await asyncio.wrap_future(self._in_turn.submit(_run, command))

    def _exit_if_cancelled(self) -> str:
        """A shell line that ends a cancelled job if Slurm still starts it. submitit would wait a minute otherwise."""
        mark = f'{shlex.quote(str(self._folder.absolute()))}/"$SLURM_JOB_ID"{_CANCELLED}'
        return f"if [ -e {mark} ]; then echo 'loopd: the daemon has cancelled this job, so it exits' >&2; exit 1; fi"

    def _submit(self, work: Callable[[], None], excluded: list[str]) -> str:
        import submitit

        settings = self._settings
        options = dict(settings.sbatch)
        if excluded := [*filter(None, [str(options.get("exclude", ""))]), *excluded]:
            options["exclude"] = ",".join(excluded)
        # With exec and no srun, the job is one process. It gets Slurm's SIGTERM directly, and the whole grace period.
        executor = submitit.SlurmExecutor(self._folder, python=f"exec {shlex.quote(sys.executable)} -P")
        executor.update_parameters(
            job_name=self.name,
            partition=settings.partition,
            gpus_per_node=None if "gres" in options else settings.gpus or None,
            time=settings.time_limit,
            setup=[self._exit_if_cancelled(), *settings.setup],
            additional_parameters=options,
            use_srun=False,
            stderr_to_stdout=True,
            signal_delay_s=0,
            wckey=None,
        )
        # The daemon may itself run in a job, whose settings the new one must not inherit.
        kept = {name: value for name, value in os.environ.items() if name.startswith(("SLURM_CONF", "SBATCH_"))}
        with submitit.helpers.clean_env():
            os.environ.update(kept)
            try:
                self._folder.mkdir(0o700, exist_ok=True)
                self._folder.chmod(0o700)  # Release 15b5e12 let other users read it.
                return executor.submit(work).job_id
            except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError, OSError) as error:
                raise SlurmError(_one_line(str(error))) from error


def _run(command: tuple[str, ...]) -> str:
    # The user's defaults, such as SQUEUE_PARTITION, would hide jobs.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{command[0]}: {error}") from error
    if done.returncode:
        raise SlurmError(_one_line(done.stderr) or f"{command[0]} exited with status {done.returncode}")
    return done.stdout


def _one_line(text: str) -> str:
    return " ".join(text.split())[:500]
