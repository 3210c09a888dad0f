"""The protocol between a route process and a model server. This module uses no socket, clock or numpy.

A message is a header, a JSON object, and then the raw bytes of the arrays that the object describes.
To read the hello without reading past it:

    length = hello_length(await reader.readexactly(HEADER.size))
    hello = decode_hello(await reader.readexactly(length))
"""

from __future__ import annotations

import enum
import json
import struct
from typing import Any, NamedTuple

VERSION = 1
MAGIC = b"LOOP"
HEADER = struct.Struct("!4sHHIIQ")
"""Magic, version, kind, number, bytes of JSON, bytes of arrays. The first two keep their place in every version."""

MAX_HELLO_BYTES = 2**20
MAX_JSON_BYTES = 2**28
MAX_ARRAY_BYTES = 2**30


class WireError(Exception):
    """The peer broke the protocol. The connection is of no further use."""


class Kind(enum.IntEnum):
    HELLO = 1
    START = 2
    READY = 3
    STEP = 4
    CONTROL = 5
    FINISH = 6
    FINISHED = 7
    FAILED = 8
    READ = 9
    VALUE = 10
    PREPARE = 11


MOVES: dict[Kind | None, tuple[Kind, ...]] = {
    None: (Kind.HELLO,),
    Kind.HELLO: (Kind.PREPARE, Kind.START),
    Kind.PREPARE: (Kind.START,),
    Kind.START: (Kind.READY, Kind.FAILED),
    Kind.READY: (Kind.STEP, Kind.READ, Kind.FINISH),
    Kind.STEP: (Kind.CONTROL, Kind.FAILED),
    Kind.CONTROL: (Kind.STEP, Kind.READ, Kind.FINISH),
    Kind.READ: (Kind.VALUE, Kind.FAILED),
    Kind.VALUE: (Kind.STEP, Kind.READ, Kind.FINISH),
    Kind.FAILED: (Kind.FINISH,),
    Kind.FINISH: (Kind.FINISHED,),
    Kind.FINISHED: (),
}
"""What may follow each message. The model server begins, and the two ends take turns. PREPARE has no answer."""


class Header(NamedTuple):
    kind: Kind
    number: int
    json_bytes: int
    array_bytes: int


class Hello(NamedTuple):
    version: int
    agent: str
    pid: int
    utc: float
    token: str | None = None


class Conversation:
    """One end's view of a connection. Messages are numbered from 0, so a late answer cannot pass for a new one."""

    def __init__(self, greeted: bool = False) -> None:
        """`greeted`: the hello was already exchanged, for example because the daemon has read it."""
        self.last = Kind.HELLO if greeted else None
        self._number = int(greeted)

    def encode(self, kind: Kind, fields: dict[str, Any], array_bytes: int = 0) -> bytes:
        """Encode a message's header and JSON. The caller sends the arrays next."""
        body = json.dumps(fields, separators=(",", ":"), default=_plain).encode()
        header = Header(kind, self._number, len(body), array_bytes)
        self._advance(header)
        return HEADER.pack(MAGIC, VERSION, *header) + body

    def accept(self, data: bytes | bytearray) -> Header:
        """Check the peer's header, before anything is allocated for what it announces."""
        magic, version, kind, *rest = HEADER.unpack(data)
        if magic != MAGIC:
            raise WireError(f"the peer does not use loopd's protocol: its message begins {bytes(data[:8])!r}")
        if version != VERSION:
            raise WireError(f"the peer uses protocol version {version}, not {VERSION}. Use the same loopd at both ends")
        if kind not in MOVES:
            raise WireError(f"there is no message of kind {kind}")
        header = Header(Kind(kind), *rest)
        self._advance(header)
        return header

    def _advance(self, header: Header) -> None:
        name = header.kind.name
        if header.kind not in MOVES[self.last]:
            raise WireError(f"{name} cannot {'follow ' + self.last.name if self.last else 'come first'}")
        if header.number != self._number:
            raise WireError(f"{name} has the number {header.number}, but {self._number} was expected")
        _check_length(name, "JSON", header.json_bytes, MAX_HELLO_BYTES if header.kind is Kind.HELLO else MAX_JSON_BYTES)
        _check_length(name, "arrays", header.array_bytes, MAX_ARRAY_BYTES if header.kind is Kind.STEP else 0)
        self.last, self._number = header.kind, self._number + 1


def _check_length(name: str, what: str, length: int, limit: int) -> None:
    if length > limit:
        raise WireError(f"{name} has {length} bytes of {what}, over the limit of {limit}")


def _plain(value: Any) -> Any:
    """numpy's scalars and arrays, as JSON can hold them."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")
    return value.tolist()


def decode_fields(body: bytes | bytearray) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise WireError(f"a message is not valid JSON: {error}") from error
    if not isinstance(fields, dict):
        raise WireError("a message is not a JSON object")
    return fields


def encode_hello(hello: Hello) -> bytes:
    return Conversation().encode(Kind.HELLO, hello._asdict())


def hello_length(header: bytes) -> int:
    """How many bytes of the hello follow its header, which is the first `HEADER.size` bytes of a connection."""
    return Conversation().accept(header).json_bytes


_HELLO_TYPES = {"version": (int,), "agent": (str,), "pid": (int,), "utc": (int, float), "token": (str, type(None))}


def decode_hello(body: bytes) -> Hello:
    fields = decode_fields(body)
    for name, types in _HELLO_TYPES.items():
        if type(fields.get(name)) not in types:
            raise WireError(f"the hello's {name} is missing, or of the wrong type")
    return Hello._make(fields.get(name) for name in Hello._fields)
