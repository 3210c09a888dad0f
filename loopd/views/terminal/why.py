"""What `loopd why` prints about a run and its attempts."""

import textwrap
import time
from collections.abc import Iterator
from pathlib import Path

from loopd.contract.causes import Cause
from loopd.contract.words import Outcome
from loopd.errors import InputError
from loopd.journal.attempt_files import RoutePlan, clips_in, read_plan
from loopd.journal.events import HangSeen
from loopd.journal.state import Attempt, RunState
from loopd.journal.trace import latest_ticks, read_trace
from loopd.judge.driver import judge_trace
from loopd.results.failures.current import up_to_date
from loopd.results.failures.incidents import infractions, lacks_times, slowness
from loopd.results.failures.stalls import stalls_at
from loopd.results.latency import delay_in_words
from loopd.results.profiles import costs_so_far
from loopd.results.speech import last_lines, words_of
from loopd.text import count, duration, some
from loopd.views.terminal.event_lines import stall_sentence
from loopd.views.terminal.failures import circumstances
from loopd.views.terminal.output import tail
from loopd.views.terminal.step_costs import in_lines
from loopd.views.terminal.text_map import text_map

MOST_INFRACTIONS = 30
OUTPUT_LINES = 12


def explain_run(state: RunState, run_folder: Path) -> Iterator[str]:
    """What went wrong outside any attempt."""
    if state.stopped and state.stopped.reason != "finished":
        yield f"The run {state.stopped.reason}: {state.stopped.detail}"
    for number, slot in state.slots.items():
        if slot.changed and slot.changed.state == "retired":
            yield f"loopd no longer uses slot {number}: {slot.changed.detail}"
            if "simulator" in slot.outputs:
                yield from _output("simulator", run_folder, slot.outputs["simulator"])


def explain_attempt(attempt: Attempt, state: RunState, run_folder: Path) -> Iterator[str]:
    counts = "counted" if state.counted(attempt.task) is attempt else "not counted"
    folder = run_folder / attempt.started.folder
    yield f"Attempt {attempt.id}: {attempt.task}, try {attempt.started.number}, on slot {attempt.started.slot}"
    for label, text in _facts(up_to_date(attempt, folder), state, folder, counts):
        yield _line(label, text)
    for hang in attempt.hangs:
        yield from _hang(hang)
    later = [other for other in state.attempts.values() if other.id > attempt.id]
    for role, output in attempt.outputs.items():
        # If the process went on to other routes, the end of its output is not about this attempt.
        if attempt.outcome != "scored" and all(other.outputs.get(role) != output for other in later):
            yield from _output(role, run_folder, output)


def debugged(attempt: Attempt, state: RunState, run_folder: Path) -> Iterator[str]:
    """The summary that `loopd debug` prints at the end. The agent's own output is already on the terminal."""
    if attempt.outcome is Outcome.INTERRUPTED:
        yield f"Stopped after {count(attempt.ended.ticks if attempt.ended else 0, 'tick')}."
        return
    shown = {"cause", "infraction", "driver", "stall", "warning", "map", "latency"}
    shown |= set() if attempt.outcome is Outcome.INFRA_FAULT else {"score"}
    yield f"{attempt.task}. A debugged drive never counts."
    for label, text in _facts(attempt, state, run_folder / attempt.started.folder, ""):
        yield from [_line(label, text)] if label in shown else []
    if attempt.ended and Cause(attempt.ended.cause).restart == "simulator":
        for role in attempt.outputs.keys() & {"child", "simulator"}:
            yield from _output(role, run_folder, attempt.outputs[role])


def _line(label: str, text: str) -> str:
    return f"  {label:<10} {text}".replace("\n", "\n" + " " * 13)


