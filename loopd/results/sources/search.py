"""Finding the results files among the files and folders that the user named."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from loopd.contract.results import RESULTS_FILE
from loopd.errors import InputError
from loopd.formats.results import NotResultsError, Record, ResultsFile, read_results
from loopd.formats.routes import Route
from loopd.journal.attempt_files import DATA
from loopd.results.sources.result_set import METRICS, PER_ROUTE
from loopd.text import some

MAX_FILES = 200_000


@dataclass
class Found:
    roots: Sequence[Path]
    """What the user named."""
    files: dict[Path, ResultsFile] = field(default_factory=dict)
    unreadable: dict[Path, str] = field(default_factory=dict)
    others: dict[Path, str] = field(default_factory=dict)
    """JSON files of other kinds, and why each is not a results file."""
    metrics: dict[str, Path] = field(default_factory=dict)


def search(paths: Sequence[Path]) -> Found:
    """Read every results file in or under `paths`. Bad files are listed and left out. Raises if no file is good."""
    found = Found(paths)
    for path in _candidates(paths):
        if path.name == METRICS:
            found.metrics.update(dict.fromkeys(path.absolute().parent.parts, path))
            continue
        try:
            found.files[path] = read_results(path)
        except NotResultsError as error:
            found.others[path] = str(error)
        except InputError as error:
            found.unreadable[path] = str(error)
    if not found.files:
        nothing = f"{some(paths)}: no results file here. Name an evaluator's .json files, or the folder they are in."
        raise InputError("\n".join([*found.unreadable.values(), *found.others.values()][:10]) or nothing)
    return found


def _candidates(paths: Sequence[Path]) -> list[Path]:
    listed = list(islice((file for path in paths for file in _json_files(path)), MAX_FILES + 1))
    if len(listed) > MAX_FILES:
        raise InputError(f"{some(paths)}: over the limit of {MAX_FILES} JSON files. Name the results' own folder.")
    return list({os.path.realpath(path): path for path in listed}.values())


def _json_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=_cannot_list):
        # Hidden files are editors' and archivers' copies.
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if {DATA, PER_ROUTE} <= {*folders} and RESULTS_FILE in names:
            folders.remove(DATA)  # In an export, this folder holds the data that the agent collected.
        files = (Path(folder, name) for name in sorted(names) if name.lower().endswith(".json") and name[0] != ".")
        yield from (file for file in files if not file.is_fifo())


def _cannot_list(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot list the folder: {error.strerror}. Check its permissions.") from error


def with_route_names(found: Found, routes: Sequence[Route]) -> Found:
    """Resolve the ids that several route files share, from the route file's name in each results file's path."""
    sharing: dict[str, list[Route]] = {}
    for route in routes:
        if route.id != route.id_in_file:
            sharing.setdefault(route.id_in_file, []).append(route)

    def named(record: Record, path: Path) -> Record:
        if record.loopd or record.route not in sharing:
            return record
        for part in reversed(path.absolute().with_suffix("").parts):
            if meant := [route for route in sharing[record.route] if _has_word(part, route.file.stem)]:
                longest = max(len(route.file.stem) for route in meant)
                meant = [route for route in meant if len(route.file.stem) == longest]
                if len(meant) > 1:
                    meant = [route for route in meant if route.file.parent.name in path.absolute().parts]
                if len(meant) == 1:
                    return record.for_route(meant[0].id)
        raise InputError(
            f"{path}: its route {record.route!r} could come from {some([r.file for r in sharing[record.route]])}. "
            "Name each results file, or its folder, after its route file."
        )

    files = {
        path: file.model_copy(update={"records": [named(record, path) for record in file.records]})
        for path, file in found.files.items()
    }
    return replace(found, files=files)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text))
