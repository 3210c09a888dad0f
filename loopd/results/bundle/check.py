"""The audit of a bundle. No file is trusted: each is checked against the others."""

import contextlib
import math
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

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
from loopd.results.audit import Audit, BundleFacts, Checked, Rerun, added_up, check
from loopd.results.audit.finding import Finding
from loopd.results.audit.records import Range
from loopd.results.bundle import drives
from loopd.results.bundle.archive import stated_sums, unpack
from loopd.results.bundle.comparisons import Comparisons, all_sets, comparisons_of
from loopd.results.bundle.history import history_findings
from loopd.results.bundle.manifest import (
    ALONE,
    CANNOT_PROVE,
    COMPARISONS,
    LOGS,
    MANIFEST,
    RESULTS,
    SUMS,
    Manifest,
    Manifests,
    Place,
    evaluator_digests,
    model_digests,
)
from loopd.results.compare.ledger import not_aligned
from loopd.results.compare.study import Study
from loopd.results.export import export
from loopd.results.failures.current import was_cut_off
from loopd.results.reruns import rerun_text
from loopd.results.sources.result_set import METRICS, ResultSet
from loopd.results.sources.runs import sets_of_run
from loopd.results.stamps import stamps_by_attempt
from loopd.text import count, some, some_tasks

_WORDED = re.compile(r"\.loopd(\.stamps|_plan\.(history|estimate))")
_OF_A_COMPARISON = ("pairs", "routes", "driving_score", "success_rate", "winner", "gaps", "gaps_differ")


def audit_bundle(path: Path, wall_game: Range | None = None) -> Audit:
    with tempfile.TemporaryDirectory(prefix="loopd-") as scratch:
        digests = unpack(path, Path(scratch))
        try:
            with contextlib.chdir(scratch):  # so that messages name files as the bundle does
                return _audit(digests, wall_game)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            # Much of a log is free-form data, and the fold assumes that loopd wrote it.
            raise InputError(f"{path}: its files are not in the form that loopd writes ({error!r:.200}).") from error


def _audit(digests: dict[str, str], wall_game: Range | None) -> Audit:
    """Audit the bundle that is unpacked in the working directory."""
    runs = [_Run(place, manifest, digests) for place, manifest in _manifests().items()]
    by_name = {run.place.name: run.sets for run in runs}
    sets, (comparisons, refusals) = all_sets(by_name), comparisons_of(by_name)
    of_records = added_up(sets, [run.checked(results, wall_game) for run in runs for results in run.sets])
    findings, notes, drivers = list(_digest_findings(digests)), list(of_records.notes), Counter[str]()
    for run in runs:
        whose = f"{run.place.name}: " if len(runs) > 1 else ""
        findings += [replace(finding, detail=whose + finding.detail) for finding in run.findings()]
        notes += [whose + note for note in (*run.notes, *run.caveats())]
        drivers.update(run.drivers())
    findings += [*of_records.findings, *_comparison_findings(comparisons, digests), *_stray_runs(runs, digests)]
    facts = BundleFacts(
        anonymous=all(run.manifest.anonymous for run in runs),
        files=len(digests),
        traces=sum(len(run.traced) for run in runs),
        ticks=sum(traced.ticks for run in runs for traced in run.traced.values()),
        drivers=dict(drivers),
        scores={results.name: results.standing.driving_score for results in sets},
        floors={results.name: results.standing.driving_score_floor for results in sets},
        reruns=[
            Rerun(results.name, *result.key, result.attempt.id, result.score, result.floor or 0, text)
            for results in sets
            for result in results.counted.values()
            if results.run and result.attempt and (text := rerun_text(results.run, result.attempt))
        ],
        cannot_prove=CANNOT_PROVE,
    )
    notes += [*refusals, *_verdicts(comparisons)]
    return of_records.model_copy(update={"findings": findings, "notes": notes, "bundle": facts})


