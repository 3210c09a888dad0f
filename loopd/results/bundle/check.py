"""The audit of a bundle. It trusts no file of it: each is held against the others."""

import contextlib
import math
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import ValidationError

from loopd.config.plan import MAX_TASKS
from loopd.contract.words import StampKind
from loopd.errors import InputError
from loopd.formats.results import read_json
from loopd.formats.rules import load_rules
from loopd.journal import events as ev
from loopd.journal.facts import TraceIncomplete, Unreadable
from loopd.journal.reader import LogReader, run_folder
from loopd.journal.state import Attempt
from loopd.journal.trace import TRACE
from loopd.results.audit import Audit, BundleFacts, Rerun, audit
from loopd.results.audit.finding import Finding
from loopd.results.audit.records import Range
from loopd.results.bundle import drives
from loopd.results.bundle.archive import stated_sums, unpack
from loopd.results.bundle.history import history_findings
from loopd.results.bundle.manifest import (
    CANNOT_PROVE,
    LOG,
    MANIFEST,
    RESULTS,
    SUMS,
    Manifest,
    evaluator_digests,
    model_digests,
)
from loopd.results.export import export
from loopd.results.failures.current import was_cut_off
from loopd.results.reruns import rerun_text
from loopd.results.sources.result_set import METRICS
from loopd.results.sources.runs import sets_of_run
from loopd.results.stamps import stamps_by_attempt
from loopd.text import count, some, some_tasks

_WORDED = re.compile(r"\.loopd(\.stamps|_plan\.(history|estimate))")


def audit_bundle(path: Path, wall_game: Range | None = None) -> Audit:
    with tempfile.TemporaryDirectory(prefix="loopd-") as scratch:
        digests = unpack(path, Path(scratch))
        try:
            with contextlib.chdir(scratch):  # so that messages name files as the bundle does
                return _Bundle(digests).audit(wall_game)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            # Much of a log is free-form data, which the fold takes to be as loopd wrote it.
            raise InputError(f"{path}: its files are not as loopd writes them ({error!r:.200}).") from error


