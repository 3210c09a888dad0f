"""Watches the programs of the `command` runner from outside, until SIGTERM, and reports their inputs.

From outside, a short read or write is seen only by chance. So only large files, and files that the settings name, count
as inputs.
"""

from __future__ import annotations

import os
import signal
import threading
from contextlib import suppress
from dataclasses import asdict

from loopd.contract.inputs import LARGE_BYTES, LOADED, ignored, is_a_setting, is_of_a_model
from loopd.contract.jobs import WatchJob
from loopd.worker import report
from loopd.worker.inputs.files import Files, is_system, paths_in
from loopd.worker.inputs.sampler import Sampler


def main(job: WatchJob) -> None:
    over, files, skipped = threading.Event(), Files(), ignored(job.ignore, [os.getcwd()])
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    files.begin(job.baseline)

    def seen(path: str, written: bool) -> None:
        if written:
            files.written.add(path)
        elif is_of_a_model(path) and not (is_system(path) or path.startswith(tuple(job.provided))):
            with suppress(OSError):
                if os.path.getsize(path) >= LARGE_BYTES and not skipped.match(path):
                    files.read(path)

    scripts = {path for path in paths_in(job.words) if path.endswith((".py", ".sh")) and not is_system(path)}
    named = {*filter(is_a_setting, paths_in(job.settings)), *scripts}
    for path in named:
        files.read(path)
    sampler = Sampler(job.pids, seen)
    over.wait()
    sampler.stop()
    loaded = files.loaded(named, wait=True)
    report.note(LOADED, f"New or changed among the model's files: {len(loaded.inputs)}.", **asdict(loaded))
