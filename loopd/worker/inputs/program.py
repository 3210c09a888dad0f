"""Watches the programs of the `command` runner from outside, until SIGTERM, and reports their inputs.

From outside, a short read or write is seen only by chance. So only large files and those that the settings name count.
"""

from __future__ import annotations

import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import asdict

from loopd.contract.inputs import LARGE_BYTES, LOADED
from loopd.contract.jobs import WatchJob
from loopd.worker import report
from loopd.worker.inputs.files import Files, is_record, is_system, paths_in
from loopd.worker.inputs.sampler import Sampler


def main(job: WatchJob) -> None:
    over, began = threading.Event(), time.time()
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    files, sampled = Files(), set()
    files.baseline = job.baseline

    def seen(path: str, written: bool) -> None:
        if written:
            files.wrote(path)
        elif not (is_system(path) or path.startswith(tuple(job.ignored)) or path in files):
            sampled.add(path)
            files.read(path, LARGE_BYTES)

    scripts = {path for path in paths_in(job.words) if path.endswith((".py", ".sh")) and not is_system(path)}
    named = {path for path in paths_in(job.settings) if not is_record(path)} | scripts
    for path in named:
        files.read(path)
    sampler = Sampler(job.pids, seen)
    over.wait()
    sampler.stop()
    for path in sampled:
        with suppress(OSError):
            if os.path.getmtime(path) > began and path not in paths_in(job.words):
                files.wrote(path)  # Most likely the program did, too briefly to be seen.
    loaded = files.loaded(named, set(), wait=True)
    report.note(LOADED, f"New or changed among the model's files: {len(loaded.inputs)}.", **asdict(loaded))
