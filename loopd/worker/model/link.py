"""The wire on a blocking socket."""

from __future__ import annotations

import socket
import sys
import time
from typing import Any, NamedTuple

import numpy as np

from loopd.worker import wire
from loopd.worker.wire import Kind, WireError

SOCKET_BUFFER_BYTES = 2**22
RECYCLE_FROM_BYTES = 2**16
_DTYPES = {np.dtype(code).str for code in "?bBhHiIqQefd"}


class Message(NamedTuple):
    kind: Kind
    fields: dict[str, Any]
    arrays: dict[str, Any]


class Recycler:
    """Memory for arrays. Fresh pages cost more than the copy, so a buffer is used again once nobody refers to it."""

    SPARES = 3

    def __init__(self) -> None:
        self._buffers: dict[str, list[Any]] = {}

    def take(self, name: str, size: int) -> Any:
        if size < RECYCLE_FROM_BYTES:
            return np.empty(size, np.uint8)
        buffers = self._buffers.setdefault(name, [])
        for index in range(len(buffers)):
            # Every view refers to the buffer that owns its memory. The two references are the list's and the call's.
            if sys.getrefcount(buffers[index]) == 2 and buffers[index].size >= size:
                return buffers[index][:size]
        buffers.append(np.empty(size, np.uint8))
        del buffers[: -self.SPARES]
        return buffers[-1][:size]


class Link:
    """One end of a connection whose hello has passed. Failures are `OSError` and `WireError`."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._conversation = wire.Conversation(greeted=True)
        self._recycler = Recycler()
        self._deadline: float | None = None
        connection.settimeout(None)
        if connection.family == socket.AF_UNIX:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES)
        else:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self._socket.close()

    def allow(self, seconds: float) -> None:
        """From now, everything together may take this long before `socket.timeout` is raised."""
        self._deadline = time.monotonic() + seconds

    def send(self, kind: Kind, fields: dict[str, Any], arrays: dict[str, Any] | None = None) -> None:
        arrays = arrays or {}
        if arrays:
            fields = {**fields, "arrays": [(name, array.dtype.str, array.shape) for name, array in arrays.items()]}
        buffers = [np.ascontiguousarray(array).data.cast("B") for array in arrays.values() if array.size]
        pending = [memoryview(self._conversation.encode(kind, fields, sum(map(len, buffers)))), *buffers]
        while pending:
            self._arm()
            sent = self._socket.sendmsg(pending, (), socket.MSG_NOSIGNAL)
            while pending and sent >= len(pending[0]):
                sent -= len(pending.pop(0))
            if sent:
                pending[0] = pending[0][sent:]

    def receive(self) -> Message:
        header = self._conversation.accept(self._fill(bytearray(wire.HEADER.size)))
        fields = wire.decode_fields(self._fill(bytearray(header.json_bytes)))
        arrays = {
            name: self._fill(self._recycler.take(name, size)).view(dtype).reshape(shape)
            for name, dtype, shape, size in _layout(fields.pop("arrays", ()), header.array_bytes)
        }
        return Message(header.kind, fields, arrays)

    def _fill(self, buffer: Any) -> Any:
        rest = memoryview(buffer)
        while len(rest):
            self._arm()
            count = self._socket.recv_into(rest, 0, socket.MSG_WAITALL)
            if not count:
                raise ConnectionError("the other end closed the connection")
            rest = rest[count:]
        return buffer

    def _arm(self) -> None:
        if self._deadline is not None:
            self._socket.settimeout(max(self._deadline - time.monotonic(), 1e-6))


def _layout(described: Any, announced: int) -> list[tuple[str, str, list[int], int]]:
    """Each array's name, type, shape and bytes, which must add up to what the header announced."""
    layout = []
    try:
        for name, dtype, shape in described:
            if dtype not in _DTYPES or not all(type(side) is int and 0 <= side < 2**31 for side in shape):
                raise ValueError(f"{dtype!r:.40} of shape {shape!r:.80}")
            size = np.dtype(dtype).itemsize
            for side in shape:
                size *= side
            layout.append((str(name), dtype, shape, size))
    except (TypeError, ValueError) as error:
        raise WireError(f"an array is described wrongly: {error}") from error
    if sum(entry[-1] for entry in layout) != announced:
        raise WireError(f"the arrays described are not the {announced} bytes announced")
    return layout
