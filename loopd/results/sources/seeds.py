"""Finds seeds that users keep in separate folders or files. The records in those all say repetition 0."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from loopd.formats.results import ResultsFile
from loopd.results.intervals import grouped

Files = Mapping[Path, ResultsFile]
Route = tuple[str, int]
"""A route's id and its length."""

_NAMED = re.compile(r"(?i)(?<![a-z])seed[\W_]?(\d{1,9})(?!\d)")
_OF_FAIL2DRIVE = re.compile(r"/(res|results)/\d+_res\.json$")
_FEW = 0.1
"""A folder with less than this share of another folder's routes holds retries, and is not a seed."""


def seeds_by_place(files: Files, *, is_asked_for: bool = False) -> dict[Path, int]:
    """Return each file's seed, if there are several. Paths without the word "seed" must repeat the same routes.

    Such folders count as seeds if they are named 0 to 9, or are Fail2Drive's. Other names may stand for checkpoints,
    methods or retries, so they count only if the user gives --seeds.
    """
    found = {path: _NAMED.findall(os.path.abspath(path)) for path in files}
    for place in range(-1, -1 - max(map(len, found.values())), -1):
        seeds = {path: int(numbers[place]) for path, numbers in found.items() if len(numbers) >= -place}
        if len(set(seeds.values())) > 1 and (is_asked_for or _are_named_alike(seeds)):
            return seeds
    is_fail2drive = all(_OF_FAIL2DRIVE.search(os.path.abspath(path)) for path in files)
    number = re.compile(r"\d{1,9}" if is_asked_for or is_fail2drive else r"\d")
    for names in _levels(files):
        are_numbers = all(map(number.fullmatch, names.values()))
        if (are_numbers or is_asked_for) and _are_passes(files, names, 0 if is_asked_for else _FEW):
            numbers = {name: seed for seed, name in enumerate(sorted(set(names.values())))}
            return {path: int(name) if are_numbers else numbers[name] for path, name in names.items()}
    return {}


def _are_named_alike(seeds: Mapping[Path, int]) -> bool:
    """Whether the paths differ only in their numbers, unlike `uniad_seed1.json` and `vad_seed2.json`.

    Each path is compared only up to the end of the name that holds the seed.
    """

    def words(path: Path) -> str:
        text = os.path.abspath(path)
        own_name = re.compile(r"[^/]*").match(text, [*_NAMED.finditer(text)][-1].end())
        return re.sub(r"[\W\d_]+", "", text[: own_name.end() if own_name else None].lower())

    return bool(set.intersection(*map(set, grouped((seed, words(path)) for path, seed in seeds.items()).values())))


def _are_passes(files: Files, names: Mapping[Path, str], least_share: float) -> bool:
    """Whether the files of one name hold each route once, and those of the other names hold it again."""
    times = Counter((names[path], file.merged, route) for path, file in files.items() for route in _routes(file))
    held = sorted(map(set, grouped((name, route) for name, _, route in times).values()), key=len, reverse=True)
    if len(held) < 2 or 2 * sum(number > 1 for number in times.values()) > len(times):
        return False
    most, *others = held
    return all(2 * len(routes & most) > len(routes) for routes in others) and len(others[0]) >= least_share * len(most)


def _routes(file: ResultsFile) -> set[Route]:
    return {(record.route_id, round(record.meta.route_length)) for record in file.records if not record.cut_short}


def _levels(files: Files) -> Iterator[dict[Path, str]]:
    """Each file's name at each level below their common folder."""
    common = os.path.commonpath(list(map(os.path.abspath, files)))
    parts = {path: Path(os.path.relpath(path, common)).parts for path in files}
    for level in range(min(map(len, parts.values()))):
        yield {path: names[level] for path, names in parts.items()}
