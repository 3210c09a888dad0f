"""Acts as a route process without a simulator: it feeds a recording to a model server, and collects the controls."""

from __future__ import annotations

import io
import os
import socket
import time
from dataclasses import replace
from itertools import islice
from typing import IO

from loopd.contract.causes import Cause, Failure
from loopd.contract.jobs import ReplayJob
from loopd.contract.lines import Asking
from loopd.contract.results import Replay
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.geo import Origin
from loopd.worker.model.messages import AttemptInfo, HeroState, ModelFailure, Preparation, RouteInfo
from loopd.worker.model.recording import Recording, RecordingError, first_line
from loopd.worker.model.remote import RemoteHost

LANE_FOLLOW = 4  # of CARLA's RoadOption


def main(job: ReplayJob) -> None:
    result = Replay([], [])
    host = RemoteHost(socket.socket(fileno=job.model_fd), job.timeouts)
    try:
        with _open(job) as file, report.waiting(Wait.REPLAY, "model", None):
            _feed(Recording(file), host, job, result)
    except ModelFailure as failure:
        result = replace(result, failure=Failure(failure.ending, str(failure)))
    except (RecordingError, OSError) as error:
        result = replace(result, failure=Failure(Cause.BAD_RECORDING, str(error)))
    report.write_json(job.result, result)


def _open(job: ReplayJob) -> IO[bytes]:
    if isinstance(job.source, str):
        return open(job.source, "rb")
    route, origin = job.source, Origin.of("")
    plan = [(*point, 0, 0, 0, LANE_FOLLOW) for point in route.keypoints]
    gps_plan = [(*origin.gps(x, y), z) for x, y, z in route.keypoints]
    name = f"RouteScenario_{route.id}_rep0_{route.town}"
    briefing = RouteInfo(route.id, route.town, name, plan, gps_plan, "", HeroState(route.keypoints[0]))
    return io.BytesIO(first_line(briefing, AttemptInfo(job.folder, job.routes_file, began=time.time())))


def _feed(recording: Recording, host: RemoteHost, job: ReplayJob, result: Replay) -> None:
    # Use another save name, so that the replay does not overwrite what the agent saved during the attempt.
    name = f"{recording.route.save_name}_replay{os.getpid()}"
    try:
        attempt = recording.attempt._replace(folder=job.folder, is_replay=True)
        host.prepare(Preparation(recording.route.route_id, recording.route.town, attempt, job.baseline, job.pins))
        sensors = host.start(recording.route._replace(save_name=name), attempt)
        result.sensor_types.extend(sensor["type"] for sensor in sensors)
        for observation, control in islice(recording.ticks(), job.ticks):
            result.recorded.append(control)
            report.emit(Asking())
            result.replayed.append(host.step(observation).control)
    finally:
        error = host.finish()
        if error:
            report.note("destroy", f"After a replay, the agent's destroy() failed: {error}", "warning")
