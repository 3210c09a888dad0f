"""Keeps an idle simulator from rendering. An asynchronous world renders frames as fast as its GPU can."""

from __future__ import annotations

import signal
import time

from loopd.contract.jobs import PauseJob
from loopd.worker import report
from loopd.worker import world as worlds


def main(job: PauseJob) -> None:
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    # The client stays connected, as CARLA 0.10 can drop synchronous mode when a client leaves.
    world = worlds.connect(*job.simulator, job.timeouts.simulator).get_world()
    settings = world.get_settings()
    worlds.synchronise(world)
    if not job.for_good:
        while not signals:
            time.sleep(0.02)
        world.apply_settings(settings)
    report.exit_now()
