"""Writing a bundle. Only the files named here go in, and each text that a program wrote is masked first."""

import contextlib
import json
import os
import re
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from pydantic_core import from_json, to_json

from loopd import __version__
from loopd.contract.inputs import PINNED
from loopd.contract.secrets import MASK, Mask, is_random, mask_for, secrets_in
from loopd.errors import InputError
from loopd.formats.results import read_json
from loopd.journal import events as ev
from loopd.journal.attempt_files import PLAN, clips_in, read_plan
from loopd.journal.facts import Depth
from loopd.journal.masking import mask_of_run, masked
from loopd.journal.reader import LogReader, is_live, run_folder
from loopd.journal.trace import TRACE
from loopd.judge.driver import FALLBACK
from loopd.results.bundle.anonymous import Anonymiser
from loopd.results.bundle.archive import BadArchive, Packer, chunks_of
from loopd.results.bundle.comparisons import Comparisons, all_sets, comparisons_of
from loopd.results.bundle.manifest import (
    ALONE,
    CODE,
    MANIFEST,
    ListedAttempt,
    Manifest,
    Manifests,
    Place,
    distinct_names,
    evaluator_digests,
    model_digests,
)
from loopd.results.export import export
from loopd.results.sources.result_set import METRICS, ResultSet, metrics_in
from loopd.results.sources.runs import sets_of_run
from loopd.schedule import counted_attempts

_JSON_TEXT = re.compile(r'"(?:[^"\\]|\\.)*+"')
_QUOTED = re.compile(r"""(?<=["'])[\w+/=.-]+(?=["'])""")
_ABSOLUTE = re.compile(r"""(?<=[\s"'=])~?/[\w.-]+/[^\s"']*""")
_REPEATING = ev.WaitBegan | ev.WaitEnded | ev.Note
_LABELS = {"utc", "mono", "slot", "attempt", "wait"}
_MOST_REMEMBERED = 5_000
_EFFORT = 4
"""Deflate's level. The usual 6 takes twice as long, and makes the zip only 5% smaller."""

Pages = Callable[[Sequence[ResultSet], Sequence[Manifest], Comparisons], dict[str, str]]
"""A function that returns the files for people to read, by name. It gets one manifest for each run."""


@dataclass(frozen=True)
class Made:
    sets: list[ResultSet]
    traces: int
    clips: int
    comparisons: int
    warnings: list[str]


def make_bundle(
    logs: Sequence[Path], to: Path, pages: Pages, *, anonymous: bool = False, clips: bool = False, code: bool = False
) -> Made:
    """Write the bundle to `to` atomically. An existing file is never replaced."""
    for number, log in enumerate(logs):
        if is_live(log):
            raise InputError(f"{log}: the run is still going. Wait for its end, or stop it with `loopd stop`.")
        if any(map(log.samefile, logs[:number])):
            raise InputError(f"{log}: this run is named twice. Name each run once.")
    if os.path.lexists(to):
        raise InputError(f"{to} is already there. Remove it, or name another file with --to.")
    names = distinct_names(f"run{number}" if anonymous else log.stem for number, log in enumerate(logs, start=1))
    sources = list(map(_Source, logs, map(Place.of, names) if len(logs) > 1 else [ALONE]))
    sharing = _Sharing(sources, anonymous)
    try:
        to.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".loopd-", dir=to.absolute().parent) as scratch:
            # Working from inside the folder keeps its path out of the report and its messages.
            with contextlib.chdir(scratch), ZipFile("bundle.zip", "x", compresslevel=_EFFORT) as archive:
                packer = Packer(archive)
                if code:
                    _add_code(packer, sources, sharing)
                made = _fill(packer, sources, sharing, pages, clips)
            os.rename(Path(scratch, "bundle.zip"), to)
    except BadArchive as error:
        advice = " Leave out --clips." if clips else ""
        raise InputError(f"{to}: `loopd audit` would refuse this bundle: {error}.{advice}") from error
    except OSError as error:
        raise InputError(f"{error.filename or to}: cannot write the bundle: {error.strerror}.") from error
    return made