class _Bundle:
    """One that lies unpacked in the working directory."""

    def __init__(self, digests: dict[str, str]) -> None:
        self._digests = digests
        try:
            self._manifest = Manifest.model_validate(read_json(Path(MANIFEST), "manifest"))
        except ValidationError as error:
            raise InputError(f"{MANIFEST} is damaged, or from a later loopd. Upgrade, or ask for a new zip.") from error
        self._reader = LogReader(LOG)
        self._events = list(self._reader.read())
        _refuse_if_unsafe(self._reader.header, self._events)
        self._sets = sets_of_run(LOG)
        assert self._sets[0].run
        self._state = self._sets[0].run
        self._stamps = stamps_by_attempt(self._state)
        self._runner = self._state.header.config.get("runner", {}).get("kind")
        self._traced: dict[int, drives.Traced] = {}
        self._notes: list[str] = []

    def audit(self, wall_game: Range | None) -> Audit:
        of_records = audit(self._sets, wall_game, own_rules=self._runner == "command")
        findings = [
            *self._digest_findings(),
            *self._log_findings(),
            *(finding for attempt in self._state.attempts.values() for finding in self._attempt_findings(attempt)),
            *self._unlogged_traces(),
            *self._record_findings(of_records.findings, wall_game),
            *self._results_findings(),
        ]
        counted = [result for results in self._sets for result in results.counted.values()]
        verdicts = (self._traced.get(result.attempt.id) for result in counted if result.attempt)
        facts = BundleFacts(
            anonymous=self._manifest.anonymous,
            files=len(self._digests),
            traces=len(self._traced),
            ticks=sum(traced.ticks for traced in self._traced.values()),
            drivers=dict(Counter(traced.driver.verdict if traced else "unverified" for traced in verdicts)),
            scores={results.name: results.standing.driving_score for results in self._sets},
            floors={results.name: results.standing.driving_score_floor for results in self._sets},
            reruns=[
                Rerun(*result.attempt.task, result.attempt.id, result.score, result.floor or 0, text)
                for result in counted
                if result.attempt and (text := rerun_text(self._state, result.attempt))
            ],
            cannot_prove=CANNOT_PROVE,
        )
        notes = [*of_records.notes, *self._notes, *self._caveats()]
        return of_records.model_copy(update={"findings": findings, "notes": notes, "bundle": facts})

    def _digest_findings(self) -> Iterator[Finding]:
        stated = stated_sums(Path())
        for name in sorted((stated.keys() | self._digests.keys()) - {SUMS}):
            if name not in self._digests:
                yield Finding("digest", None, f"{name} is listed in {SUMS}, but is not in the bundle.")
            elif name not in stated:
                yield Finding("digest", None, f"{name} is in the bundle, but is not listed in {SUMS}.")
            elif stated[name] != self._digests[name]:
                yield Finding("digest", None, f"{name} has changed since its digest was taken.")
        manifest, state = self._manifest, self._state
        if (manifest.models, manifest.evaluator) != (model_digests(state), evaluator_digests(state)):
            yield Finding(
                "digest", None, f"The digests of the model and the evaluator in {MANIFEST} are not the log's."
            )

    def _log_findings(self) -> Iterator[Finding]:
        if warning := self._reader.warning():
            yield Finding("unreadable", None, warning)
        if Unreadable() in chain(self._state.facts, *(attempt.facts for attempt in self._state.attempts.values())):
            raise ValueError("a note's data does not fit its topic")
        yield from history_findings(self._reader.header, self._events)
        if lost := sorted(self._manifest.attempts.keys() - self._state.attempts.keys()):
            yield Finding("dropped", None, f"{MANIFEST} lists attempt {some(lost)}, which the log lacks.")
        elif (events := len(self._events) + 1) != self._manifest.events:
            yield Finding("dropped", None, f"The log has {events} events, and {MANIFEST} says {self._manifest.events}.")

    def _attempt_findings(self, attempt: Attempt) -> Iterator[Finding]:
        of_trace = list(self._trace_problems(attempt))
        if of_trace and attempt.stated(TraceIncomplete):
            self._notes.append(f"Attempt {attempt.id} is not proved: the log says that its trace could not be written.")
            self._traced.pop(attempt.id, None)
            of_trace = []
        if of_trace:
            yield Finding("trace", attempt.task.route, f"attempt {attempt.id}: {'; '.join(of_trace)}.")
        if of_score := list(self._score_problems(attempt)):
            yield Finding("score", attempt.task.route, f"attempt {attempt.id}: {'; '.join(of_score)}.")

    def _trace_problems(self, attempt: Attempt) -> Iterator[str]:
        folder, listed = run_folder(LOG) / attempt.started.folder, self._manifest.attempts.get(attempt.id)
        ticks_listed = listed.ticks if listed else None
        try:
            self._traced[attempt.id] = traced = drives.judge_again(folder)
        except InputError as error:
            # An attempt that was cut off at its very start may have no trace, or an empty one.
            is_there = (folder / TRACE).exists()
            had_begun = "child" in attempt.outputs and not was_cut_off(attempt)
            if attempt.has_driven or had_begun or ticks_listed != (0 if is_there else None):
                yield str(error).removesuffix(".") if is_there else "its trace is not in the bundle"
            return
        problems = list(drives.trace_problems(attempt, traced))
        if not problems and traced.ticks != ticks_listed:
            problems.append(f"its trace has {count(traced.ticks, 'tick')}, and {MANIFEST} says {ticks_listed or 0}")
        yield from problems

    def _score_problems(self, attempt: Attempt) -> Iterator[str]:
        record, listed = attempt.record, self._manifest.attempts.get(attempt.id)
        score = record.scores.score_composed if record else None
        if listed and listed.score != score:
            yield f"its score is {score} in the log, and {listed.score} in {MANIFEST}"
        counts = self._state.counted(attempt.task) is attempt
        if record and (counts or record.scores.score_route):
            if traced := self._traced.get(attempt.id):
                yield from drives.completion_problems(record, traced, observed=self._runner == "command")
            rules = load_rules(self._state.header.rules)
            yield from drives.infraction_problems(attempt, record, rules, is_fork=self._is_fork(attempt))

    def _is_fork(self, attempt: Attempt) -> bool:
        return self._runner == "command" or any(stamp.kind is StampKind.FORK for stamp in self._stamps[attempt.id])

    def _unlogged_traces(self) -> Iterator[Finding]:
        logged = {run_folder(LOG) / attempt.started.folder / TRACE for attempt in self._state.attempts.values()}
        for path in sorted(set(run_folder(LOG).rglob(TRACE)) - logged):
            if path.read_bytes().count(b"\n") > 1:
                yield Finding("dropped", None, f"{path} is the trace of a drive that the log does not mention.")

    def _record_findings(self, findings: list[Finding], wall_game: Range | None) -> Iterator[Finding]:
        """What the log declares is no finding: a task without a result, a fork's own penalties, a slow route."""
        is_fork = any(map(self._is_fork, self._state.attempts.values()))
        for finding in findings:
            if (finding.kind == "fork" and is_fork) or (finding.kind == "wall_game" and not wall_game):
                self._notes.append(finding.detail)
            elif finding.kind != "missing":
                yield finding

    def _results_findings(self) -> Iterator[Finding]:
        """The results files must be those that the log gives."""
        with tempfile.TemporaryDirectory(dir=".") as again:
            export(self._sets, Path(again))
            expected = {RESULTS / path.relative_to(again): path for path in Path(again).rglob("*.json")}
            found = {Path(name) for name in self._digests if name.startswith(f"{RESULTS}/")}
            for path in sorted(path for path in found | expected.keys() if path.name != METRICS):
                if path not in found or path not in expected:
                    what = "lacks it" if path in expected else "has it, and the log gives no such file"
                    yield Finding("score", None, f"{path}: the bundle {what}.")
                else:
                    yield from _file_findings(path, expected[path])

    def _caveats(self) -> Iterator[str]:
        for results in self._sets:
            if results.missing and not results.stopped:
                tasks = some_tasks(results.missing, len(results.seeds))
                yield f"{results.name} has no result for route {tasks}.{' Each counts 0.' * (not results.under_way)}"
            yield from (f"{results.name} {text}" for text in results.history)
        yield from (f"{task} was set aside: {reason}" for task, reason in self._state.set_aside.items())
        if torn := self._manifest.torn_lines:
            yield f"The run's own log had {count(torn, 'line')} that could not be read, which the bundle leaves out."
        if old := sum(
            bool(one.ended and one.ended.ticks and not one.ended.trace_digest) for one in self._state.attempts.values()
        ):
            yield f"The log has no digest of {count(old, 'trace')}, so only a change to a verdict would show in them."


