"""Keeps an agent's code in the run's folder, and has Python import it from there, under the same paths."""

from __future__ import annotations

import importlib.util
import itertools
import json
import linecache
import os
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any, Callable, Iterator

from loopd.contract.inputs import LARGE_BYTES, digest_of
from loopd.contract.secrets import private

VARIABLE = "LOOPD_PINNED"
"""This environment variable tells a `multiprocessing` worker where the table of pinned files is."""
MOST_FILES, MOST_FOLDERS = 4_000, 2_000
"""Limits on pinning code that has not been imported yet. The folders nearest to the agent's code come first."""


class Pin:
    def __init__(self, source_of: Callable[[str], bytes | None] | None = None) -> None:
        """`source_of` is called at each import. If it returns None, the file on disk is used."""
        self.folder, self.digests = "", {}  # type: (str, dict[str, str])
        self._folders: set[str] = set()
        self._source_of = source_of or self.kept
        get_data, path_stats = SourceFileLoader.get_data, SourceFileLoader.path_stats

        def source(loader: SourceFileLoader, path: str) -> bytes:
            found = self._source_of(os.path.abspath(path)) if path.endswith(".py") else None
            return get_data(loader, path) if found is None else found

        def stats(loader: SourceFileLoader, path: str) -> Any:
            found = self._source_of(os.path.abspath(path))
            if found is None or found == read(path):
                return path_stats(loader, path)
            raise OSError("The bytecode on disk is not that of the pinned source.")

        SourceFileLoader.get_data, SourceFileLoader.path_stats = source, stats  # type: ignore[method-assign,assignment]
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def take_up(self, folder: str, table: str) -> None:
        self.folder, os.environ[VARIABLE] = folder, os.path.join(folder, table or "none")
        self.digests = json.loads(read(os.environ[VARIABLE]) or "{}")
        self._folders = {str(folder) for path in self.digests for folder in Path(path).parents}

    def kept(self, path: str) -> bytes | None:
        source = read(os.path.join(self.folder, self.digests[path])) if path in self.digests else None
        return show(path, source) if source is not None and digest_of(source) == self.digests[path] else None

    def keep(self, content: bytes) -> str:
        path = os.path.join(self.folder, digest_of(content))
        if self.folder and read(path) != content:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            partial = f"{path}.{os.urandom(4).hex()}"
            with open(partial, "wb", opener=private) as file:
                file.write(content)
            os.replace(partial, path)
        return digest_of(content)

    def keep_all(self, folders: list[str], is_wanted: Callable[[str], bool]) -> dict[str, str]:
        files = itertools.islice(_sources(folders, is_wanted), MOST_FILES)
        return {path: self.keep(source) for path in files for source in [read(path)] if source is not None}

    def find_spec(self, name: str, folders: Any = None, target: object = None) -> ModuleSpec | None:
        """Find a pinned module or folder that has been deleted or moved. Python finds all others itself."""
        for folder in folders or sys.path if self.digests else ():
            stem = os.path.abspath(os.path.join(folder, name.rpartition(".")[2]))
            for file in (stem + "/__init__.py", stem + ".py"):
                if file in self.digests and not os.path.exists(file) and self.kept(file) is not None:
                    return importlib.util.spec_from_file_location(name, file)
            if stem in self._folders and not os.path.exists(stem) and not PathFinder.find_spec(name, folders):
                package = ModuleSpec(name, None, is_package=True)
                package.submodule_search_locations = [stem]
                return package
            if os.path.exists(stem + ".py") or os.path.exists(stem + "/__init__.py"):
                break
        return None


def read(path: str) -> bytes | None:
    with suppress(OSError):
        return Path(path).read_bytes()
    return None


def show(path: str, source: bytes) -> bytes:
    """Tracebacks and compilers, such as TorchScript and Triton, get a function's text from this cache."""
    with suppress(SyntaxError, ValueError):
        linecache.cache[path] = len(source), None, importlib.util.decode_source(source).splitlines(True), path
    return source


def _sources(folders: list[str], is_wanted: Callable[[str], bool]) -> Iterator[str]:
    for folder in itertools.islice(folders, MOST_FOLDERS):
        with suppress(OSError):
            for entry in os.scandir(folder):
                if entry.name.endswith(".py") and is_wanted(entry.path) and entry.stat().st_size < LARGE_BYTES:
                    yield entry.path
                elif entry.name[0].isidentifier() and entry.is_dir() and is_wanted(entry.path + "/"):
                    folders += {entry.path}.difference(folders)
