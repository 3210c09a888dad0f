"""Whether a log accounts for every attempt, or has the gaps that removing an attempt would leave."""

from collections import Counter
from collections.abc import Iterator, Sequence

from loopd.journal import events as ev
from loopd.journal.facts import Depth
from loopd.journal.state import RunState
from loopd.journal.values import Task
from loopd.results.audit.finding import Finding


def history_findings(header: ev.RunStarted, events: Sequence[ev.Event]) -> Iterator[Finding]:
    state, tries, unknown = RunState(header, Depth.BRIEF), Counter[Task](), set[int]()
    latest, after_a_kill = 0, False
    for event in events:
        if isinstance(event, ev.DaemonStarted):
            # A killed daemon may have made an attempt's folder without logging it. The next daemon skips that number.
            after_a_kill |= bool(state.daemon and not state.stopped)
        elif isinstance(event, ev.AttemptStarted):
            number, task = event.attempt or 0, event.task
            if number <= latest or (number > latest + 1 and not after_a_kill):
                yield Finding("dropped", None, f"In the log, attempt {number} follows attempt {latest}.")
            if event.number != tries[task] + 1:
                detail = f"Attempt {number} is try {event.number} of its task, but the log has {tries[task]} before it."
                yield Finding("dropped", task.route, detail)
            latest, tries[task], after_a_kill = max(latest, number), event.number, False
        elif isinstance(event, ev.DaemonStopped) and event.reason == "finished":
            yield from _left_open(state)
        state.apply(event)
        if event.attempt and event.attempt not in state.attempts and event.attempt not in unknown:
            unknown.add(event.attempt)
            yield Finding("dropped", None, f"The log mentions attempt {event.attempt}, but not its start.")


def _left_open(state: RunState) -> Iterator[Finding]:
    """A daemon finishes only when each task has a result, or a reason in the log for having none."""
    for attempt in state.attempts.values():
        if not attempt.ended:
            yield Finding("dropped", attempt.task.route, f"The run finished, but attempt {attempt.id} has no ending.")
    for task in state.open_tasks():
        yield Finding("dropped", task.route, f"The run finished, but has no result for {task}, and no reason.")
