"""Sends and receives the messages of `contract.wire` on a blocking socket."""

from __future__ import annotations

import os
import socket
import struct
import time
from typing import Any, NamedTuple

import numpy as np

from loopd.contract import wire
from loopd.contract.wire import Kind, WireError
from loopd.worker.model.segments import MAX_SEGMENTS, SegmentReader, SegmentWriter

SOCKET_BUFFER_BYTES = 2**22
_ITEM_BYTES = {np.dtype(code).str: np.dtype(code).itemsize for code in "?bBhHiIqQefd"}
_DESCRIPTOR = struct.Struct("i")
_ROOM_FOR_DESCRIPTORS = socket.CMSG_SPACE(MAX_SEGMENTS * _DESCRIPTOR.size)


class Message(NamedTuple):
    kind: Kind
    fields: dict[str, Any]
    arrays: dict[str, Any]
    """Writable, and intact for as long as anything refers to them."""


class ModelLink:
    """One end of a connection, after the hello was accepted. Failures are `OSError` and `WireError`."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._conversation = wire.Conversation(greeted=True)
        self._writer, self._reader = SegmentWriter(), SegmentReader()
        self._deadline: float | None = None
        self._same_host = connection.family == socket.AF_UNIX
        connection.settimeout(None)
        if self._same_host:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES)
        else:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        self._socket.close()

    def allow(self, seconds: float) -> None:
        """Set one deadline for all following sends and receives. After it, they raise `socket.timeout`."""
        self._deadline = time.monotonic() + seconds

    def shared_copy(self, array: Any) -> Any:
        """A copy that costs nothing to send, or None. Any thread may call this."""
        return self._writer.copy(array) if self._same_host else None

    def send(self, kind: Kind, fields: dict[str, Any], arrays: dict[str, Any] | None = None) -> None:
        described, buffers = [], []
        for name, array in (arrays or {}).items():
            segment = self._writer.write(array) if self._same_host else None
            described.append((name, array.dtype.str, array.shape, segment))
            if segment is None and array.size:
                buffers.append(np.ascontiguousarray(array).data.cast("B"))
        fields = {**fields, "arrays": described, "held": self._reader.held()}
        descriptors = self._writer.take_unsent()
        try:
            head = self._conversation.encode(kind, fields, sum(map(len, buffers)))
            self._write([memoryview(head), *buffers], descriptors)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def receive(self) -> Message:
        header = self._conversation.accept(self._read_header())
        fields = wire.decode_fields(self._fill(bytearray(header.json_bytes)))
        try:
            self._writer.busy = set(fields.pop("held"))
            layout = [_measured(*entry) for entry in fields.pop("arrays")]
        except (KeyError, TypeError, ValueError) as error:
            raise WireError(f"{header.kind.name} describes its arrays wrongly: {error!r}") from error
        if sum(size for _, _, _, segment, size in layout if segment is None) != header.array_bytes:
            raise WireError(f"the arrays described are not the {header.array_bytes} bytes announced")
        return Message(header.kind, fields, {entry[0]: self._array(*entry[1:]) for entry in layout})

    def _array(self, dtype: str, shape: list[int], segment: int | None, size: int) -> Any:
        if segment is None:
            return self._fill(np.empty(size, np.uint8)).view(dtype).reshape(shape)
        return self._reader.view(segment, dtype, shape, size)

    def _write(self, pending: list[memoryview], descriptors: list[int]) -> None:
        packed = b"".join(map(_DESCRIPTOR.pack, descriptors))
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, packed)] if packed else []
        while pending:
            self._set_timeout()
            sent, rights = self._socket.sendmsg(pending, rights, socket.MSG_NOSIGNAL), []
            while pending and sent >= len(pending[0]):
                sent -= len(pending.pop(0))
            if sent:
                pending[0] = pending[0][sent:]

    def _read_header(self) -> bytearray:
        """Descriptors arrive with a message's first byte."""
        header = bytearray(wire.HEADER.size)
        self._set_timeout()
        count, rights, _, _ = self._socket.recvmsg_into([header], _ROOM_FOR_DESCRIPTORS)
        for _, _, packed in rights:
            for (descriptor,) in _DESCRIPTOR.iter_unpack(packed):
                self._reader.add(descriptor)
        self._fill(memoryview(header)[count:])
        return header

    def _fill(self, buffer: Any) -> Any:
        rest = memoryview(buffer)
        while len(rest):
            self._set_timeout()
            count = self._socket.recv_into(rest, 0, socket.MSG_WAITALL)
            if not count:
                raise ConnectionError("the other end closed the connection")
            rest = rest[count:]
        return buffer

    def _set_timeout(self) -> None:
        if self._deadline is not None:
            self._socket.settimeout(max(self._deadline - time.monotonic(), 1e-6))


def _measured(name: str, dtype: str, shape: list[int], segment: int | None) -> tuple[str, str, list[int], Any, int]:
    """An array's description, with its size in bytes."""
    if len(shape) > 4 or not all(type(side) is int and 0 <= side < 2**31 for side in shape):
        raise ValueError(f"a shape of {shape!r:.80}")
    size = _ITEM_BYTES[dtype]
    for side in shape:
        size *= side
    return str(name), dtype, shape, segment, size
