"""Writes and reads a bundle's zip. A zip is untrusted, so its names and sizes are checked before it is unpacked."""

import hashlib
import io
import re
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from loopd.errors import InputError
from loopd.results.bundle.manifest import MANIFEST, SUMS

MAX_FILES = 100_000
MAX_FILE_BYTES = 2**30
MAX_BYTES = 32 * 2**30
MAX_RATIO = 100
"""The limit on unpacked ÷ packed size, for the zip and for each file. Traces reach about 20."""
_ANY_RATIO_BYTES = 16 * 2**20
_MAX_DIRECTORY_BYTES = 64 * 2**20
_MAX_DEPTH = 16
_CHUNK = 2**20

_DIRECTORY_ENTRY = b"PK\x01\x02"
_ENCRYPTED = 0x1
_ADDED_BY_A_DESKTOP = re.compile(r"__MACOSX|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")


class BadArchive(Exception):
    """The text says what is wrong with the zip."""


class Packer:
    """Writes files with no owner and no date, and keeps their digests."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._sums: dict[str, str] = {}

    def add(self, name: str | Path, chunks: Iterable[bytes]) -> None:
        name, digest, size = str(name), hashlib.sha256(), 0
        self._archive.compression = ZIP_STORED if name.endswith(".mp4") else ZIP_DEFLATED
        with self._archive.open(name, "w") as file:
            for chunk in chunks:
                if (size := size + file.write(chunk)) > MAX_FILE_BYTES:
                    raise BadArchive(f"{name} is over the limit of {_mib(MAX_FILE_BYTES)}")
                digest.update(chunk)
        self._archive.getinfo(name).external_attr = (stat.S_IFREG | 0o644) << 16
        self._sums[name] = digest.hexdigest()

    def finish(self) -> None:
        """Add the digests, as `sha256sum` writes them. Raises `BadArchive` if an audit would refuse the zip."""
        self.add(SUMS, ["".join(f"{digest}  {name}\n" for name, digest in sorted(self._sums.items())).encode()])
        entries = self._archive.infolist()
        _check_sizes(entries, sum(entry.compress_size for entry in entries))


def chunks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(_CHUNK), b"")


def stated_sums(folder: Path) -> dict[str, str]:
    lines = re.findall(r"^([0-9a-f]{64}) [ *](?:\./)?(.+)$", (folder / SUMS).read_text("utf-8-sig"), re.MULTILINE)
    return {name: digest for digest, name in lines}


def unpack(path: Path, scratch: Path) -> dict[str, str]:
    """Write the bundle's files into the empty folder `scratch`, and return their digests by name."""
    try:
        with _LimitedFile(path) as file, ZipFile(file) as archive:
            file.is_listing = False
            entries = _by_name(archive.infolist())
            size = _check_sizes(list(entries.values()), path.stat().st_size)
            if not {MANIFEST, SUMS} <= entries.keys():
                raise BadArchive(f"it lacks {MANIFEST} or {SUMS}, so `loopd bundle` did not write it")
            if size > shutil.disk_usage(scratch).free:
                raise InputError(
                    f"{path}: it unpacks to {_mib(size)}, which does not fit in {scratch.parent}. "
                    "Set TMPDIR to a larger disk."
                )
            return {name: _extract(archive, entry, scratch / name) for name, entry in entries.items()}
    except BadArchive as error:
        raise InputError(f"{path}: refused: {error}. Ask for the zip as `loopd bundle` wrote it.") from error
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
        reason = f"{error!s:.200}" or "it ends early"
        raise InputError(f"{path}: damaged, or not a zip: {reason}. Copy it again, or ask for a new one.") from error
    except OSError as error:
        raise InputError(
            f"{path}: cannot unpack it: {error.strerror}. Check the path, or ask for a new one."
        ) from error


class _LimitedFile(io.FileIO):
    """Limits the zip's list of files. zipfile parses the whole list at once, whatever count the zip states."""

    is_listing = True

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MAX_DIRECTORY_BYTES:
            raise BadArchive(f"its list of files is over the limit of {_mib(_MAX_DIRECTORY_BYTES)}")
        data = super().read(size)
        if self.is_listing and data.count(_DIRECTORY_ENTRY) > MAX_FILES:
            raise BadArchive(f"it has more than the limit of {MAX_FILES:,} files")
        return data


def _by_name(entries: list[ZipInfo]) -> dict[str, ZipInfo]:
    """The entries by name, without what a desktop adds when it zips a folder again: its own files and a top folder."""
    files: dict[tuple[str, ...], ZipInfo] = {}
    for entry in entries:
        name = entry.orig_filename.replace("\\", "/")  # as Windows PowerShell writes them
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        if problem := _problem(entry, name, parts):
            raise BadArchive(f"{name!r:.120} {problem}")
        if parts in files:
            raise BadArchive(f"{name!r:.120} is in the zip twice")
        if parts and not name.endswith("/") and not any(map(_ADDED_BY_A_DESKTOP.fullmatch, parts)):
            files[parts] = entry
    while len({parts[0] for parts in files}) == 1 and all(len(parts) > 1 for parts in files):
        files = {parts[1:]: entry for parts, entry in files.items()}
    return {"/".join(parts): entry for parts, entry in files.items()}


def _problem(entry: ZipInfo, name: str, parts: tuple[str, ...]) -> str | None:
    if name.startswith("/") or ".." in parts or any(re.match(r"[A-Za-z]:", part) for part in parts):
        return "names a place outside the bundle"
    if len(parts) > _MAX_DEPTH or not name.isprintable():
        return "is not a valid name for a file in a bundle"
    if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a device"
    if entry.flag_bits & _ENCRYPTED:
        return "is encrypted"
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile cannot limit other methods' output
        return "is not compressed with Deflate"
    return None


def _check_sizes(entries: list[ZipInfo], packed: int) -> int:
    """Check the stated sizes. That is enough: zipfile reads no more than is stated, and then finds a wrong checksum."""
    if len(entries) > MAX_FILES:
        raise BadArchive(f"it has more than the limit of {MAX_FILES:,} files")
    total = sum(entry.file_size for entry in entries)
    files = [(f"{entry.filename!r:.120}", entry.file_size, entry.compress_size, MAX_FILE_BYTES) for entry in entries]
    for what, size, packed_size, limit in [*files, ("it", total, packed, MAX_BYTES)]:
        if size > limit:
            raise BadArchive(f"{what} unpacks to {_mib(size)}, over the limit of {_mib(limit)}")
        if size > max(MAX_RATIO * packed_size, _ANY_RATIO_BYTES):
            raise BadArchive(f"{what} unpacks to {_mib(size)}, over the limit of {MAX_RATIO} times its packed size")
    return total


def _extract(archive: ZipFile, entry: ZipInfo, to: Path) -> str:
    to.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with archive.open(entry) as source, to.open("xb") as file:
        while chunk := source.read(_CHUNK):
            file.write(chunk)
            digest.update(chunk)
    return digest.hexdigest()


def _mib(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"
