"""How a route process stores camera frames for clips: in one sparse file in memory, which the slot owns.

Each frame of the simulator has a fixed place in that file, so writer and reader need no messages. The slot frees the
places that no clip needs. The frames remain if the route process is killed.
"""

from __future__ import annotations

import struct

MAX_SIDE = 640
HEADER = struct.Struct("<II")
"""The width and the height, which are 0 where no frame was written. BGRA pixels follow."""
PLACE_BYTES = 2**21


def place_of(frame: int) -> int:
    return frame * PLACE_BYTES
