"""Takes a route child's place: it feeds a recording to a model server, with no simulator, and keeps the controls."""

from __future__ import annotations

import os
import socket
from itertools import islice
from typing import Any

from loopd.worker import report
from loopd.worker.model.messages import ModelFailure
from loopd.worker.model.recording import Recording, RecordingError
from loopd.worker.model.remote import RemoteHost


def main(job: dict[str, Any]) -> None:
    result: dict[str, Any] = {"recorded": [], "replayed": []}
    host = RemoteHost(socket.socket(fileno=job["model_fd"]), job["timeouts"])
    try:
        with open(job["recording"], "rb") as file, report.waiting("replay", "model", None):
            _feed(Recording(file), host, job, result)
    except ModelFailure as failure:
        result.update(ending=failure.ending, detail=str(failure))
    except (RecordingError, OSError) as error:
        result.update(ending="bad_recording", detail=str(error))
    report.write_json(job["result"], result)


def _feed(recording: Recording, host: RemoteHost, job: dict[str, Any], result: dict[str, Any]) -> None:
    # Under its own name, a replay cannot overwrite what the agent saved on the attempt.
    name = f"{recording.briefing.save_name}_replay{os.getpid()}"
    try:
        host.start(recording.briefing._replace(save_name=name), recording.attempt._replace(folder=job["folder"]))
        for observation, control in islice(recording.ticks(), job["ticks"]):
            result["recorded"].append(control)
            report.emit("asking")
            result["replayed"].append(host.step(observation).control)
    finally:
        error = host.finish()
        if error:
            report.note("destroy", f"After a replay, the agent's destroy() failed: {error}", "warning")
