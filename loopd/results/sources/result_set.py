"""One agent's planned tasks and their results, whether they come from a run or from results files."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import JsonValue

from loopd.config.conditions import ConditionLabel, changes_in
from loopd.contract.words import Outcome, StampKind
from loopd.formats.benchmarks import KnownSet
from loopd.formats.results import Record, ResultsFile
from loopd.formats.stamps import Stamp
from loopd.formats.success import SuccessRule
from loopd.journal.attempt_files import DATA
from loopd.journal.facts import ControlRate
from loopd.journal.state import Attempt, RunState
from loopd.journal.values import Driver, PlannedRoute
from loopd.results.stamps import UNDER_A_CONDITION
from loopd.results.standing import Partial, Scored, Standing, StoppedByRace, standing_of
from loopd.sampling.estimate import ScoreEstimate
from loopd.sampling.order import shared_paths
from loopd.text import count, some, some_tasks, with_detail

METRICS = "metric_info.json"
PER_ROUTE = "res"  # the folder in which Fail2Drive's tool looks for NNNN_res.json
_REPLAYS = ("check-", "replay-")
"""The prefixes of the replay folders within an attempt's folder."""


_STATES = {
    "waiting": "still to be driven",
    "running": "being driven",
    "set_aside": "set aside",
    "skipped": "skipped by the user",
    "spared": "not needed, because the race stopped the agent",
    "missing": "no file has its record",
}
_PAUSES = {"stopped": "the run was stopped", "halted": "the run has halted"}


class Key(NamedTuple):
    route: str
    seed: int
    """In a results file, the repetition."""


class Origin(NamedTuple):
    """Which run a set is from. Two runs may have the same name, so this includes the path of the log or the export."""

    run: str = ""
    place: str = ""


class Result(NamedTuple):
    key: Key
    record: Record | None
    """None if the attempt counts without a record. It then scores 0."""
    origin: str
    """The file or the attempt, for messages."""
    stamps: tuple[Stamp, ...] = ()
    attempt: Attempt | None = None
    rerun: bool | None = None
    """This and `floor` are None if the source cannot tell."""
    floor: float | None = None

    @property
    def score(self) -> float:
        return self.record.scores.score_composed if self.record else 0

    @property
    def cut_short(self) -> bool:
        """Whether something other than the agent ended the drive. In a run, such an attempt would not have counted."""
        return bool(self.record and self.record.cut_short and not self.attempt)

    @property
    def crashed(self) -> bool:
        """Whether loopd found that the agent's own fault ended the drive."""
        if self.attempt:
            return self.attempt.outcome is Outcome.AGENT_FAULT
        return self.record is None or bool(self.record.loopd and self.record.failure == "Agent crashed")

    @property
    def driver(self) -> Driver:
        """A results file holds no evidence of who drove, whatever it claims."""
        return self.attempt.driver.verdict if self.attempt else "unverified"


@dataclass(frozen=True, slots=True)
class NoResult:
    """Why a planned task has no result that counts."""

    state: Literal["waiting", "running", "set_aside", "skipped", "spared", "missing"]
    reason: str = ""
    """The reason that the user, the recovery policy or the race gave."""
    is_final: bool = True
    """Whether the task counts 0. Otherwise its score is unknown."""

    def __str__(self) -> str:
        return with_detail(_STATES[self.state], self.reason)


