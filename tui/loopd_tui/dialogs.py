"""The questions that come before an action. Each is answered with the request to send, or with None."""

from collections.abc import Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from loopd.control.requests import Drain, Request, Skip, Stop, Unskip, Void
from loopd.journal.state import Attempt, RunState
from loopd.journal.task_status import SkippedByUser
from loopd.journal.values import Task
from loopd.results.live.alerts import resume_command
from loopd.views.terminal.words import plain


class Confirm(ModalScreen[Request | None]):
    AUTO_FOCUS = "Input, #cancel"
    BINDINGS: ClassVar = [
        ("escape", "dismiss(None)", "Cancel"),
        ("left", "app.focus_previous"),
        ("right", "app.focus_next"),
    ]

    def __init__(self, question: str, explanation: Text, choices: Mapping[str, Request]) -> None:
        super().__init__()
        self._question, self._explanation, self._choices = question, explanation, choices

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = plain(self._question)
            dialog.border_subtitle = "tab moves · enter chooses · esc cancels"
            yield Static(self._explanation)
            if any(isinstance(request, Void | Skip) for request in self._choices.values()):
                yield Input(placeholder="The reason, which every report will show", max_length=500, compact=True)
            with Horizontal():
                yield from (Button(label, name=label, classes="danger", compact=True) for label in self._choices)
                yield Button("Cancel", id="cancel", compact=True)

    def on_input_submitted(self) -> None:
        self._choose(next(iter(self._choices)))

    def on_button_pressed(self, pressed: Button.Pressed) -> None:
        self._choose(pressed.button.name)

    def _choose(self, label: str | None) -> None:
        request = self._choices[label] if label else None
        if isinstance(request, Void | Skip):
            reason = self.query_one(Input)
            if not reason.value.strip():
                reason.placeholder = "Type a reason first"
                reason.focus()
                return
            request = request.model_copy(update={"reason": reason.value.strip()})
        self.dismiss(request)


def confirm_void(attempt: Attempt, live: bool) -> Confirm:
    when = "again" if live else "again when the run is resumed"
    explanation = plain(f"Its result will not count, and its task ({attempt.task}) will be driven {when}.")
    return Confirm(
        f"Void attempt {attempt.id}?", explanation, {"Void and rerun": Void(attempts=[attempt.id], reason="")}
    )


def confirm_skip(task: Task, state: RunState) -> Confirm:
    """Ask whether to skip the task or, if it is already skipped, whether to unskip it."""
    route = [other for other in state.tasks if other.route == task.route]
    choices = {"This task": [task]} | ({"The whole route": route} if len(route) > 1 else {})
    if isinstance(status := state.set_aside.get(task), SkippedByUser):
        explanation = plain(f"This task ({task}) was skipped: {status.reason}")
        return Confirm(
            f"Unskip route {task.route}?",
            explanation,
            {label: Unskip(tasks=tasks) for label, tasks in choices.items()},
        )
    explanation = plain(
        f"This task ({task}) will score 0, and every report will list it. If it is running, it ends now."
    )
    return Confirm(
        f"Skip route {task.route}?",
        explanation,
        {label: Skip(tasks=tasks, reason="") for label, tasks in choices.items()},
    )


def confirm_drain(slot: int) -> Confirm:
    explanation = Text("The slot will finish its current route, and start no new one.")
    return Confirm(f"Drain slot {slot}?", explanation, {"Drain": Drain(slot=slot)})


def confirm_stop(run: str) -> Confirm:
    explanation = plain(f"No result is lost: {resume_command(run)} resumes, and redoes interrupted routes.")
    return Confirm(f"Stop {run}?", explanation, {"After these routes": Stop(), "Stop now": Stop(now=True)})
