"""Writing a site, or bringing one up to date. Only files that would change are written."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from loopd import __version__
from loopd.contract.speech import WORDS
from loopd.errors import InputError
from loopd.journal.attempt_files import PLAN, clips_in
from loopd.journal.state import Attempt
from loopd.journal.trace import TRACE
from loopd.results.report import build_report
from loopd.results.sources.result_set import ResultSet
from loopd.results.stamps import Stamps, stamps_by_attempt
from loopd.views.site.addresses import INDEX, Site, point_address, run_keys
from loopd.views.site.drive import FORMAT, drive, facts
from loopd.views.site.overview import Data, overview, pairs_of
from loopd.views.tables.curve import curve_svg
from loopd.views.tables.page import as_html

STATIC = Path(__file__).with_name("static")
MARKER = ".loopd-site"

Work = Sequence[tuple[ResultSet, Attempt]]


def write_site(sets: Sequence[ResultSet], folder: Path, progress: Callable[[Work], Iterable[Any]] = iter) -> Path:
    """Every set must be from a run, read to `Depth.WHOLE`. Returns the first page."""
    try:
        _claim(folder)
        keys, stamps = run_keys(sets), {}
        for run, state in {one.run_folder: one.run for one in sets}.items():
            assert run and state
            stamps[run] = stamps_by_attempt(state)
        report = build_report(sets)
        curves = [curve_svg(report, curve, partial(point_address, report)) for curve in report.curves]
        first_page: Data = {**overview(sets), "curves": curves}
        kept = set(_write_pairs(sets, first_page["agents"], folder))
        work = [(results, attempt) for results in sets for attempt in results.attempts]
        for results, attempt in progress(work):
            run = results.run_folder
            assert run
            kept.update(_write_attempt(results, attempt, stamps[run], keys[run], folder / "data" / keys[run]))
        _write(folder / "overview.js", _script("overview", first_page))
        site = Site(page=INDEX, alerts=[alert for run in first_page["runs"].values() for alert in run["alerts"]])
        _write(folder / "report.html", as_html(report, site=site).encode())
        for file in STATIC.iterdir():
            _write(folder / file.name, file.read_bytes())
        for stale in set(folder.glob("data/*/*")) - kept:
            stale.unlink()
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}. Choose another folder with --to.") from error
    return folder / INDEX


def _claim(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / MARKER).exists():
        if any(folder.iterdir()):
            raise InputError(f"{folder} holds files that `loopd show` did not write. Choose a new or empty folder.")
        (folder / MARKER).touch()


def _write_pairs(sets: Sequence[ResultSet], agents: Sequence[Data], folder: Path) -> Iterator[Path]:
    """Write a file for each agent, with its pairs with every other agent. A page loads only the file that it needs."""
    found: list[Data] = [{} for _ in sets]
    for a, b, one in pairs_of(sets):
        found[a][agents[b]["key"]] = one
        swapped = {"pairs": [pair[::-1] for pair in one["pairs"]], "unpaired": one["unpaired"][::-1]}
        found[b][agents[a]["key"]] = one | swapped
    for number, agent in enumerate(agents):
        name = f"{agent['run']}/pairs-{number}"
        _write(file := folder / "data" / f"{name}.js", _script(name, found[number]))
        yield file


def _write_attempt(results: ResultSet, attempt: Attempt, stamps: Stamps, run: str, to: Path) -> list[Path]:
    assert results.run and results.run_folder
    source, script = results.run_folder / attempt.started.folder, to / f"{attempt.id}.js"
    clips = clips_in(source)
    known = facts(attempt, stamps[attempt.id], clips)
    # The first line is a digest of the inputs of the file, so that a refresh need not read the trace.
    sizes = [file.stat().st_size if file.exists() else 0 for file in (source / TRACE, source / PLAN, source / WORDS)]
    inputs = [
        __version__,
        FORMAT,
        known,
        sizes,
        attempt.started.utc,
        len(attempt.infractions),
        len(attempt.notes + attempt.facts),
    ]
    digest = hashlib.sha256(to_json([inputs, attempt.last_stall])).hexdigest()
    heading = f"// {digest}\n".encode()
    if _first_line(script) != heading:
        data = known | drive(attempt, results.run.routes[attempt.task.route], source)
        _write(script, heading + _script(f"{run}/{attempt.id}", data))
    videos = [to / f"{attempt.id}-{clip.name}" for clip in clips]
    for clip, video in zip(clips, videos, strict=True):
        _share(source / clip.name, video)
    return [script, *videos]


def _script(name: str, data: object) -> bytes:
    """Wrap the data in a script, because a page that was opened from a file may load scripts, but not JSON."""
    return b"receive(%b, %b);\n" % (to_json(name), to_json(data, inf_nan_mode="null"))


def _first_line(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.readline()
    except FileNotFoundError:
        return b""


def _write(file: Path, content: bytes) -> None:
    """Replace the file atomically, so that a browser never reads a partly written file."""
    if not file.exists() or file.read_bytes() != content:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f"{file.name}.{os.getpid()}.partial")
        draft.write_bytes(content)
        draft.replace(file)


def _share(clip: Path, copy: Path) -> None:
    """Hard-link the clip, to save disk space. Copy it if that fails, such as across file systems."""
    if not copy.exists() or copy.stat().st_size != clip.stat().st_size:
        copy.unlink(missing_ok=True)
        try:
            copy.hardlink_to(clip)
        except OSError:
            shutil.copyfile(clip, copy)
