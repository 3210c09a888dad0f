"""Seeds that people keep in folders or files of their own. The records in these all say repetition 0."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path

from loopd.formats.results import ResultsFile

Files = Mapping[Path, ResultsFile]

_NAMED = re.compile(r"(?i)(?<![a-z])seed[\W_]?(\d{1,9})(?!\d)")
_OF_FAIL2DRIVE = re.compile(r"(?:^|/)[^\d/]*(\d{1,9})/(?:res|results)/\d+_res\.json$")


def seeds_by_place(files: Files, *, is_asked_for: bool = False) -> dict[Path, int]:
    """The seed of each file, if there are several. Without the word "seed", they must repeat the same routes.

    Folders named 0 to 9 are then seeds. Other names may be those of checkpoints or of retries, so the user must say.
    """
    for pattern in (_NAMED, _OF_FAIL2DRIVE):
        found = {path: pattern.findall(os.path.abspath(path)) for path in files}
        for place in range(-1, -1 - max(map(len, found.values())), -1):
            seeds = {path: int(numbers[place]) for path, numbers in found.items() if len(numbers) >= -place}
            if len(set(seeds.values())) > 1:
                return seeds
    shards = {path: file for path, file in files.items() if not file.merged} or files
    for names in _levels(shards) if mostly_repeat(shards, {}) else ():
        if not mostly_repeat(shards, names):
            if all(re.fullmatch(r"\d{1,9}" if is_asked_for else r"\d", name) for name in names.values()):
                return {path: int(name) for path, name in names.items()}
            if is_asked_for:
                numbers = {name: seed for seed, name in enumerate(sorted(set(names.values())))}
                return {path: numbers[name] for path, name in names.items()}
    return {}


def mostly_repeat(files: Files, groups: Mapping[Path, Hashable]) -> bool:
    """Whether most routes were driven to their end in several files of one group."""
    times = Counter(
        (groups.get(path), route)
        for path, file in files.items()
        for route in {
            (record.route_id, round(record.meta.route_length)) for record in file.records if not record.cut_short
        }
    )
    return 2 * sum(number > 1 for number in times.values()) > len(times)


def _levels(files: Files) -> Iterator[dict[Path, str]]:
    """Each file's name at each level below their common folder."""
    common = os.path.commonpath(list(map(os.path.abspath, files)))
    parts = {path: Path(os.path.relpath(path, common)).parts for path in files}
    for level in range(min(map(len, parts.values()))):
        yield {path: names[level] for path, names in parts.items()}
