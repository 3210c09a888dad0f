"""Matching records to routes that share an id, and so are named by their files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopd.errors import InputError
from loopd.formats.results import Record
from loopd.formats.routes import Route
from loopd.results.sources.search import Found
from loopd.text import some


def with_route_names(found: Found, routes: Sequence[Route]) -> Found:
    """An evaluator's record has only the shared id, so the path of its results file must name the route file."""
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
            f"{path}: its route {record.route!r} could be that of {some([r.file for r in sharing[record.route]])}. "
            "Name each results file, or its folder, after its route file."
        )

    files = {
        path: file.model_copy(update={"records": [named(record, path) for record in file.records]})
        for path, file in found.files.items()
    }
    return replace(found, files=files)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", text))
