"""The native runner: drives one route on the real CARLA client, and writes its result."""

from __future__ import annotations

import os
import signal
import traceback
from typing import NoReturn

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.results import NATIVE_RESULT
from loopd.worker import report
from loopd.worker.model.client import ModelClient, open_model
from loopd.worker.model.exiting import end_in_process
from loopd.worker.model.messages import ModelFailure
from loopd.worker.native.attempt import NativeAttempt
from loopd.worker.native.ending import RouteEnded
from loopd.worker.world import ForeignManager, NotSynchronous


def main(job: RouteJob) -> NoReturn:
    attempt, model = NativeAttempt(job), open_model(job)
    ending = _run(attempt, model)
    path, result = os.path.join(job.folder, NATIVE_RESULT), attempt.result(ending)
    report.write_json(path, result)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    model.finish()
    if ending.cause != Cause.SIMULATOR_LOST:
        try:
            attempt.clean_up()
        except RuntimeError as error:
            report.note("clean_up", f"Cleaning up the simulator after the route failed: {error}", "warning")
    if not os.path.exists(path):
        report.write_json(path, result)
    end_in_process(job.agent)


def _run(attempt: NativeAttempt, model: ModelClient) -> RouteEnded:
    try:
        try:
            signal.signal(signal.SIGTERM, _stop)
            return RouteEnded(attempt.run(model))
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # until the result is on disk
    except RouteEnded as ending:
        return ending
    except ModelFailure as failure:
        return RouteEnded(failure.ending, str(failure))
    except NotSynchronous as error:
        return RouteEnded(Cause.SYNC_LOST, str(error))
    except ForeignManager as error:
        return RouteEnded(Cause.FOREIGN_MANAGER, str(error))
    except RuntimeError as error:  # the client raises this for every failure
        traceback.print_exc()
        return RouteEnded(Cause.SIMULATOR_LOST, f"a call to the simulator failed: {error}")
    except Exception as error:
        traceback.print_exc()
        return RouteEnded(Cause.SETUP_FAILED, f"the native runner failed with {type(error).__name__}: {error}")


def _stop(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise RouteEnded(Cause.CHILD_KILLED, "the route process got SIGTERM")