class _Source:
    """A run that goes into the bundle."""

    def __init__(self, log: Path, place: Place) -> None:
        self.log, self.folder, self.place, self.events = log.absolute(), run_folder(log).resolve(), place, 0
        state = LogReader(log).fold(Depth.BRIEF)
        self.code = {digest for baseline in state.baselines.values() for digest in baseline.code.values()}
        self.attempts = [attempt.started.folder for attempt in state.attempts.values()]
        self.counted = [attempt.started.folder for attempt in counted_attempts(state)]
        """`attempts` and `counted` hold the attempts' folders."""
        self.distinct_lines = dict.fromkeys(gist or to_json(event) for event, gist in self._events())
        self.warnings = list(filter(None, [self.reader.warning()]))
        # Release 15b5e12 masked nothing. A secret that is recognised in one line is masked in all the others too.
        secrets = chain.from_iterable(map(secrets_in, map(from_json, self.distinct_lines)))
        self.secrets = [*secrets, *mask_for(self._config(state.config_path or "")).spellings, *self._token()]

    def log_lines(self, sharing: "_Sharing") -> Iterator[bytes]:
        shared: dict[bytes, dict[str, Any]] = {}
        for event, gist in self._events():
            line = shared.get(gist) or sharing.event(event)
            if gist and len(shared) < _MOST_REMEMBERED:
                shared[gist] = line
            if isinstance(event, ev.RunStarted) and (sharing.anonymiser or self.place != ALONE):
                line["name"] = self.place.name
            self.events += 1
            yield to_json(line | {name: value for name in _LABELS if (value := getattr(event, name, "")) != ""}) + b"\n"

    def _events(self) -> Iterator[tuple[ev.Event, bytes]]:
        """Yield each event with a cache key, or with b"" if it has none.

        Most lines are waits and notes that differ only in their labels. Their key is the JSON without the labels.
        """
        self.reader = LogReader(self.log)
        for event in chain([self.reader.header], self.reader.read()):
            yield event, to_json(event, exclude=_LABELS) if isinstance(event, _REPEATING) else b""

    def holds(self, path: Path) -> bool:
        """Whether this is a real file in the run's folder. An agent could leave a link there to any other file."""
        return path.is_file() and path.resolve() == path and path.is_relative_to(self.folder)

    def _config(self, path: str) -> dict[str, Any]:
        """Read the run's config for its secrets. The log lacks the values in `env`, but a message may quote them."""
        if not os.path.isfile(path):
            return {}
        try:
            return tomllib.loads(Path(path).read_text("utf-8-sig"))
        except (OSError, ValueError):
            self.warnings.append(f"{path} cannot be read, so its secrets are masked only where they look like secrets.")
            return {}

    def _token(self) -> list[str]:
        return (self.folder / "token").read_text().split() if os.access(self.folder / "token", os.R_OK) else []


class _Sharing:
    """Masks and anonymises text. All runs of a bundle share one instance, so that their comparison stays true."""

    def __init__(self, sources: Sequence[_Source], anonymous: bool) -> None:
        self._mask = Mask([secret for source in sources for secret in source.secrets])
        events = (from_json(line) for source in sources for line in source.distinct_lines)
        self.anonymiser = Anonymiser(events, *(source.log.stat().st_uid for source in sources)) if anonymous else None
        self.text = cache(self._text)

    def event(self, event: ev.Event) -> dict[str, Any]:
        line: dict[str, Any] = from_json((event := masked(event, self._mask)).model_dump_json())
        if line.get("record"):  # with the fields that a fork adds
            line["record"] = self._mask.within(line["record"])
        if "fingerprint" in line:
            line["fingerprint"] = {self._mask(key): self._mask(text) for key, text in line["fingerprint"].items()}
        if notify := line.get("config", {}).get("recovery", {}).get("notify"):
            notify[1:] = [MASK for _ in notify[1:]]
        return self.anonymiser.fields(event, line) if self.anonymiser else line

    def json_text(self, document: bytes) -> bytes:
        """Mask only the strings of a JSON document, so that its numbers keep every digit."""
        shared = cache(lambda quoted: json.dumps(self.text(json.loads(quoted, strict=False))))
        return _JSON_TEXT.sub(lambda found: shared(found[0]), document.decode(errors="replace")).encode()

    def _text(self, text: str) -> str:
        return self.anonymiser.text(self._mask(text)) if self.anonymiser else self._mask(text)

    def code_text(self, text: str) -> str:
        if not self.anonymiser:
            return self._mask(text)
        return self.anonymiser.names(_ABSOLUTE.sub(lambda path: self.text(path[0]), self._mask(text)))


def _fill(packer: Packer, sources: Sequence[_Source], sharing: _Sharing, pages: Pages, with_clips: bool) -> Made:
    """The results and the pages are made from the bundle's own masked logs, so they can reveal nothing more."""
    runs, manifests, traces, clips = {}, {}, 0, 0
    for source in sources:
        place, ticks = source.place, _add_drives(packer, source, sharing)
        traces, clips = traces + len(ticks), clips + (_add_clips(packer, source) if with_clips else 0)
        runs[place.name] = sets = sets_of_run(place.log, Depth.FIGURES if place == ALONE else Depth.WHOLE)
        export(sets, place.results)
        for path in sorted(filter(Path.is_file, place.results.rglob("*"))):
            packer.add(path, chunks_of(path))
        manifests[place.name] = _manifest(sets, source, ticks, anonymous=bool(sharing.anonymiser))
    sets, (comparisons, refusals) = all_sets(runs), comparisons_of(runs)
    stated = manifests[ALONE.name] if len(runs) == 1 else Manifests(runs=manifests)
    for path, content in {Path(MANIFEST): stated, **comparisons}.items():
        packer.add(path, [content.model_dump_json(indent=1).encode()])
    for name, text in pages(sets, list(manifests.values()), comparisons).items():
        packer.add(name, [text.encode()])
    packer.finish()
    revealing = sharing.anonymiser.revealing_names() if sharing.anonymiser else []
    warnings = [warning for source in sources for warning in source.warnings] + refusals
    warnings += [f"The name {name!r} contains a user or host name, and stays in the bundle." for name in revealing]
    return Made(sets, traces, clips, len(comparisons), warnings)