@dataclass(frozen=True, kw_only=True)
class ResultSet:
    name: str
    planned: int
    seeds: list[int]
    routes: dict[str, PlannedRoute]
    """Empty if only the number of planned tasks is known."""
    counted: dict[Key, Result]
    surplus: list[Result] = field(default_factory=list)
    """Records that repeat a task, or belong to none."""
    question: str | None = None
    """If the files are ambiguous, the message that asks the user what they mean."""
    rest: "ResultSet | None" = None
    """If the user's routes are only some of those in the files, the set of all the other routes."""
    notes: list[str] = field(default_factory=list)
    known_set: KnownSet | None = None
    """The published set that the routes are, or are part of."""
    success_rule: SuccessRule = SuccessRule.NO_PENALTY
    denominator_known: bool = True
    """False if `planned` is only what the files that are here suggest."""
    junctions: dict[str, float] = field(default_factory=dict)
    """By route, where it was measured: the completion that takes the car past the first junction."""

    agent: str = ""
    """The agent's name in its run, without its condition. Empty for files that loopd did not export."""
    origin: Origin = field(default_factory=Origin)
    condition: ConditionLabel | None = None
    control_rate: ControlRate | None = None
    """Under a latency, the rate and delay of the answers over the counted results."""

    run: RunState | None = None
    run_folder: Path | None = None
    attempts: list[Attempt] = field(default_factory=list)
    """All of this agent's attempts, counted or not."""
    estimate: ScoreEstimate | None = None
    stopped: str | None = None
    """What a race has decided, if it stopped the agent. The set then has no figures."""
    lacking: dict[Key, NoResult] = field(default_factory=dict)
    """What a run, or its export, knows of each task without a result."""
    was_under_way: bool = False
    """Whether the run was under way when it was exported. Only for exported files without the facts in `lacking`."""
    rules: str | None = None
    """The rule set that the run has stated."""
    set_size: int = 0
    """How many routes the route set had before it was narrowed."""
    runs_scenarios: bool = True
    history: list[str] = field(default_factory=list)
    """Remarks on the run: seeds that differ from the benchmark's, later extensions, and a baseline that differs."""

    files: dict[Path, ResultsFile] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    """What is wrong with each file that could not be read."""
    metrics: dict[str, Path] = field(default_factory=dict)
    """Agents' metrics files, by the name of each folder above them."""

    @property
    def full_name(self) -> str:
        """RUN:AGENT, for a run. If two runs have an agent of the same name, `name` already includes the run."""
        return f"{self.run.header.name}:{self.name}" if self.run and self.name in self.run.header.agents else self.name

    @cached_property
    def standing(self) -> Standing:
        facts = self.planned, self.success_rule, self.estimate, self.stopped
        results, of_a_run = self.counted.values(), bool(self.rules)
        return standing_of(results, *facts, under_way=self.under_way, of_a_run=of_a_run, tested_under=self.tested_under)

    @property
    def tested_under(self) -> str | None:
        """The definition of the agent's condition. For exported files without a plan, it is read from the stamps."""
        if self.condition or self.rules:
            return (self.condition and self.condition.definition) or None
        stamps = (stamp for result in self.counted.values() for stamp in result.stamps)
        return next((stamp.text for stamp in stamps if stamp.kind is StampKind.CONDITION), None)

    @property
    def is_of_failures(self) -> bool:
        """Whether its routes were chosen because an earlier run failed on them."""
        return any(stamp.kind is StampKind.BIASED for result in self.counted.values() for stamp in result.stamps)

    @cached_property
    def changes(self) -> dict[str, JsonValue]:
        """The settings of its condition that have an effect. A clean agent has none."""
        return changes_in(self.condition.settings) if self.condition else {}

    def changes_to(self, key: str) -> dict[str, JsonValue]:
        """The changes under one key of the condition's table, such as `weather`."""
        return {name: value for name, value in self.changes.items() if name.partition(".")[0] == key}

    @property
    def is_held(self) -> bool:
        """Whether the agent was asked only when its last answer had arrived."""
        return self.changes.get("latency_mode") == "hold"

    @property
    def under_way(self) -> bool:
        is_open = any(not why.is_final and key not in self.counted for key, why in self.lacking.items())
        return is_open or (self.was_under_way and len(self.counted) < self.planned)

    @property
    def pause(self) -> str | None:
        """Why the remaining tasks are not being driven, if the run was stopped or has halted."""
        if self.under_way and not self.stopped and self.run and self.run.stopped:
            return _PAUSES.get(self.run.stopped.reason)
        return None

    @cached_property
    def same_drives(self) -> dict[str, str]:
        """The path of each route that is the same drive as another."""
        return {} if self.runs_scenarios else shared_paths(self.routes.values())

    def why_no_result(self, key: Key) -> NoResult:
        return self.lacking.get(key) or NoResult("missing")

    @property
    def figures(self) -> Scored | Partial:
        """The standing of a set that no race has stopped."""
        assert not isinstance(self.standing, StoppedByRace)
        return self.standing

    @property
    def score_without_skipped(self) -> float | None:
        """The driving score over the routes whose scenarios were built. None if no other route counts."""
        results = self.counted.values()
        skipped = {one.key.route for one in results if any(stamp.kind is StampKind.SKIPPED for stamp in one.stamps)}
        planned = self.planned - len(skipped) * len(self.seeds)
        if not skipped or planned <= 0 or self.stopped or self.under_way:
            return None
        return sum(one.score for one in results if one.key.route not in skipped) / planned

    def succeeded(self, result: Result) -> bool:
        return self.success_rule.met_by(result.record)

    def of_seed(self, seed: int) -> "ResultSet":
        counted = {key: result for key, result in self.counted.items() if key.seed == seed}
        lacking = {key: why for key, why in self.lacking.items() if key.seed == seed}
        return replace(self, planned=self.planned // len(self.seeds), seeds=[seed], counted=counted, lacking=lacking)

    def of_routes(self, ids: Collection[str]) -> "ResultSet":
        wanted = set(ids)
        return replace(
            self,
            planned=len(wanted) * len(self.seeds),
            routes={route: planned for route, planned in self.routes.items() if route in wanted},
            counted={key: result for key, result in self.counted.items() if key.route in wanted},
            lacking={key: why for key, why in self.lacking.items() if key.route in wanted},
        )

    @property
    def records(self) -> list[Record]:
        """The records that count."""
        return [result.record for result in self.counted.values() if result.record]

    @property
    def stamps(self) -> dict[str, int]:
        """How many of the counted results carry each stamp, commonest first."""
        return self._tally(but=None)

    @property
    def other_stamps(self) -> dict[str, int]:
        """The stamps without that of a known condition, since the views show its definition in a table."""
        return self._tally(but=StampKind.CONDITION if self.condition else None)

    def _tally(self, but: StampKind | None) -> dict[str, int]:
        stamps = (stamp for result in self.counted.values() for stamp in result.stamps if stamp.kind is not but)
        return dict(Counter(stamp.summary for stamp in stamps).most_common())

    @property
    def remarks(self) -> list[str]:
        """Caveats to show wherever this set's figures are shown."""
        counted = len(self.counted)
        rest = "so there is no score yet" if self.under_way else "and the rest count 0"
        partial = [f"partial: {counted} of {self.planned} tasks have a result, {rest}", *filter(None, [self.pause])]
        if self.stopped:
            partial = [f"{self.stopped}, so it has no score"]
        if self.estimate and self.estimate.set_aside:
            partial.append(
                f"the estimated score counts {count(self.estimate.set_aside, 'task')} as 0 (skipped or set aside)"
            )
        for reason, keys in self.skipped_by_reason.items():
            routes = some_tasks(keys, len(self.seeds))
            partial.append(f"{count(len(keys), 'task')} skipped by the user ({reason}), on routes {routes}")
        doubts = Counter(f"driver {result.driver}" for result in self.counted.values() if result.driver != "verified")
        marks = [f"{mark} ({times} of {counted})" for mark, times in {**self.other_stamps, **doubts}.items()]
        if self.is_held and self.rules == "bench2drive":
            marks.append(
                'no smoothness: with latency_mode = "hold", '
                "an agent records its metrics only on the ticks when it is called"
            )
        if self.tested_under:
            marks.insert(0, UNDER_A_CONDITION)
        if crashes := self.standing.crashes:
            marks.append(f"ended by a crash of the agent ({crashes} of {counted})")
        if (without := self.score_without_skipped) is not None:
            marks.append(f"driving score {without:.2f} without the routes whose scenarios were not built")
        unread = [f"{count(len(self.unreadable), 'file')} could not be read"]
        if paths := self.same_drives:
            drives = f"{count(len(set(paths.values())), 'drive')}, and intervals and races count each once"
            marks.append(f"without their scenarios, the routes {some(paths)} are only {drives}")
        if len(self.routes) < (whole := self.set_size):
            marks.insert(0, f"narrowed: {len(self.routes)} of the set's {whole} routes, so not the whole benchmark")
        if not self.denominator_known:
            marks.insert(0, "the denominator is unknown, so a missing file would not be seen")
        return (partial if counted < self.planned else []) + (unread if self.unreadable else []) + self.history + marks

    @property
    def skipped_by_reason(self) -> dict[str, list[Key]]:
        found = defaultdict(list)
        for key, why in self.lacking.items():
            if why.state == "skipped":
                found[why.reason].append(key)
        return dict(found)

    @property
    def missing(self) -> list[Key]:
        """The tasks with no counted result, as far as the routes are known."""
        return [key for key in map(Key._make, product(self.routes, self.seeds)) if key not in self.counted]

    def folder(self, result: Result) -> Path:
        """The folder of the attempt, or of the results file."""
        if self.run_folder and result.attempt:
            return self.run_folder / result.attempt.started.folder
        return Path(result.origin).parent

    def metrics_file(self, result: Result) -> Path | None:
        """None with `latency_mode = "hold"`: the file then lacks most ticks, and would give a false smoothness."""
        if self.is_held:
            return None
        if result.attempt:
            return metrics_in(self.folder(result))
        return self.metrics.get(result.record.save_name or "") if result.record else None


def metrics_in(folder: Path) -> Path | None:
    for place, folders, files in os.walk(folder):
        is_deep_in_data = Path(place).parent == folder / DATA  # The folders below hold a file for each frame.
        folders[:] = [] if is_deep_in_data else sorted(name for name in folders if not name.startswith(_REPLAYS))
        if METRICS in files:
            return Path(place, METRICS)
    return None
