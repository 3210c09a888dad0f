"""Shared memory for large arrays, so that a frame is copied once on its way to a model server on the same host.

The route child makes the segments and passes their descriptors. They have no name, so a crash leaks nothing.
With each answer the model server says which ones the agent still refers to, and those are not written again.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref
from typing import Any, Sequence

import numpy as np

from loopd.contract.wire import WireError

MIN_BYTES = 2**15
MAX_SEGMENTS = 32
"""When an agent holds on to this many, further arrays go through the socket."""

# Python 3.7, and conda's builds of later ones, have no os.memfd_create.
_memfd_create = getattr(ctypes.CDLL(None), "memfd_create", None)
_CLOSE_ON_EXEC = 1


class SegmentWriter:
    def __init__(self) -> None:
        self.busy: set[int] = set()
        self.unsent: list[int] = []
        """The descriptors of new segments, which the caller sends and closes."""
        self._segments: list[mmap.mmap] = []

    def write(self, array: Any) -> int | None:
        """Copy the array into a free segment, and return its number. None: send the array through the socket."""
        if array.nbytes < MIN_BYTES:
            return None
        for number, segment in enumerate(self._segments):
            if number not in self.busy and len(segment) >= array.nbytes:
                np.copyto(np.ndarray(array.shape, array.dtype, segment), array)
                self.busy.add(number)
                return number
        return self.write(array) if self._grow(array.nbytes) else None

    def _grow(self, size: int) -> bool:
        full = len(self._segments) == MAX_SEGMENTS
        descriptor = -1 if full or _memfd_create is None else _memfd_create(b"loopd", _CLOSE_ON_EXEC)
        if descriptor < 0:
            return False
        self.unsent.append(descriptor)
        os.ftruncate(descriptor, 1 << size.bit_length())  # a LiDAR's size varies, and untouched pages cost nothing
        self._segments.append(mmap.mmap(descriptor, 0))
        return True


class SegmentReader:
    def __init__(self) -> None:
        self._segments: list[mmap.mmap] = []
        self._in_use: dict[int, weakref.ref[Any]] = {}

    def add(self, descriptor: int) -> None:
        try:
            self._segments.append(mmap.mmap(descriptor, 0))
        finally:
            os.close(descriptor)

    def view(self, number: Any, dtype: str, shape: Sequence[int], size: int) -> Any:
        if type(number) is not int or not 0 <= number < len(self._segments) or size > len(self._segments[number]):
            raise WireError(f"there is no shared segment {number!r:.20} of {size} bytes")
        # Every view, slice or tensor that is made of the array keeps this one alive.
        root = np.frombuffer(self._segments[number], np.uint8, size)
        self._in_use[number] = weakref.ref(root)
        return root.view(dtype).reshape(shape)

    def held(self) -> list[int]:
        return [number for number, root in self._in_use.items() if root() is not None]