def _manifests() -> dict[Place, Manifest]:
    adapter: TypeAdapter[Manifest | Manifests] = TypeAdapter(Manifest | Manifests)
    try:
        stated = adapter.validate_python(read_json(Path(MANIFEST), "manifest"))
    except ValidationError as error:
        raise InputError(f"{MANIFEST} is damaged, or from a later loopd. Upgrade, or ask for a new zip.") from error
    return (
        {ALONE: stated} if isinstance(stated, Manifest) else {Place.of(name): one for name, one in stated.runs.items()}
    )


def _digest_findings(digests: dict[str, str]) -> Iterator[Finding]:
    stated = stated_sums(Path())
    for name in sorted((stated.keys() | digests.keys()) - {SUMS}):
        if name not in digests:
            yield Finding("digest", None, f"{name} is listed in {SUMS}, but is not in the bundle.")
        elif name not in stated:
            yield Finding("digest", None, f"{name} is in the bundle, but is not listed in {SUMS}.")
        elif stated[name] != digests[name]:
            yield Finding("digest", None, f"{name} has changed since its digest was taken.")


def _stray_runs(runs: Sequence["_Run"], names: Iterable[str]) -> Iterator[Finding]:
    """Find the runs that the manifest omits. Each run has a log and a folder in logs/, and a folder in results/."""
    listed = {path for run in runs for path in (run.place.log, run_folder(run.place.log), run.place.results)}
    found = {Path(*Path(name).parts[:2]) for name in names}
    for path in sorted(path for path in found - listed if path.parent in {LOGS, RESULTS} - listed):
        yield Finding("dropped", None, f"{path} belongs to no run that {MANIFEST} lists.")


def _comparison_findings(comparisons: Comparisons, names: Iterable[str]) -> Iterator[Finding]:
    expected = {path: comparison.model_dump(mode="json") for path, comparison in comparisons.items()}
    found = {path for path in map(Path, names) if path.parent == COMPARISONS and path.suffix == ".json"}
    return _file_findings(found, expected, _figures_of)


def _figures_of(comparison: Any) -> Any:
    """Keep only the figures. The wording and the ledger may differ between releases, and the audit prints its own."""
    if not isinstance(comparison, dict):
        return comparison
    agents = comparison.get("agents")
    each = {name: _figures_of(one) for name, one in agents.items()} if isinstance(agents, dict) else agents
    return {key: comparison.get(key) for key in _OF_A_COMPARISON} | {"agents": each}


def _verdicts(comparisons: Comparisons) -> Iterator[str]:
    for path, comparison in comparisons.items():
        if isinstance(comparison, Study):
            for agent, figures in comparison.agents.items():
                yield f"{path.stem}, {agent}: the gap is {figures.driving_score.difference:z.2f}; {figures.verdict}."
            yield from (f"{path.stem}, {agent}: left out, as {why}." for agent, why in comparison.left_out.items())
        yield f"{path.stem}: {comparison.verdict}. {not_aligned(comparison.ledger) or ''}".rstrip()


