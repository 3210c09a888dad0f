"""What a user must not miss. `start`, `status` and the console all show these."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from loopd.journal.facts import OutageChanged, ReuseChecked, SimulatorSurvived
from loopd.journal.state import Attempt, RunState
from loopd.text import sentence

AlertKind = Literal["foreign", "suspect", "reuse", "changed", "survivor", "outage", "halt", "daemon_lost"]

_HEADLINES: dict[AlertKind, str] = {
    "foreign": "Foreign driver",
    "suspect": "Suspect driver",
    "reuse": "Reuse check failed",
    "survivor": "Simulator not stopped",
    "changed": "Model changed",
    "outage": "Waiting",
    "halt": "Run halted",
    "daemon_lost": "Daemon lost",
}


@dataclass(frozen=True, slots=True)
class Alert:
    key: str
    """Stays the same while the alert is active, so that it is announced and acknowledged once."""
    kind: AlertKind
    text: str
    advice: str
    utc: float
    """When the attempt or the trouble began."""
    attempt: int | None = None

    @property
    def headline(self) -> str:
        return _HEADLINES[self.kind]


def alerts(state: RunState, live: bool) -> list[Alert]:
    """The active alerts, oldest first. `live` says whether a daemon holds the log."""
    found = []
    for attempt in state.attempts.values():
        if attempt.driver.verdict in ("foreign", "suspect") and not attempt.accepted:
            found.append(_driver(state, attempt))
        found += [_reuse(attempt, check) for check in attempt.stated(ReuseChecked) if not check.clean]
    found += [_changed(state, attempt) for attempt in state.changed.values()]
    return sorted(
        [*found, *_survivors(state), *_outages(state, live), *_daemon(state, live)], key=lambda alert: alert.utc
    )


def resume_command(run: str) -> str:
    return f"`loopd start --run {shlex.quote(run)}`"


def _driver(state: RunState, attempt: Attempt) -> Alert:
    driver, counted = attempt.driver, state.counted(attempt.task)
    kind: AlertKind = "foreign" if driver.verdict == "foreign" else "suspect"
    likely = f", likely driven by {driver.likely_driver}" if driver.likely_driver else ""
    text = sentence(f"attempt {attempt.id} ({attempt.task}){likely}: {driver.reason}")
    if counted and counted is not attempt:
        advice = f"Attempt {counted.id} counts in its place."
    else:
        advice = "Its score does not count, unless you run `loopd accept`."
    return Alert(f"{kind}:{attempt.id}", kind, text, advice, attempt.started.utc, attempt.id)


def _changed(state: RunState, attempt: Attempt) -> Alert:
    assert attempt.ended
    text = sentence(f"attempt {attempt.id} ({attempt.task}): {attempt.ended.detail}")
    accept = f"loopd accept {shlex.quote(state.header.name)} --changes --reason TEXT"
    advice = f"The agent's tasks are set aside. Undo the change and resume, or run `{accept}`."
    return Alert(f"changed:{attempt.id}", "changed", text, advice, attempt.started.utc, attempt.id)


def _reuse(attempt: Attempt, check: ReuseChecked) -> Alert:
    advice = "Look for state that is kept outside the agent's instance, such as in a global or a class attribute."
    return Alert(f"reuse:{check.utc}", "reuse", sentence(check.text), advice, check.utc, attempt.id)


def _survivors(state: RunState) -> Iterator[Alert]:
    latest = {fact.port: fact for fact in state.facts if isinstance(fact, SimulatorSurvived)}
    advice = "End the simulator by hand, and correct simulator.stop. Until then, loopd launches no other on that GPU."
    for fact in latest.values():
        if not fact.gone:
            yield Alert(f"survivor:{fact.utc}", "survivor", sentence(fact.text), advice, fact.utc)


def _outages(state: RunState, live: bool) -> Iterator[Alert]:
    if not live or not state.daemon or state.stopped:
        return
    changes = (fact for fact in state.facts if isinstance(fact, OutageChanged) and fact.utc >= state.daemon.utc)
    advice = "The run continues by itself when the outage ends."
    for fact in {change.subject: change for change in changes}.values():
        if not fact.over:
            yield Alert(f"outage:{fact.utc}", "outage", sentence(fact.text), advice, fact.utc)


def _daemon(state: RunState, live: bool) -> Iterator[Alert]:
    if state.daemon is None:
        return
    resume = resume_command(state.header.name)
    if state.stopped and state.stopped.reason == "halted":
        text = sentence(state.stopped.detail or "no reason given")
        advice = f"Fix the cause, and resume with {resume}. If you change an agent's `config`, start a new run."
        yield Alert(f"halt:{state.daemon.utc}", "halt", text, advice, state.stopped.utc)
    elif state.stopped is None and not live:
        text = f"process {state.daemon.pid} on {state.daemon.host} is gone, and the log has no closing event."
        yield Alert(f"daemon_lost:{state.daemon.utc}", "daemon_lost", text, f"Resume with {resume}.", state.last_utc)
