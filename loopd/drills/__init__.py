"""The known incidents, and whether a log shows what a drill expects."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from loopd import bundled
from loopd.config.drill import Drill, Expectation
from loopd.config.load import load_config
from loopd.errors import InputError, did_you_mean
from loopd.journal.events import Event
from loopd.process.children import fill


def drill_names() -> list[str]:
    return sorted(path.stem for path in bundled.DRILLS.glob("*.toml"))


def find_drill(name: str) -> tuple[Path, Drill]:
    """By its name, or by the path of a config that has a [drill] table."""
    path = bundled.DRILLS / f"{name}.toml" if name in drill_names() else Path(name)
    if path.suffix != ".toml":
        raise InputError(f"There is no drill {name!r}.{did_you_mean(name, drill_names())} `loopd drill` lists them.")
    drill = load_config(path).drill
    if drill is None:
        raise InputError(f"{path}: not a drill. Give it a [drill] table, or run it with `loopd start`.")
    return path, drill


@contextmanager
def staged(drill: Drill, path: Path, run_folder: Path) -> Iterator[list[tuple[bool, str]]]:
    """Run the companions. Afterwards the list holds, for each, whether it succeeded and what it printed."""
    os.environ.update(LOOPD_PYTHON=sys.executable, LOOPD_DRILL=str(run_folder.absolute()))
    reports: list[tuple[bool, str]] = []
    with ExitStack() as stack:
        companions = [stack.enter_context(_start(words, path.parent)) for words in drill.companions]
        yield reports
        for companion in companions:
            said, _ = companion.communicate()
            reports.append((companion.returncode == 0, said.strip() or f"{companion.args!r} printed nothing"))


def _start(words: list[str], folder: Path) -> subprocess.Popen[str]:
    command = fill(words, python=sys.executable)
    companion = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert companion.stdout
    companion.stdout.readline()
    return companion


def is_met(expectation: Expectation, events: Sequence[Event]) -> bool:
    candidates = (event.model_dump(mode="json") for event in events if event.event == expectation.event)
    fitting = sum(
        all(_fits(_field(fields, path), wanted) for path, wanted in expectation.where.items()) for fields in candidates
    )
    return fitting > 0 if expectation.times is None else fitting == expectation.times


def _field(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _fits(value: Any, wanted: object) -> bool:
    if isinstance(wanted, str):
        return re.search(wanted, value if isinstance(value, str) else json.dumps(value)) is not None
    return bool(value == wanted)
