"""Reading and writing clips."""

import av
import numpy as np

from loopd.journal.attempt_files import FRAMES_PER_SECOND, clips_in
from loopd.slot.clips.encoder import encode


def pictures_by_tick(folder):
    """The RGB frames of all of an attempt's clips."""
    pictures = {}
    for clip in clips_in(folder):
        with av.open(str(folder / clip.name)) as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        pictures.update(zip(range(clip.first, clip.last + 1), frames, strict=True))
    return pictures


def grey_of(tick):
    """A grey that tells a tick from its neighbours, even after compression."""
    return 20 + 10 * (tick % 21)


def write_clip(folder, clip):
    greys = (np.full((36, 64, 3), grey_of(tick), np.uint8) for tick in range(clip.first, clip.last + 1))
    encode((av.VideoFrame.from_ndarray(grey, format="rgb24") for grey in greys), FRAMES_PER_SECOND, folder / clip.name)
