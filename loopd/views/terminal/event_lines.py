"""A line for each event that matters to a person who watches a run."""

from rich.text import Text

from loopd.journal import events as ev
from loopd.journal.facts import OutageChanged, ReuseChecked, fact_of
from loopd.journal.state import RunState
from loopd.journal.values import Stall
from loopd.text import duration, sentence, some, with_detail
from loopd.views.terminal.words import plain, time_of_day, word


def event_line(event: ev.Event, state: RunState) -> Text | None:
    """None for an event that is not shown. Alerts are shown separately."""
    text = _describe(event, state)
    if text is None:
        return None
    subject = f"attempt {event.attempt} " if event.attempt else "" if event.slot is None else f"slot {event.slot} "
    return Text.assemble((f"{time_of_day(event.utc)} ", "dim"), (subject, "bold"), text)


def stall_sentence(stall: Stall) -> str:
    return f"{stall.kind}, {stall_cost(stall)}: {sentence(stall.evidence)} {stall.advice}"


def stall_cost(stall: Stall) -> str:
    game, wall = duration(stall.game_seconds), duration(stall.wall_seconds)
    return f"{game} of game time and {wall} of wall time{'' if stall.over else ' so far'}"


def _describe(event: ev.Event, state: RunState) -> Text | None:
    match event:
        case ev.AttemptStarted():
            again = f" (try {event.number})" if event.number > 1 else ""
            return plain(f"started on slot {event.slot}: {event.task}{again}")
        case ev.AttemptEnded():
            return _ending(event)
        case ev.Note():
            return _note(event)
        case ev.StallSeen() if event.stall.over:
            return plain(f"stall ({event.stall.kind}) over after {duration(event.stall.wall_seconds)}")
        case ev.StallSeen():
            return plain(f"stall: {stall_sentence(event.stall)}", "yellow")
        case ev.HangSeen():
            return plain(f"the {event.role} timed out; `loopd why` shows where it was stuck", "yellow")
        case ev.TaskSetAside():
            return plain(f"set aside: {event.task}: {event.reason}", "red")
        case ev.TasksSkipped():
            return plain(f"skipped by the user: {some(event.tasks, 1)}: {event.reason}", "magenta")
        case ev.TasksUnskipped():
            return plain(f"no longer skipped: {some(event.tasks, 1)}", "magenta")
        case ev.AttemptVoided():
            return plain(f"voided by the {event.by}: {event.reason}", "magenta")
        case ev.AttemptCounted():
            return plain(f"now counts, because {event.reason}")
        case ev.AttemptAccepted():
            return plain(f"accepted: {event.reason}")
        case ev.ChangesAccepted():
            return plain(f"accepted a change of {event.agent} ({', '.join(event.changed)}): {event.reason}")
        case ev.SlotChanged(state="draining" | "retired"):
            return plain(with_detail(event.state, event.detail), "yellow")
        case ev.SlotsDecided():
            return plain(str(event), "cyan")
        case ev.DaemonStarted() if state.attempts and state.attempts[min(state.attempts)].started.utc < event.utc:
            return plain(f"{state.header.name} resumed")
        case ev.PlanExtended():
            return plain(f"{state.header.name} gained {event}", "cyan")
        case ev.RaceStarted():
            rivals = ["one another"] * event.among_agents + ([event.baseline.name] if event.baseline else [])
            return plain(f"the agents race against {' and '.join(rivals)}", "cyan")
        case ev.AgentStopped():
            return plain(f"{event.agent} {event}", "bold yellow")
        case ev.RaceCalledOff():
            return plain("the race is cancelled, and every task will be driven", "cyan")
        case ev.DaemonStopped():
            return plain(with_detail(f"{state.header.name} {event.reason}", event.detail))
    return None


def _ending(event: ev.AttemptEnded) -> Text:
    parts = [word(event.outcome)]
    if event.record and event.outcome.counts:
        parts.append(Text(f"score {event.record.scores.score_composed:.1f}"))
    if event.ticks or event.outcome.counts:
        parts.append(Text.assemble("driver ", word(event.driver.verdict)))
    if event.cause == event.driver.verdict:  # The alert about the driver gives the detail.
        return Text(", ").join(parts)
    return Text(", ").join([*parts, plain(with_detail(event.cause, event.detail))])


def _note(note: ev.Note) -> Text | None:
    match fact_of(note):
        case OutageChanged(over=True):
            return plain(note.text)
        case OutageChanged() | ReuseChecked():  # The warnings of these facts are shown as alerts.
            return None
    return plain(f"warning: {note.text}", "yellow") if note.level == "warning" else None
