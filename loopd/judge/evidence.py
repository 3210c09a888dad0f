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
    """The exit status, or the negative of the signal's number. None if the process's host was lost."""
    last_words: str = ""
    """The cause of the exit, as the process's output gives it."""
    may_be_wrapper: bool = False
    """Whether the process may be a shell. A shell reports signal n as exit status 128 + n.

    Any other process that exits with such a status chose it itself.
    """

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
    """Why the results file cannot be read, if it exists."""
    record_so_far: Record | None = None
    """Built from the last tick and the logged infractions, for a route process that died before it wrote a record."""
    record_followed_signal: bool = False
    """Whether the record was written only after loopd had told the route process to stop."""
    failure: Failure | None = None
    """What the worker reported."""
    cut_short: Failure | None = None
    """Why the daemon ended the attempt, or could not begin it."""
    child: Exit | None = None
    model: Exit | None = None
    killed_child: str = ""
    """Set if one of the agent's processes was killed from outside."""
    simulator_death: str = ""
    paused: bool = False
    """Whether the route process, the model or the slot itself was paused since the last tick."""
    in_process: bool = False
    outside_own_python: bool = False
    """Whether loopd moved the agent into the route process, which does not run on the agent's own Python."""
    last_wait: str = ""
    waited_on: Role | None = None
    model_was_asked: bool = False
    """Whether the model was asked for a control."""
    before_first_tick: bool = False
    ticks_without_model: int = 0
    driver: DriverVerdict = DriverVerdict()
    scenarios_skipped: list[tuple[str, str]] = []
    """The name of each scenario that was not built, and the reason."""
    changed_evaluator_files: list[str] = []
