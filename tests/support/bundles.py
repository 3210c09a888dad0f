"""Bundles, and what a forger would do to them."""

import hashlib
import json
import shutil
from zipfile import ZIP_DEFLATED, ZipFile

from loopd.results.bundle.check import audit_bundle
from loopd.results.bundle.make import make_bundle
from tests.support import ROOT


def stored_run(folder):
    """The release's: a crash, a foreign driver, a void and a resume. Attempts 4 and 5 count."""
    shutil.copytree(ROOT / "tests" / "stored" / "v1", folder / "v1")
    return shutil.copy(ROOT / "tests" / "stored" / "v1.log", folder / "v1.log")


def read_zip(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, files):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def files_of(log, **options):
    """Those of its bundle, less the pages for people, which are slow to draw."""
    make_bundle([log], to := log.with_suffix(".zip"), lambda *_: {}, **options)
    files = read_zip(to)
    to.unlink()
    return files


def audited(folder, files):
    """With the digests made anew."""
    sums = (f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items() if name != "SHA256SUMS")
    return audit_bundle(write_zip(folder / "audited.zip", files | {"SHA256SUMS": "".join(sums)}))


def lines_of(content):
    return [json.loads(line) for line in content.splitlines()]


def as_lines(lines):
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()


def edit_lines(path, change):
    lines = lines_of(path.read_bytes())
    change(lines)
    path.write_bytes(as_lines(lines))


def ending(lines, attempt):
    return next(line for line in lines if line["event"] == "attempt_ended" and line["attempt"] == attempt)