def _refuse_if_unsafe(header: ev.RunStarted, events: Sequence[ev.Event]) -> None:
    """Before the fold, which makes a list for each task, and before any folder that the log names is opened."""
    plans = [header, *(event for event in events if isinstance(event, ev.PlanExtended))]
    sizes = [sum(len(getattr(plan, part)) for plan in plans) for part in ("agents", "routes", "seeds")]
    if not 0 < math.prod(sizes) <= MAX_TASKS:
        raise InputError(f"{LOG} plans {math.prod(sizes):,} tasks, and a run has 1 to {MAX_TASKS:,}.")
    for event in events:
        if isinstance(event, ev.AttemptStarted):
            folder = PurePosixPath(event.folder)
            if folder.is_absolute() or ".." in folder.parts:
                raise InputError(f"{LOG} puts attempt {event.attempt} in {event.folder!r:.120}, outside the bundle.")


def _file_findings(path: Path, expected: Path) -> Iterator[Finding]:
    try:
        differences = list(_differences(read_json(path, "results file"), read_json(expected, "results file"), ""))
    except InputError as error:
        yield Finding("unreadable", None, str(error))
    else:
        yield from [Finding("score", None, f"{path}: {some(differences, 2)}.")] if differences else []


def _differences(stated: Any, expected: Any, place: str) -> Iterator[str]:
    """Under the key `loopd`, another release may add fields, word a text differently, and estimate better."""
    if isinstance(stated, dict) and isinstance(expected, dict):
        keys = stated.keys() & expected.keys() if ".loopd" in place and "lacking" not in place else {*stated, *expected}
        keys -= {"loopd_plan", "loopd_under_way"} - stated.keys()  # The second release wrote neither.
        for key in sorted(keys, key=lambda key: (key != "records", key)):
            yield from _differences(stated.get(key), expected.get(key), f"{place}.{key}")
    elif isinstance(stated, list) and isinstance(expected, list):
        if len(stated) != len(expected):
            yield f"{place[1:]} has a length of {len(stated)} where the log gives {len(expected)}"
        else:
            for index, (this, that) in enumerate(zip(stated, expected, strict=True)):
                yield from _differences(this, that, f"{place}[{index}]")
    elif stated != expected and repr(stated) != repr(expected) and not _WORDED.search(place):  # NaN differs from NaN.
        yield f"{place[1:]} is {stated!r:.60} where the log gives {expected!r:.60}"
