"""Exports the data that a run's agents collected in complete, counted drives, as links named by route id."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from loopd.errors import InputError
from loopd.journal.attempt_files import DATA, holds_a_file
from loopd.journal.facts import AgentDestroyed
from loopd.results.export import folder_name
from loopd.results.sources.result_set import ResultSet


@dataclass
class DataSet:
    folder: Path
    routes: list[str] = field(default_factory=list)
    halves: list[str] = field(default_factory=list)
    """Routes whose results count, but which the rules did not end, as when the agent crashed."""
    unfinished: dict[str, int] = field(default_factory=dict)
    """Routes, with their attempts, for which destroy() is not known to have returned. Agents save last files there."""
    empty: list[str] = field(default_factory=list)
    why_symbolic: str | None = None
    """Why hard links cannot be made, if so. Each route is then a symbolic link into the run."""


def gather_data(results: ResultSet, seed: int, beside: Path) -> DataSet | None:
    """None for an agent that collected nothing."""
    counted = [result for result in results.counted.values() if result.key.seed == seed]
    if not any((results.folder(result) / DATA).is_dir() for result in counted):
        return None
    found = DataSet(beside / DATA)
    calls_destroy = results.run and results.run.header.config["runner"]["kind"] != "command"
    try:
        found.folder.mkdir()
        for result in counted:
            source, route = results.folder(result) / DATA, result.key.route
            if result.crashed or not result.record or result.record.cut_short:
                found.halves.append(route)
            elif calls_destroy and result.attempt and not result.attempt.stated(AgentDestroyed):
                found.unfinished[route] = result.attempt.id
            elif source.is_dir() and not os.access(source, os.R_OK | os.X_OK):
                raise InputError(f"{source}: only the run's owner can read its data. Ask the owner for an export.")
            elif holds_a_file(source):
                _link(source, found.folder / folder_name(route), found)
                found.routes.append(route)
            else:
                found.empty.append(route)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot export: {error.strerror}. Name another folder.") from error
    return found


def _link(source: Path, target: Path, found: DataSet) -> None:
    """Link under a temporary name and then rename, so that an interrupted export leaves no partial route."""
    partial = target.with_name(f".{target.name}.partial")
    if not found.why_symbolic:
        try:
            _link_tree(source, partial)
            partial.rename(target)
            return
        except OSError as error:
            found.why_symbolic = error.strerror
            shutil.rmtree(partial, ignore_errors=True)
    target.symlink_to(source.resolve())


def _link_tree(source: Path, target: Path) -> None:
    target.mkdir()
    with os.scandir(source) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                _link_tree(source / entry.name, target / entry.name)
            else:
                os.link(entry.path, os.path.join(target, entry.name), follow_symlinks=False)
