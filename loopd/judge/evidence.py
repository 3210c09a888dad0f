"""What is known of an attempt when it is over. It is saved in the attempt's folder."""

import signal

from loopd.contract.causes import Failure
from loopd.formats.results import Record
from loopd.journal.values import DriverVerdict, Frozen, Role
from loopd.text import with_detail

EVIDENCE = "evidence.json"

_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)


class Exit(Frozen):
    """How a process ended."""

    status: int | None
    """The exit status, or minus the signal. None if its host was lost."""
    last_words: str = ""
    """The cause that its output gives."""
    may_be_wrapper: bool = False
    """A shell that waited for a program reports signal n as the status 128 + n. Any other process chose that status."""

    @property
    def signal(self) -> signal.Signals | None:
        status = self.status or 0
        number = status - 128 if status > 0 and self.may_be_wrapper else -status
        return signal.Signals(number) if 0 < number < 32 else None

    @property
    def from_outside(self) -> bool:
        return self.status is None or self.signal in _KILLS

    def __str__(self) -> str:
        if self.signal in _KILLS:
            return f"was killed by {self.signal.name}"
        ended = "was lost" if self.status is None else f"exited with status {self.status}"
        return with_detail(f"crashed with {self.signal.name}" if self.signal else ended, self.last_words)


class Evidence(Frozen):
    record: Record | None = None
    unreadable_record: str = ""
    """Why the results file that is there cannot be read."""
    record_so_far: Record | None = None
    """Made from the last tick and the logged infractions, for a child that died before it wrote its own."""
    record_followed_signal: bool = False
    """It was written only after loopd had told its writer to stop."""
    failure: Failure | None = None
    """What the worker reported."""
    cut_short: Failure | None = None
    """Why the daemon ended the attempt, or could not begin it."""
    child: Exit | None = None
    model: Exit | None = None
    killed_child: str = ""
    """Set if a process of the agent's was killed from outside."""
    simulator_death: str = ""
    paused: bool = False
    """The child, the model or the slot itself was paused since the last tick."""
    in_process: bool = False
    outside_own_python: bool = False
    """loopd moved the agent into the route child, whose interpreter is not the agent's."""
    last_wait: str = ""
    waited_on: Role | None = None
    model_was_asked: bool = False
    """For a control."""
    before_first_tick: bool = False
    ticks_without_model: int = 0
    driver: DriverVerdict = DriverVerdict()
    scenarios_skipped: list[tuple[str, str]] = []
    """Each name, and the reason."""
    changed_evaluator_files: list[str] = []
