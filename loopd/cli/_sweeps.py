"""The options of `start` that race a run's agents, or add to a live run."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from loopd.config.options import RunOptions
from loopd.contract.encoding import encodable
from loopd.control import channel, requests
from loopd.daemon.opening.open_run import OpenRun
from loopd.errors import InputError, Problem
from loopd.journal.events import RaceCalledOff, RaceStarted, RunStarted
from loopd.journal.reader import log_path, read_run
from loopd.journal.state import RunState
from loopd.results.compare.race import baseline
from loopd.results.sources import load_each
from loopd.results.sources.result_set import ResultSet


@dataclass(frozen=True)
class RaceOptions:
    """The options for a race. If none is given, a resumed run keeps the race that it has."""

    race: bool
    against: ResultSet | None
    finish: bool

    @classmethod
    def of(cls, race: bool, against: str | None, finish: bool, logs: Path) -> Self:
        if finish and (race or against is not None):
            raise InputError("--finish ends a race, and --race and --against start one. Leave one out.")
        return cls(race, None if against is None else load_each([against], logs)[0], finish)

    def applied_to(self, run: OpenRun) -> OpenRun:
        plan = RunState(run.state.header).fold(filter(None, [run.extension])).header
        event, warnings = self._event(run.state.race, plan), list(run.warnings)
        if self.race and len(plan.agents) == 1:
            warnings.append(Problem("The race has only one agent, until --extend adds another.", warning=True))
        if self.against and (remarks := self.against.remarks):
            warnings.append(Problem(f"The baseline {self.against.full_name}: {'; '.join(remarks)}.", warning=True))
        if isinstance(event, RaceStarted) and event.baseline and (apart := event.baseline.differences):
            text = f"This run is not aligned with the baseline {event.baseline.name}: {'; '.join(apart)}."
            warnings.append(Problem(text, warning=True))
        return replace(run, race=event, warnings=warnings)

    def changes(self, race: RaceStarted | None) -> bool:
        """Whether the options ask for a different race. A baseline is compared by name, and is not read again."""
        if race is None:
            return self.race or self.against is not None
        rivals = (self.race, self.against and self.against.full_name)
        return self.finish or (any(rivals) and rivals != (race.among_agents, race.baseline and race.baseline.name))

    def _event(self, race: RaceStarted | None, plan: RunStarted) -> RaceStarted | RaceCalledOff | None:
        if not self.changes(race):
            return None
        if self.finish:
            return RaceCalledOff()
        rival = baseline(self.against, plan) if self.against else None
        return RaceStarted(among_agents=self.race, baseline=rival, entrants=len(plan.agents))


def log_to_extend(run: str | None, logs: Path) -> Path:
    if run is None:
        raise InputError("--extend adds to a run that exists. Name it with --run.")
    if not (log := log_path(run, logs)).is_file():
        raise InputError(f"There is no run {run!r} in {logs} to extend. `loopd runs` lists them.")
    return log


def extend_live(log: Path, config: Path | None, options: RunOptions, wishes: RaceOptions) -> str:
    state, _ = read_run(log)
    if wishes.changes(state.race):
        raise InputError(f"{log}: a race cannot be changed while the run is live. End it with `loopd stop` first.")
    shell = {name: value for name, value in os.environ.items() if encodable(name + value) == name + value}
    path = str(config.absolute()) if config else state.config_path or ""
    return channel.send(log, requests.Extend(config=path, shell=shell, options=options))
