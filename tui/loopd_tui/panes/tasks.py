"""Every task, with a row for each of its attempts."""

from collections.abc import Iterator
from functools import cache
from typing import assert_never

from rich.text import Text
from textual.app import ComposeResult

from loopd.journal.state import Attempt
from loopd.journal.task_status import Counted, Running, SetAside, SkippedByUser, SparedByRace, TaskStatus, Waiting
from loopd.journal.values import Task
from loopd.results.live import RunNow
from loopd.views.terminal.overview import task_cells
from loopd.views.terminal.words import plain, word
from loopd_tui.panes.pane import FilteredPane, Subject
from loopd_tui.rows import Rows
from loopd_tui.widgets import Filter

HEADINGS = ("Agent", "Route", "Attempt", "Outcome", "Score", "Driver", "Cause")

RowKey = tuple[Task, int]
"""A task and the index of one of its attempts, so that a queued task keeps its row when it starts."""


class TasksPane(FilteredPane):
    _drawn: tuple[int, bool, str] | None = None

    def compose(self) -> ComposeResult:
        self._rows: Rows[RowKey] = Rows("Tasks", HEADINGS, id="task-rows", classes="main")
        self._made: dict[int, tuple[object, list[Text]]] = {}
        yield Filter("an agent, a route, an outcome, a driver verdict, a cause")
        yield self._rows

    def show(self, run: RunNow) -> None:
        wanted = (self.feed.position, self.feed.live, self.filter.value)
        if wanted != self._drawn:
            self._drawn = wanted
            rows = self.filter.kept(dict(self._all_rows()))
            agents = {name: self.feed.shortened(plain(name)) for name in self.feed.state.header.agents}
            self._rows.show({key: [agents[key[0].agent], *cells[1:]] for key, cells in rows.items()})
            self._rows.border_subtitle = f"{len(rows)} shown · enter opens the attempt"

    def subject(self) -> Subject:
        if self._rows.chosen is None:
            return Subject()
        task, index = self._rows.chosen
        attempts = self.feed.state.tasks[task]
        if index >= len(attempts):
            return Subject(task=task)
        return Subject(attempts[index].started.slot, attempts[index].id)

    def on_rows_chosen(self) -> None:
        if (subject := self.subject()).attempt:
            self.post_message(self.Opened(subject))

    def _all_rows(self) -> Iterator[tuple[RowKey, list[Text]]]:
        state = self.feed.state
        for task, attempts in state.tasks.items():
            counted = state.counted(task)
            for index, attempt in enumerate(attempts):
                yield (task, index), self._cells(attempt, attempt is counted)
            if words := _words(state.status(task)):
                yield (task, len(attempts)), _waiting_cells(task, *words)

    def _cells(self, attempt: Attempt, counted: bool) -> list[Text]:
        """The cells are cached until the attempt changes, because a run has thousands of attempts."""
        facts = (attempt.ended, attempt.voided, attempt.accepted, attempt.driver, attempt.stall, counted)
        if attempt.id not in self._made or self._made[attempt.id][0] != facts:
            self._made[attempt.id] = (facts, [*task_cells(attempt.task), *_attempt_cells(attempt, counted)])
        return self._made[attempt.id][1]


def _words(status: TaskStatus) -> tuple[str, str] | None:
    """The status and its reason. None if an attempt's row shows it."""
    match status:
        case Waiting():
            return "queued", ""
        case SetAside():
            return "set aside", str(status)
        case SkippedByUser():
            return "skipped", str(status)
        case SparedByRace():
            return "stopped", f"the agent was {status.decision}"
        case Running() | Counted():
            return None
    assert_never(status)


@cache
def _waiting_cells(task: Task, status: str, reason: str) -> list[Text]:
    return [*task_cells(task), Text(), word(status), Text(), Text(), plain(reason)]


def _attempt_cells(attempt: Attempt, counted: bool) -> list[Text]:
    score = attempt.record.scores.score_composed if attempt.record and counted else None
    cause = plain(f"accepted: {attempt.accepted.reason}" if attempt.accepted else attempt.cause or "")
    if attempt.stall:
        cause = Text(", ").join(filter(None, [Text(f"stall: {attempt.stall}", "yellow"), cause]))
    outcome, driver = word(attempt.outcome or "running"), word(attempt.driver.verdict)
    return [Text(str(attempt.id)), outcome, Text("" if score is None else f"{score:5.1f}"), driver, cause]