def _facts(attempt: Attempt, state: RunState, folder: Path, counts: str) -> Iterator[tuple[str, str]]:
    ended, record = attempt.ended, attempt.record
    yield "outcome", f"{attempt.outcome}, {counts}" if ended else "still running"
    if ended:
        yield "cause", attempt.cause or ""
        yield "phase", f"{ended.phase or 'unknown'}, {duration(ended.utc - attempt.started.utc)} into the attempt"
    if attempt.accepted:
        yield "accepted", attempt.accepted.reason
    if record:
        yield "score", f"{record.scores.score_composed:.2f}, with {record.scores.score_route:.4g}% of the route driven"
    yield from _infractions(attempt, state, folder)
    ticks = latest_ticks(folder)
    for tick in ticks[-1:]:
        control = tick.control or tick.applied
        yield (
            "last tick",
            f"{tick.tick}, frame {tick.frame}, {tick.game:.2f} s of game time, at ({tick.x:.1f}, {tick.y:.1f}), "
            f"{tick.speed:.1f} m/s; "
            f"throttle {control.throttle:.2f}, steer {control.steer:.2f}, brake {control.brake:.2f}",
        )
    if delay := delay_in_words(ticks):
        yield "latency", delay
    yield "driver", f"{attempt.driver.verdict}: {attempt.driver.reason}"
    if attempt.driver.likely_driver and attempt.driver.likely_driver not in (attempt.cause or ""):
        yield "likely", attempt.driver.likely_driver
    if ended and ended.ticks and (doubt := _trace_disagreement(attempt, folder)):
        yield "trace", doubt
    yield from (("stall", stall_sentence(stall)) for stall in stalls_at(attempt, time.time()))
    if lines := last_lines(words_of(attempt, folder, ticks), OUTPUT_LINES):
        yield "said", "\n".join(f"tick {tick}: {line}" for tick, line in lines)
    yield from ((note.level, note.text) for note in attempt.notes)
    if attempt.task in state.set_aside and attempt.id == state.tasks[attempt.task][-1].id:
        yield "set aside", str(state.set_aside[attempt.task])
    yield from _profile(attempt, folder)
    yield "folder", str(folder)


def _profile(attempt: Attempt, folder: Path) -> Iterator[tuple[str, str]]:
    try:
        if costs := costs_so_far(attempt, folder):
            yield "profile", "\n".join(in_lines(costs, most=3))
    except InputError as error:
        yield "warning", str(error)


def _infractions(attempt: Attempt, state: RunState, folder: Path) -> Iterator[tuple[str, str]]:
    plan, ticks = RoutePlan(), []
    try:
        plan = read_plan(folder)
        ticks = list(read_trace(folder)[1]) if lacks_times(attempt) else []
    except InputError as error:
        yield "warning", str(error)
    found = infractions(attempt, state.routes[attempt.task.route], plan.points, ticks)
    numbered = list(enumerate(found[:MOST_INFRACTIONS], start=1))
    for number, incident in numbered:
        yield "infraction", f"[{number}] {circumstances(incident)}: {incident.message}"
    if len(found) > MOST_INFRACTIONS:
        yield "infraction", f"and {len(found) - MOST_INFRACTIONS} more, which `loopd show` lists"
    if slow := slowness(attempt):
        yield "slowness", slow
    if marks := [(str(number), (incident.at.x, incident.at.y)) for number, incident in numbered if incident.at]:
        yield "map", "\n".join(text_map(plan, marks))
    if clips := clips_in(folder):
        yield "clips", f"{some(clip.name for clip in clips)}; `loopd show` plays them"


def _trace_disagreement(attempt: Attempt, folder: Path) -> str | None:
    """Judge the stored trace again. Returns a message if the verdict differs from the log's or cannot be checked."""
    try:
        again = judge_trace(folder)
    except InputError as error:
        return f"the verdict cannot be checked: {error}"
    return (
        None if again.verdict == attempt.driver.verdict else f"the stored trace gives {again.verdict}: {again.reason}"
    )


def _in_words(role: str) -> str:
    return "route process" if role == "child" else role


def _hang(hang: HangSeen) -> Iterator[str]:
    yield f"  Where the {_in_words(hang.role)} was stuck:"
    for process in hang.processes:
        peers = f"; {count(len(process.peers), 'peer')}: {', '.join(process.peers)}" if process.peers else ""
        yield f"    pid {process.pid} ({process.command}), {process.state}; system call {process.system_call}{peers}"
        if process.stacks:
            yield textwrap.indent(process.stacks.rstrip(), " " * 6)


def _output(role: str, run_folder: Path, output: str) -> Iterator[str]:
    if lines := tail(run_folder, output)[-OUTPUT_LINES:]:
        yield f"  The end of the {_in_words(role)}'s output, from {run_folder / output}:"
        yield from (f"    | {line}" for line in lines)
