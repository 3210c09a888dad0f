"""Finding the results files among the files and folders that the user named."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from loopd.errors import InputError
from loopd.formats.results import NotResultsError, ResultsFile, read_results
from loopd.results.sources.result_set import METRICS
from loopd.text import some

MAX_FILES = 200_000


@dataclass
class Found:
    files: dict[Path, ResultsFile] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    others: dict[Path, str] = field(default_factory=dict)
    """JSON files of other kinds, and why each is not a results file."""
    metrics: dict[str, Path] = field(default_factory=dict)


def search(paths: Sequence[Path]) -> Found:
    """Read every results file in or under `paths`. A bad file is listed and skipped. It is an error if all are."""
    found = Found()
    for path in _candidates(paths):
        if path.name == METRICS:
            found.metrics.update(dict.fromkeys(path.absolute().parent.parts, path))
            continue
        try:
            found.files[path] = read_results(path)
        except NotResultsError as error:
            found.others[path] = str(error)
        except InputError as error:
            found.unreadable.append(str(error))
    if not found.files:
        nothing = f"{some(paths)}: no results file here. Name an evaluator's .json files, or the folder they are in."
        raise InputError("\n".join([*found.unreadable, *found.others.values()][:10]) or nothing)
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
        files = (Path(folder, name) for name in sorted(names) if name.lower().endswith(".json") and name[0] != ".")
        yield from (file for file in files if not file.is_fifo())


def _cannot_list(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot list the folder: {error.strerror}. Check its permissions.") from error