def _add_drives(packer: Packer, source: _Source, sharing: _Sharing) -> dict[str, int]:
    """Add the log and the traces. Return each trace's number of ticks, by its attempt's folder."""
    source.place.log.parent.mkdir(exist_ok=True)
    with source.place.log.open("wb") as log:
        log.writelines(source.log_lines(sharing))
    packer.add(source.place.log, chunks_of(source.place.log))
    _copy_metrics(source, sharing)
    traced = (folder for folder in _attempt_folders(source) if source.holds(source.folder / folder / TRACE))
    return {folder: _add_attempt(packer, source, sharing, folder) for folder in traced}


def _add_clips(packer: Packer, source: _Source) -> int:
    found = (
        Path(folder, clip.name) for folder in _attempt_folders(source) for clip in clips_in(source.folder / folder)
    )
    clips = [clip for clip in found if source.holds(source.folder / clip)]
    for clip in clips:
        packer.add(run_folder(source.place.log) / clip, chunks_of(source.folder / clip))
    return len(clips)


def _add_code(packer: Packer, sources: Sequence[_Source], sharing: _Sharing) -> None:
    """Add each pinned file once, under its digest in the manifest.

    Random-looking strings are masked, since a key in the code may be assigned to any name.
    """
    added = set[str]()
    for source in sources:
        for digest in sorted(source.code - added):
            if not source.holds(path := source.folder / PINNED / digest):
                source.warnings.append(f"{path} is missing, so that file of the code is left out.")
                continue
            text = path.read_bytes().decode(errors="surrogateescape")
            shared = _QUOTED.sub(lambda found: MASK if is_random(found[0]) else found[0], sharing.code_text(text))
            packer.add(CODE / f"{digest}.py", [shared.encode(errors="surrogateescape")])
            added.add(digest)
        if not source.code:
            source.warnings.append(f"The run {source.log.stem} has pinned no code, so the bundle holds none of it.")


def _attempt_folders(source: _Source) -> list[str]:
    """The attempts' folders, including those that the log does not mention, so that an audit can see them."""
    on_disk = (str(path.parent.relative_to(source.folder)) for path in source.folder.glob(f"attempts/[0-9]*/{TRACE}"))
    return sorted({*on_disk, *source.attempts})


def _add_attempt(packer: Packer, source: _Source, sharing: _Sharing, folder: str) -> int:
    """Add an attempt's files, and return its number of ticks. The ticks' lines hold no text, so they are not masked."""
    stored, shared = source.folder / folder, run_folder(source.place.log) / folder
    with (stored / TRACE).open("rb") as file:
        header, ticks = file.readline(), file.read()
    packer.add(shared / TRACE, [sharing.json_text(header), ticks[: ticks.rfind(b"\n") + 1]])
    if source.holds(stored / FALLBACK):
        said = (stored / FALLBACK).read_text("utf-8", "replace")
        packer.add(shared / FALLBACK, [sharing.text(mask_of_run(source.folder, said)(said)).encode()])
    if source.holds(stored / PLAN):
        packer.add(shared / PLAN, [read_plan(stored).model_dump_json().encode()])
    return ticks.count(b"\n")


def _copy_metrics(source: _Source, sharing: _Sharing) -> None:
    """Put each counted attempt's metrics where the export and the report look for them."""
    for folder in source.counted:
        if (path := metrics_in(source.folder / folder)) and source.holds(path := path.resolve()):
            copy = run_folder(source.place.log) / folder / METRICS
            if path.name == METRICS and copy.resolve().is_relative_to(Path.cwd()):
                _copy_json(source, sharing, path, copy)


def _copy_json(source: _Source, sharing: _Sharing, path: Path, copy: Path) -> None:
    """Copy a JSON file with its strings masked. A file that is not JSON cannot be masked, so it is left out."""
    try:
        content = json.dumps(read_json(path, "metrics file"))
    except InputError:
        source.warnings.append(f"{path} is incomplete or not JSON, and is left out.")
    else:
        copy.parent.mkdir(parents=True)
        copy.write_bytes(sharing.json_text(content.encode()))


def _manifest(sets: Sequence[ResultSet], source: _Source, ticks: dict[str, int], *, anonymous: bool) -> Manifest:
    state = sets[0].run
    assert state
    return Manifest(
        loopd=__version__,
        anonymous=anonymous,
        events=source.events,
        torn_lines=len(source.reader.damaged),
        attempts={
            number: ListedAttempt(
                ticks.get(one.started.folder), one.record.scores.score_composed if one.record else None
            )
            for number, one in state.attempts.items()
        },
        models=model_digests(state),
        evaluator=evaluator_digests(state),
    )
