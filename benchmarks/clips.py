"""What clips add to a tick with a 1600 × 900 camera, and what a pass of Bench2Drive stores.

    python -m benchmarks.clips

The frames are scikit-image's sample photographs, tiled at their own resolution, panned by 8 pixels a tick, and zoomed,
so that no frame repeats another. One process does the route child's part of each tick and the slot's, with clips on and
off in turn. The encoder's time is given apart, as no tick waits for it.

The pass has the events of the published UniAD run, which LOOPD_REAL_DATA must hold. The records give no times, so no
two events are taken to share a clip, and each route that ended early gets a stall's clip besides that of its end.
"""

import asyncio
import resource
import tempfile
import time
from pathlib import Path
from statistics import fmean, quantiles
from types import SimpleNamespace

import numpy as np
from PIL import Image
from skimage import data
from tabulate import tabulate

from loopd.config.settings import Config
from loopd.formats.results import MIN_SPEED, read_results
from loopd.journal.attempt_files import CLIPS, FRAMES_PER_SECOND
from loopd.process.event_sink import EventSink
from loopd.slot.clips.encoder import MOST_KILOBITS
from loopd.slot.clips.recorder import ClipRecorder, Encoders
from loopd.slot.clips.stretches import AFTER, BEFORE
from loopd.worker.model.camera import CameraCopies
from tests.support import real_data

WIDTH, HEIGHT = 1600, 900
TICKS, PAN = (BEFORE + AFTER) * FRAMES_PER_SECOND + 1, 8
PHOTOGRAPHS = (data.astronaut, data.coffee, data.grass, data.gravel)


def film(photograph: np.ndarray) -> list[np.ndarray]:
    wall = Image.fromarray(np.tile(photograph, (4, 8, 1)[: photograph.ndim])).convert("RGBA")
    frames = []
    for tick in range(TICKS):
        left, zoom = PAN * tick, 1 - tick / (4 * TICKS)
        box = (left, 0, left + WIDTH * zoom, HEIGHT * zoom)
        frames.append(np.asarray(wall.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, box)))
    return frames


async def drive(frames: list[np.ndarray], mode: str, folder: Path) -> list[float]:
    """The processor's milliseconds for each tick. The one infraction makes a clip of them all."""
    folder.mkdir()
    encoders = Encoders(Config(recording={"clips": mode}))
    clips = ClipRecorder(encoders, folder, EventSink(print))
    camera = CameraCopies(str(folder), clips.descriptor)
    spent = []
    for tick, frame in enumerate(frames, start=1):
        began = time.thread_time()
        camera.offer(tick, frame)
        clips.see(SimpleNamespace(tick=tick, frame=tick, game=tick / FRAMES_PER_SECOND), None)
        spent.append(1000 * (time.thread_time() - began))
        if tick == BEFORE * FRAMES_PER_SECOND + 1:
            clips.mark(tick)
    clips.close()
    await encoders.finish()
    return spent


def clips_of_a_pass() -> int:
    records = read_results(real_data() / "results" / "zoo_uniad_base.json").records
    events = sum(len(told) for record in records for kind, told in record.infractions.items() if kind != MIN_SPEED)
    return round((events + 2 * sum(not record.completed for record in records)) * 220 / len(records))


def main() -> None:
    clips, rows = clips_of_a_pass(), []
    with tempfile.TemporaryDirectory() as scratch:
        for photograph in PHOTOGRAPHS:
            frames, folder = film(photograph()), Path(scratch, photograph.__name__)
            off = asyncio.run(drive(frames, "none", folder.with_suffix(".off")))
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            on = asyncio.run(drive(frames, "infractions", folder))
            encoding = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            (clip,) = folder.glob(CLIPS)
            megabytes = clip.stat().st_size / 1e6
            added = fmean(on) - fmean(off), quantiles(on, n=100)[-1] - fmean(off)
            rows.append([photograph.__name__, *added, encoding, megabytes, megabytes * clips])
    headers = ["Photograph", "ms added to a tick", "99th percentile", "Encoder's s", "MB a clip", "MB a pass"]
    print(tabulate(rows, headers, "github", floatfmt=".2f"))
    most = clips * MOST_KILOBITS / 8000 * (TICKS / FRAMES_PER_SECOND + 1)
    print(f"\nA pass has at most {clips} clips. The encoder's bit rate bounds them to {most:.0f} MB.")
    print("Goals: at most 3 ms, and at most 500 MB.")


if __name__ == "__main__":
    main()
