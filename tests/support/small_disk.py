"""A run whose logs are on a small file system of their own, which a test can fill."""

import errno
import os
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from tests.support import LOOPD
from tests.support.runs import Run, write_config


@contextmanager
def running_on_a_small_disk(folder, **tables):
    """It has 100 MB and 5,000 inodes, and is mounted in a namespace. At the end its files are copied to `logs`."""
    (logs := folder / "logs").mkdir()
    mount = "mount -t tmpfs -o size=100m,nr_inodes=5000 none logs && echo mounted && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", mount], cwd=folder, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user cannot mount a file system in a namespace")
        command = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", *LOOPD]
        command += ["start", write_config(folder, **tables), "--run", "run1", "--logs", logs]
        mounted = Path(f"/proc/{holder.pid}/root{logs}")
        with (folder / "daemon.out").open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as daemon:
            try:
                yield (run := Run(mounted / "run1.log", process=daemon))
            finally:
                daemon.terminate()
                run.status, run.log = daemon.wait(), logs / "run1.log"
                run.output = (folder / "daemon.out").read_text()
                subprocess.run(["cp", "-r", f"{mounted}/.", logs], check=True)


def use_up_bytes(folder):
    with open(folder / "bytes", "wb", buffering=0) as file, pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        while True:
            file.write(bytes(2**20))


def use_up_inodes(folder):
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        for number in count():
            (folder / str(number)).touch()
