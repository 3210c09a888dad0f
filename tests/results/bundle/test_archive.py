import stat
import struct
import tempfile
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

from loopd.errors import InputError
from loopd.results.bundle import archive
from loopd.results.bundle.check import audit_bundle
from tests.support.bundles import files_of, stored_run, write_zip

_FIELDS = {"flags": (8, "<H"), "size": (24, "<I")}  # of an entry in a zip's directory


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return files_of(stored_run(tmp_path_factory.mktemp("run")))


@pytest.fixture
def path(tmp_path, monkeypatch, files):
    """An honest bundle. Afterwards, nothing else may be beside it, or left in the scratch folder."""
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield write_zip(tmp_path / "a.zip", files)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "scratch"]


def refusal(path):
    with pytest.raises(InputError) as refused:
        audit_bundle(path)
    return str(refused.value)


def add(path, name, content=b"x", **claims):
    """`claims` overwrite what the zip's directory says of the file."""
    with ZipFile(path, "a", ZIP_DEFLATED) as zipped:
        zipped.writestr(name, content)
    data = bytearray(path.read_bytes())
    for field, value in claims.items():
        offset, form = _FIELDS[field]
        struct.pack_into(form, data, data.rindex(b"PK\x01\x02") + offset, value)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["../x", "run/../../../x", "..\\x", "{here}/x", "C:\\x"])
def test_a_name_outside_the_bundle_is_refused(path, name):
    assert "names a place outside the bundle" in refusal(add(path, name.format(here=path.parent)))


@pytest.mark.parametrize(
    ("name", "claims", "expected"),
    [
        ("./run.log", {}, "is in the zip twice"),
        ("run.log/x", {}, "cannot unpack it"),
        ("a/" * 20 + "x", {}, "is not a valid name for a file"),
        ("x", {"flags": 1}, "is encrypted"),
        ("x", {"size": 2**31}, "over the limit of 1,024 MiB"),
    ],
)
def test_an_entry_that_no_bundle_has_is_refused(path, name, claims, expected):
    assert expected in refusal(add(path, name, **claims))


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [("external_attr", stat.S_IFLNK << 16, "is a link"), ("compress_type", ZIP_BZIP2, "not compressed with Deflate")],
)
def test_a_link_and_another_compression_are_refused(path, field, value, expected):
    setattr(entry := ZipInfo("x"), field, value)
    assert expected in refusal(add(path, entry))


@pytest.mark.parametrize(("claims", "expected"), [({}, "100 times its packed size"), ({"size": 10}, "damaged")])
def test_a_file_that_unpacks_too_far_is_refused_whatever_it_claims(path, claims, expected):
    assert expected in refusal(add(path, "x", bytes(20 * 2**20), **claims))


@pytest.mark.parametrize(("limit", "expected"), [("MAX_FILES", "limit of 10 files"), ("MAX_BYTES", "it unpacks to")])
def test_too_many_files_or_bytes_are_refused(path, monkeypatch, limit, expected):
    monkeypatch.setattr(archive, limit, 10)
    assert expected in refusal(path)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: data[:99] + bytes(9) + data[108:]]
)
def test_a_damaged_zip_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    assert "damaged, or not a zip" in refusal(path)


def test_another_zip_is_refused(path):
    assert "`loopd bundle` did not write it" in refusal(write_zip(path, {"paper.pdf": ""}))


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_a_bundle_that_a_desktop_zipped_again_is_read(path, files, separator):
    added = dict.fromkeys(["my run/", "my run/.DS_Store", "__MACOSX/my run/._run.log", "my run/run/Thumbs.db"], "")
    again = added | {f"my run/{name}": content for name, content in files.items()}
    result = audit_bundle(write_zip(path, {name.replace("/", separator): data for name, data in again.items()}))
    assert (result.findings, result.bundle.traces) == ([], 5)
