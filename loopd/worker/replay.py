"""Takes a route child's place: it feeds a recording to a model server, with no simulator, and keeps the controls."""

from __future__ import annotations

import os
import socket
from dataclasses import replace
from itertools import islice

from loopd.contract.causes import Cause, Failure
from loopd.contract.jobs import ReplayJob
from loopd.contract.lines import Asking
from loopd.contract.results import Replay
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.model.messages import ModelFailure, Preparation
from loopd.worker.model.recording import Recording, RecordingError
from loopd.worker.model.remote import RemoteHost


def main(job: ReplayJob) -> None:
    result = Replay([], [])
    host = RemoteHost(socket.socket(fileno=job.model_fd), job.timeouts)
    try:
        with open(job.recording, "rb") as file, report.waiting(Wait.REPLAY, "model", None):
            _feed(Recording(file), host, job, result)
    except ModelFailure as failure:
        result = replace(result, failure=Failure(failure.ending, str(failure)))
    except (RecordingError, OSError) as error:
        result = replace(result, failure=Failure(Cause.BAD_RECORDING, str(error)))
    report.write_json(job.result, result)


def _feed(recording: Recording, host: RemoteHost, job: ReplayJob, result: Replay) -> None:
    # Use another save name, so that the replay does not overwrite what the agent saved during the attempt.
    name = f"{recording.route.save_name}_replay{os.getpid()}"
    try:
        attempt = recording.attempt._replace(folder=job.folder, is_replay=True)
        host.prepare(Preparation(recording.route.route_id, recording.route.town, attempt, job.baseline, job.pins))
        host.start(recording.route._replace(save_name=name), attempt)
        for observation, control in islice(recording.ticks(), job.ticks):
            result.recorded.append(control)
            report.emit(Asking())
            result.replayed.append(host.step(observation).control)
    finally:
        error = host.finish()
        if error:
            report.note("destroy", f"After a replay, the agent's destroy() failed: {error}", "warning")
