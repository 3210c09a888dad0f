"""Shared memory for large arrays, so that a frame is copied only once on its way to a model server on this host.

The route process makes the segments and passes their descriptors. They have no name, so a crash leaks nothing.
With each answer the model server says which ones the agent still refers to, and those are not written again.
"""

from __future__ import annotations

import mmap
import os
import threading
import weakref
from typing import Any, Sequence

import numpy as np

from loopd.contract.memory_file import memory_file
from loopd.contract.wire import WireError

MIN_BYTES = 2**15
MAX_SEGMENTS = 32
"""When an agent holds on to this many, further arrays go through the socket."""


class SegmentWriter:
    def __init__(self) -> None:
        self.busy: set[int] = set()
        self._unsent: list[int] = []
        self._segments: list[mmap.mmap] = []
        self._copies: dict[int, weakref.ref[Any]] = {}
        self._lock = threading.Lock()

    def copy(self, array: Any) -> Any:
        """A copy in a free segment, which `write` need not copy again; or None. Any thread may call this."""
        if array.nbytes < MIN_BYTES:
            return None
        with self._lock:
            number = self._free_segment(array.nbytes)
            if number is None:
                return None
            # Every view that is made of the copy keeps this array alive.
            root = np.frombuffer(self._segments[number], np.uint8, array.nbytes)
            self._copies[number] = weakref.ref(root)
        copied = root.view(array.dtype).reshape(array.shape)
        np.copyto(copied, array)
        return copied

    def write(self, array: Any) -> int | None:
        """The number of a segment that holds the array. None: send the array through the socket."""
        if self._segment_of(array) is None:
            array = self.copy(array)
        number = None if array is None else self._segment_of(array)
        if number is not None:
            self.busy.add(number)
        return number

    def take_unsent(self) -> list[int]:
        """The descriptors of new segments, which the caller sends and closes."""
        with self._lock:
            unsent, self._unsent = self._unsent, []
        return unsent

    def _segment_of(self, array: Any) -> int | None:
        """The segment that begins with this array, unless the agent holds it already."""
        for number, reference in self._copies.copy().items():
            root = reference()
            if root is not None and array.base is root and number not in self.busy:
                return number if array.flags.c_contiguous and array.nbytes == root.nbytes else None
        return None

    def _free_segment(self, size: int) -> int | None:
        """Return the smallest free segment that fits, so that a LiDAR does not take a camera's segment."""
        # Read `_copies` before `busy`, because a copy that is being sent is marked busy before it is dropped.
        taken = {number for number, root in self._copies.items() if root() is not None} | self.busy.copy()
        free = [number for number, segment in enumerate(self._segments) if number not in taken and len(segment) >= size]
        if free:
            return min(free, key=lambda number: len(self._segments[number]))
        return len(self._segments) - 1 if self._grow(size) else None

    def _grow(self, size: int) -> bool:
        if len(self._segments) == MAX_SEGMENTS:
            return False
        try:
            descriptor = memory_file(b"loopd")
        except OSError:
            return False
        self._unsent.append(descriptor)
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
