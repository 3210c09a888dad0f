"""Small pictures of what the agent sees, written only while a console watches."""

from __future__ import annotations

import math
import os
import time
from typing import Any

from loopd.worker import report

MAX_WIDTH = 160
INTERVAL_SECONDS = 0.5
WATCH_SECONDS = 3


class Thumbnails:
    def __init__(self, folder: str, sensors: list[dict[str, Any]]) -> None:
        self._watch = os.path.join(folder, "watch")
        self._picture = os.path.join(folder, "thumbnail.ppm")
        self._camera = next((sensor["id"] for sensor in sensors if sensor["type"] == "sensor.camera.rgb"), None)
        self._due = 0.0

    def offer(self, readings: dict[str, Any]) -> None:
        if self._camera not in readings or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + INTERVAL_SECONDS
        try:
            if os.path.exists(self._watch) and time.time() - os.path.getmtime(self._watch) < WATCH_SECONDS:
                self._write(readings[self._camera])
        except OSError as error:
            self._due = math.inf
            report.note("thumbnail", f"No more thumbnails in this attempt: {error}", "warning")

    def _write(self, bgra: Any) -> None:
        stride = math.ceil(bgra.shape[1] / MAX_WIDTH)
        rgb = bgra[::stride, ::stride, 2::-1]
        with open(self._picture + ".partial", "wb") as file:
            file.write(b"P6\n%d %d\n255\n" % (rgb.shape[1], rgb.shape[0]) + rgb.tobytes())
        os.replace(self._picture + ".partial", self._picture)
