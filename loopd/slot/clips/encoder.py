"""Encodes one clip, in a process of its own: `python -m loopd.slot.clips.encoder`, with its job as JSON on stdin.

The video is H.264 in MP4, which Chromium, Firefox and Safari all play.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from loopd.contract.frames import HEADER, place_of

QUALITY = "27"  # x264's constant rate factor
MOST_KILOBITS = 1000
"""The limit for each second of video. It bounds the size of a clip, whatever the images show."""
KEYFRAME_EVERY = 20  # frames, so that dragging the slider decodes few of them


def read_frames(descriptor: int, frames: Iterable[int]) -> Iterator[av.VideoFrame | None]:
    for frame in frames:
        width, height = HEADER.unpack(os.pread(descriptor, HEADER.size, place_of(frame)).ljust(HEADER.size, b"\0"))
        pixels = os.pread(descriptor, 4 * width * height, place_of(frame) + HEADER.size)
        bgra = np.frombuffer(pixels, np.uint8).reshape(height, width, 4)
        yield av.VideoFrame.from_ndarray(bgra, format="bgra") if width else None


def encode(pictures: Iterable[av.VideoFrame | None], rate: int, file: Path) -> None:
    """A missing image is replaced by the previous one or, at the start, by the next. At least one image must exist."""
    partial = file.with_suffix(".partial")
    options = {"crf": QUALITY, "preset": "veryfast", "threads": "1", "g": str(KEYFRAME_EVERY)}
    options |= {"maxrate": f"{MOST_KILOBITS}k", "bufsize": f"{MOST_KILOBITS}k"}
    with av.open(str(partial), "w", format="mp4", options={"movflags": "faststart"}) as video:
        stream = video.add_stream("libx264", rate=rate, options=options)
        assert isinstance(stream, av.VideoStream)
        codec, shown, written = stream.codec_context, None, 0
        for due, picture in enumerate(pictures, start=1):
            if picture is not None:
                if shown is None:  # H.264 needs even sides.
                    codec.width, codec.height = (max(side // 2 * 2, 2) for side in (picture.width, picture.height))
                shown = picture.reformat(codec.width, codec.height, "yuv420p")
            while shown is not None and written < due:
                shown.pts = written
                video.mux(stream.encode(shown))
                written += 1
        video.mux(stream.encode(None))
    partial.replace(file)


def main() -> None:
    os.nice(10)
    job = json.load(sys.stdin)
    encode(read_frames(job["descriptor"], job["frames"]), job["rate"], Path(job["file"]))


if __name__ == "__main__":
    main()
