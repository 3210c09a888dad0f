"""The runs in a folder."""

from dataclasses import dataclass
from pathlib import Path

from loopd.errors import InputError
from loopd.journal.facts import Depth
from loopd.journal.reader import LogReader, NotALog, is_live
from loopd.results.live import Status, status_of
from loopd.results.output import Output


@dataclass(frozen=True)
class ListedRun:
    name: str
    status: Status
    started: float
    """Seconds since 1970."""
    agents: list[str]
    routes: int
    seeds: list[int]
    planned: int
    counted: int
    agents_stopped: list[str] | None
    """Null unless it is a race."""


class Runs(Output):
    runs: list[ListedRun]
    unreadable: list[str]


def list_runs(logs: Path) -> Runs:
    runs, unreadable = [], []
    for log in sorted(logs.glob("*.log")):
        try:
            runs.append(_listed(log))
        except NotALog:
            continue  # Other programs write to logs/ too.
        except InputError as error:
            unreadable.append(str(error))
    return Runs(runs=sorted(runs, key=lambda run: run.started), unreadable=unreadable)


def _listed(log: Path) -> ListedRun:
    reader = LogReader(log)
    live = is_live(log)
    state = reader.fold(Depth.BRIEF)
    return ListedRun(
        name=log.stem,
        status=status_of(state, live),
        started=state.header.utc,
        agents=state.header.agents,
        routes=len(state.routes),
        seeds=state.header.seeds,
        planned=len(state.tasks),
        counted=len(state.tasks) - len(state.missing()),
        agents_stopped=list(state.agents_stopped) if state.race else None,
    )