class _Run:
    """One run of the bundle."""

    def __init__(self, place: Place, manifest: Manifest, digests: dict[str, str]) -> None:
        self.place, self.manifest, self._digests = place, manifest, digests
        self._reader = LogReader(place.log)
        self._events = list(self._reader.read())
        _refuse_if_unsafe(place.log, self._reader.header, self._events)
        self.sets = sets_of_run(place.log)
        assert self.sets[0].run
        self._state, self._folder = self.sets[0].run, run_folder(place.log)
        self._stamps = stamps_by_attempt(self._state)
        self._runner = self._state.header.config.get("runner", {}).get("kind")
        self.traced: dict[int, drives.Traced] = {}
        self.notes: list[str] = []
        """`findings` fills in `traced` and `notes`."""

    def checked(self, results: ResultSet, wall_game: Range | None) -> Checked:
        """What the log declares is not a finding: a task without a result, a fork's penalties or a slow route."""
        checked = check(results, wall_game, own_rules=self._runner == "command")
        declared = {"fork": any(map(self._is_fork, self._state.attempts.values())), "wall_game": not wall_game}
        notes = [finding.detail for finding in checked.flaws if declared.get(finding.kind)]
        findings = [finding for finding in checked.flaws if not declared.get(finding.kind)]
        return replace(checked, findings=findings, fork_notes=checked.fork_notes + notes)

    def findings(self) -> Iterator[Finding]:
        manifest, state = self.manifest, self._state
        if (manifest.models, manifest.evaluator) != (model_digests(state), evaluator_digests(state)):
            yield Finding(
                "digest", None, f"The digests of the model and the evaluator in {MANIFEST} differ from the log's."
            )
        yield from self._log_findings()
        for attempt in state.attempts.values():
            yield from self._attempt_findings(attempt)
        yield from self._unlogged_traces()
        yield from self._results_findings()

    def drivers(self) -> Iterator[str]:
        """The verdict on each counted result, from its trace."""
        attempts = (result.attempt for results in self.sets for result in results.counted.values() if result.attempt)
        return (self.traced[one.id].driver.verdict if one.id in self.traced else "unverified" for one in attempts)

    def _log_findings(self) -> Iterator[Finding]:
        if warning := self._reader.warning():
            yield Finding("unreadable", None, warning)
        if Unreadable() in chain(self._state.facts, *(attempt.facts for attempt in self._state.attempts.values())):
            raise ValueError("a note's data does not fit its topic")
        yield from history_findings(self._reader.header, self._events)
        if lost := sorted(self.manifest.attempts.keys() - self._state.attempts.keys()):
            yield Finding("dropped", None, f"{MANIFEST} lists attempt {some(lost)}, which the log lacks.")
        elif (events := len(self._events) + 1) != self.manifest.events:
            yield Finding("dropped", None, f"The log has {events} events, and {MANIFEST} says {self.manifest.events}.")

    def _attempt_findings(self, attempt: Attempt) -> Iterator[Finding]:
        of_trace = list(self._trace_problems(attempt))
        if of_trace and attempt.stated(TraceIncomplete):
            self.notes.append(
                f"Attempt {attempt.id} cannot be verified: the log says that its trace could not be written."
            )
            self.traced.pop(attempt.id, None)
            of_trace = []
        if of_trace:
            yield Finding("trace", attempt.task.route, f"attempt {attempt.id}: {'; '.join(of_trace)}.")
        if of_score := list(self._score_problems(attempt)):
            yield Finding("score", attempt.task.route, f"attempt {attempt.id}: {'; '.join(of_score)}.")

    def _trace_problems(self, attempt: Attempt) -> Iterator[str]:
        folder, listed = self._folder / attempt.started.folder, self.manifest.attempts.get(attempt.id)
        ticks_listed = listed.ticks if listed else None
        try:
            self.traced[attempt.id] = traced = drives.judge_again(folder)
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
        record, listed = attempt.record, self.manifest.attempts.get(attempt.id)
        score = record.scores.score_composed if record else None
        if listed and listed.score != score:
            yield f"its score is {score} in the log, and {listed.score} in {MANIFEST}"
        counts = self._state.counted(attempt.task) is attempt
        if record and (counts or record.scores.score_route):
            if traced := self.traced.get(attempt.id):
                yield from drives.completion_problems(record, traced, observed=self._runner == "command")
            rules = load_rules(self._state.header.rules)
            yield from drives.infraction_problems(attempt, record, rules, is_fork=self._is_fork(attempt))

    def _is_fork(self, attempt: Attempt) -> bool:
        return self._runner == "command" or any(stamp.kind is StampKind.FORK for stamp in self._stamps[attempt.id])

    def _unlogged_traces(self) -> Iterator[Finding]:
        logged = {self._folder / attempt.started.folder / TRACE for attempt in self._state.attempts.values()}
        for path in sorted(set(self._folder.rglob(TRACE)) - logged):
            if path.read_bytes().count(b"\n") > 1:
                yield Finding("dropped", None, f"{path} is the trace of a drive that the log does not mention.")

    def _results_findings(self) -> Iterator[Finding]:
        """Check that the results files match a fresh export of the log."""
        with tempfile.TemporaryDirectory(dir=".") as again:
            export(self.sets, Path(again))
            written = (path for path in Path(again).rglob("*.json") if path.name != METRICS)
            expected = {
                self.place.results / path.relative_to(again): read_json(path, "results file") for path in written
            }
        found = {Path(name) for name in self._digests if name.startswith(f"{self.place.results}/")}
        return _file_findings({path for path in found if path.name != METRICS}, expected)

    def caveats(self) -> Iterator[str]:
        for results in self.sets:
            if results.missing and not results.stopped:
                tasks = some_tasks(results.missing, len(results.seeds))
                yield f"{results.name} has no result for route {tasks}.{' Each counts 0.' * (not results.under_way)}"
            yield from (f"{results.name} {text}" for text in results.history)
        yield from (f"{task} was set aside: {reason}" for task, reason in self._state.set_aside.items())
        if torn := self.manifest.torn_lines:
            yield f"The run's own log had {count(torn, 'line')} that could not be read, which the bundle leaves out."
        if old := sum(
            bool(one.ended and one.ended.ticks and not one.ended.trace_digest) for one in self._state.attempts.values()
        ):
            yield (
                f"The log has no digest of {count(old, 'trace')}, "
                "so the audit would detect an edit to a trace only if it changed a verdict."
            )


