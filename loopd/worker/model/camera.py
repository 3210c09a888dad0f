"""Copies of what the agent's forward camera shows: frames for the clips, and thumbnails while a console watches."""

from __future__ import annotations

import math
import os
import time
from typing import Any

import numpy as np

from loopd.contract import frames
from loopd.worker import report

THUMBNAIL_WIDTH = 160
THUMBNAIL_SECONDS = 0.5
WATCH_SECONDS = 3


def forward_camera(sensors: list[dict[str, Any]]) -> str | None:
    """The colour camera that points most nearly ahead. If several are equal, the first of them."""

    def ahead(camera: dict[str, Any]) -> float:
        yaw, pitch = (math.radians(float(camera.get(angle, 0))) for angle in ("yaw", "pitch"))
        return math.cos(yaw) * math.cos(pitch)

    cameras = [sensor for sensor in sensors if sensor["type"] == "sensor.camera.rgb"]
    return max(cameras, key=ahead)["id"] if cameras else None


class CameraCopies:
    """Copies the forward camera's images before the agent can draw on them. It never changes them."""

    def __init__(self, folder: str, frames_fd: int | None) -> None:
        self._watch = os.path.join(folder, "watch")
        self._thumbnail = os.path.join(folder, "thumbnail.ppm")
        self._frames_fd = frames_fd
        self._due = 0.0

    def offer(self, frame: int, bgra: Any) -> None:
        self._keep_frame(frame, bgra)
        self._write_thumbnail(bgra)

    def _keep_frame(self, frame: int, bgra: Any) -> None:
        if self._frames_fd is None:
            return
        try:
            stride = math.ceil(max(bgra.shape[:2]) / frames.MAX_SIDE)
            # Copying each pixel as one number is several times faster than copying its four bytes.
            pixels = np.ascontiguousarray(np.ascontiguousarray(bgra).view(np.uint32)[::stride, ::stride, 0])
            # The header comes last, so that a kill cannot leave half a frame.
            os.pwrite(self._frames_fd, pixels.data, frames.place_of(frame) + frames.HEADER.size)
            os.pwrite(self._frames_fd, frames.HEADER.pack(*pixels.shape[::-1]), frames.place_of(frame))
        except (OSError, ValueError) as error:
            self._frames_fd = None
            report.note("clips", f"No more frames are kept for this attempt's clips: {error}", "warning")

    def _write_thumbnail(self, bgra: Any) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + THUMBNAIL_SECONDS
        try:
            if os.path.exists(self._watch) and time.time() - os.path.getmtime(self._watch) < WATCH_SECONDS:
                stride = math.ceil(bgra.shape[1] / THUMBNAIL_WIDTH)
                rgb = bgra[::stride, ::stride, 2::-1]
                with open(self._thumbnail + ".partial", "wb") as file:
                    file.write(b"P6\n%d %d\n255\n" % (rgb.shape[1], rgb.shape[0]) + rgb.tobytes())
                os.replace(self._thumbnail + ".partial", self._thumbnail)
        except OSError as error:
            self._due = math.inf
            report.note("thumbnail", f"No more thumbnails in this attempt: {error}", "warning")