def _refuse_if_unsafe(log: Path, header: ev.RunStarted, events: Sequence[ev.Event]) -> None:
    """Refuse a log that plans too many tasks or names a folder outside the bundle.

    Call this before the fold, which makes a list for each task, and before any such folder is opened.
    """
    plans = [header, *(event for event in events if isinstance(event, ev.PlanExtended))]
    sizes = [sum(len(getattr(plan, part)) for plan in plans) for part in ("agents", "routes", "seeds")]
    if not 0 < math.prod(sizes) <= MAX_TASKS:
        raise InputError(f"{log} plans {math.prod(sizes):,} tasks, but a run must have 1 to {MAX_TASKS:,}.")
    for event in events:
        if isinstance(event, ev.AttemptStarted):
            folder = PurePosixPath(event.folder)
            if folder.is_absolute() or ".." in folder.parts:
                raise InputError(f"{log} puts attempt {event.attempt} in {event.folder!r:.120}, outside the bundle.")


def _file_findings(
    found: set[Path], expected: dict[Path, Any], essence: Callable[[Any], Any] = lambda content: content
) -> Iterator[Finding]:
    """`expected` has the content that the log gives for each JSON file."""
    for path in sorted(found | expected.keys()):
        if path not in found or path not in expected:
            what = "lacks it" if path in expected else "has it, but the log gives no such file"
            yield Finding("score", None, f"{path}: the bundle {what}.")
            continue
        try:
            differences = list(_differences(essence(read_json(path, "results file")), essence(expected[path]), ""))
        except InputError as error:
            yield Finding("unreadable", None, str(error))
        else:
            yield from [Finding("score", None, f"{path}: {some(differences, 2)}.")] if differences else []


def _differences(stated: Any, expected: Any, place: str) -> Iterator[str]:
    """Yield the differences. Under the key `loopd`, another release may add fields, or change texts and estimates."""
    if isinstance(stated, dict) and isinstance(expected, dict):
        keys = stated.keys() & expected.keys() if ".loopd" in place and "lacking" not in place else {*stated, *expected}
        keys -= {"loopd_plan", "loopd_under_way"} - stated.keys()  # Release 2ab914e wrote neither.
        for key in sorted(keys, key=lambda key: (key != "records", key)):
            yield from _differences(stated.get(key), expected.get(key), f"{place}.{key}")
    elif isinstance(stated, list) and isinstance(expected, list):
        if len(stated) != len(expected):
            yield f"{place[1:]} has a length of {len(stated)} where the log gives {len(expected)}"
        else:
            for index, (this, that) in enumerate(zip(stated, expected, strict=True)):
                yield from _differences(this, that, f"{place}[{index}]")
    elif isinstance(stated, float) and isinstance(expected, float) and math.isclose(stated, expected):
        return  # The last digits of an interval can depend on the machine.
    elif stated != expected and repr(stated) != repr(expected) and not _WORDED.search(place):  # NaN differs from NaN.
        yield f"{place[1:]} is {stated!r:.60} where the log gives {expected!r:.60}"
