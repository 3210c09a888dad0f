"""Starting, watching and ending child processes. Each leads a session of its own, and ends with its whole tree."""

import asyncio
import contextlib
import os
import pickle
import re
import shutil
import signal
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter

from loopd import bundled
from loopd.config.interpreter import Interpreter
from loopd.contract.causes import Cause
from loopd.contract.jobs import END_SIGNAL
from loopd.contract.lines import Alive, Answered, Asking, Tick
from loopd.contract.results import FILE_CACHE
from loopd.contract.secrets import RUN_TOKEN
from loopd.errors import Fault
from loopd.journal.events import HangSeen, InfractionSeen, Note, ProcessEnded, ProcessStarted, WaitBegan, WaitEnded
from loopd.journal.values import HangEvidence, Role
from loopd.judge.evidence import Exit
from loopd.process import diagnostics, trees
from loopd.process.capped_output import CappedOutput
from loopd.process.event_sink import EventSink
from loopd.process.interpreters import python_command
from loopd.process.orphan_reaper import OrphanReaper
from loopd.process.side_tasks import SideTask

LAUNCH = bundled.PACKAGE / "worker" / "launch.py"
MAX_REPORT_LINE = 2**20
CAP_EVERY = 1.0

_serial = count(1)


Report = Alive | Asking | Answered | Tick | WaitBegan | WaitEnded | Note | InfractionSeen
Listener = Callable[[Report, bytes], None]

_REPORTS: dict[bytes, TypeAdapter[Report]] = {
    (getattr(kind, "event", None) or kind.model_fields["event"].default).encode(): TypeAdapter(kind)
    for kind in get_args(Report)
}


def read_report(line: bytes) -> Report:
    """A line begins with its event's name. Raises ValueError or LookupError."""
    return _REPORTS[line.split(b'"', 4)[3]].validate_json(line)


def pickled(job: object) -> bytes:
    """Pickle a job with the newest protocol that Python 3.7 reads."""
    return pickle.dumps(job, protocol=4)


def fill(words: Sequence[str], **values: object) -> list[str]:
    """Replace `{name}` in a command's words. Other braces stay, and no value is ever read as a placeholder."""
    return [re.sub(r"\{(\w+)\}", lambda match: str(values.get(match[1], match[0])), word) for word in words]


def fill_values(env: Mapping[str, str], **values: object) -> dict[str, str]:
    return dict(zip(env, fill(list(env.values()), **values), strict=True))


class Child:
    def __init__(
        self, role: Role, process: asyncio.subprocess.Process, mark: str, output: CappedOutput, home: "Supervisor"
    ) -> None:
        self.role = role
        self.pid = process.pid
        self.output = output
        self.born = trees.born(self.pid)
        self.worker_pid: int | None = None
        self._may_wrap = True
        self._was_asked_to_end = self._is_leaving = False
        self._healthy_until = 0
        self._last_words = ""
        self._reading = SideTask(f"Reading {output.path.name}", home.events)
        self._process = process
        self._mark = mark
        self._home = home
        self._ending: asyncio.Task[None] | None = None
        self._reports: asyncio.Task[None] | None = None
        self._open_waits: set[str] = set()
        self._exit = asyncio.create_task(self._log_exit())

    @property
    def status(self) -> int | None:
        return self._process.returncode

    async def exited(self) -> Exit:
        await asyncio.shield(self._exit)
        assert self.exit
        return self.exit

    @property
    def exit(self) -> Exit | None:
        """None while it runs."""
        if self.status is None:
            return None
        return Exit(status=self.status, last_words=self._last_words, may_be_wrapper=self._may_wrap)

    async def mark_healthy(self) -> None:
        """Ignore all output so far when looking for the cause of this process's exit."""
        self._healthy_until = await self._reading.call(self.output.end) or 0

    async def printed(self) -> str:
        return await self._reading.call(self.output.last_words) or ""

    async def look_for_wrapping(self) -> None:
        """Check whether a user's program is a wrapper, once it is working. A process with no children is not one."""
        family = await asyncio.to_thread(trees.members, self._mark, {self.pid})
        self._may_wrap = self.is_exiting() or len(family) > 1

    def is_exiting(self) -> bool:
        return self.status is not None or trees.is_exiting(self.pid)

    def is_stopped(self) -> bool:
        return any(map(trees.is_stopped, {self.pid, self.worker_pid or self.pid}))

    async def end(self, grace: float | None = None) -> None:
        """Return once the whole tree is gone and all that it reported is logged. Cancelling does not cut it short."""
        await asyncio.shield(self._begin_ending(grace))

    async def end_in_order(self, seconds: float) -> None:
        """End a model server. It gets `seconds` to end its own children before loopd signals them."""
        if self.worker_pid and self.status is None and not self.is_stopped():
            self._was_asked_to_end = True
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.worker_pid, END_SIGNAL)
            await asyncio.wait([self._exit], timeout=min(self._home.grace, seconds))  # The agent may be in a long call.
            if self._is_leaving and not (await asyncio.wait([self._exit], timeout=seconds - self._home.grace))[0]:
                text = f"The model server did not end within timeouts.exit = {seconds:g} s. Its files may be incomplete"
                self._home.events.note("process", text, "warning")
        await self.end()

    async def record_hang(self) -> None:
        """Log the state of each process in the tree."""
        found = await SideTask(f"Inspecting the {self.role}", self._home.events).call(self._inspect) or {}
        if self.worker_pid in found and not self.is_stopped():
            stacks = await self._python_stacks(self.worker_pid)
            found[self.worker_pid] = found[self.worker_pid].model_copy(update={"stacks": stacks})
        if found:
            self._home.events.emit(HangSeen(role=self.role, processes=list(found.values())))

    def listen(self, descriptor: int, listener: Listener | None) -> None:
        self._reports = asyncio.create_task(self._read_reports(descriptor, listener))

    def _inspect(self) -> dict[int, HangEvidence]:
        processes = trees.members(self._mark, {self.pid})[:20]
        return {seen.pid: seen for process in processes if (seen := diagnostics.inspect(process))}

    def _first_cause(self) -> str:
        self.output.cut()
        return diagnostics.first_cause(self.output.last_words(self._healthy_until))

    async def _python_stacks(self, pid: int) -> str:
        stacks, start = "", await self._reading.call(self.output.end) or 0
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR1)
            for _ in range(10):
                await asyncio.sleep(0.1)
                so_far, stacks = stacks, await self._reading.call(partial(self.output.last_words, start)) or ""
                if so_far and stacks == so_far:
                    break
        return stacks[: 2**17]

    async def _log_exit(self) -> None:
        exiting = asyncio.create_task(self._process.wait())
        while not (await asyncio.wait([exiting], timeout=CAP_EVERY))[0]:
            await self._reading.call(self.output.cut)
        status = exiting.result()
        by_daemon = bool(self._ending) or self._was_asked_to_end
        self._home.events.emit(ProcessEnded(role=self.role, pid=self.pid, status=status, by_daemon=by_daemon))
        self._begin_ending(None)  # Its descendants may still hold its sockets open.
        self._last_words = await self._reading.call(self._first_cause) or ""

    def _begin_ending(self, grace: float | None) -> asyncio.Task[None]:
        self._ending = self._ending or asyncio.create_task(self._end_tree(self._home.grace if grace is None else grace))
        return self._ending

    async def _end_tree(self, grace: float) -> None:
        events = self._home.events
        _, immortal = await asyncio.to_thread(trees.end, self._mark, {self.pid}, grace)
        if immortal:
            events.note(
                "process",
                f"SIGKILL did not end pids {immortal} of the {self.role}; a device driver may be stuck",
                "warning",
            )
        await asyncio.wait(filter(None, (self._exit, self._reports)), timeout=5)
        for wait in self._open_waits:
            events.emit(WaitEnded(wait=wait, how="failed", detail="the process ended", cut_off=True), self.role)
        self._home.living.discard(self)

    async def _read_reports(self, descriptor: int, listener: Listener | None) -> None:
        reader = asyncio.StreamReader(MAX_REPORT_LINE)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(descriptor, "rb")
        )
        with contextlib.closing(transport):
            while not reader.at_eof():
                try:
                    if not (line := await reader.readline()).endswith(b"\n"):
                        continue  # The process was killed in the middle of its last line.
                    report = read_report(line)
                except (ValueError, LookupError) as error:
                    text = f"the {self.role} reported a line that cannot be read: {error!s:.300}"
                    self._home.events.note("process", text, "warning")
                    continue
                self._log(report)
                if listener:
                    listener(report, line)

    def _log(self, report: Report) -> None:
        match report:
            case Alive():
                self._is_leaving = self._was_asked_to_end
                self.worker_pid, self._may_wrap = report.pid, report.pid != self.pid
            case WaitBegan():
                self._open_waits.add(report.wait)
            case WaitEnded():
                self._open_waits.discard(report.wait)
        if isinstance(report, WaitBegan | WaitEnded | Note | InfractionSeen):
            self._home.events.emit(report, self.role)


@dataclass
class Supervisor:
    """Starts a slot's children, and can end them all."""

    events: EventSink
    reaper: OrphanReaper
    run_folder: Path
    grace: float
    living: set[Child] = field(default_factory=set)
    _outputs: Counter[Role] = field(default_factory=Counter)

    @property
    def file_cache(self) -> Path:
        """Where the slot's CARLA clients keep the maps that they download."""
        return self.run_folder.absolute() / f"slot{self.events.slot}" / "cache"

    async def empty_file_cache(self) -> None:
        """The CARLA client assumes that every cached file is complete, and crashes on a truncated one."""
        await SideTask("Emptying the file cache", self.events, 60).call(partial(_remove, self.file_cache))

    def new_output(self, role: Role) -> Path:
        """A file for a process that belongs to the slot and not to one attempt. No name is used twice."""
        folder = self.run_folder / f"slot{self.events.slot}"
        folder.mkdir(parents=True, exist_ok=True)
        stored = (int(found[1]) for name in os.listdir(folder) if (found := re.match(rf"{role}(\d+)\.", name)))
        self._outputs[role] = max([self._outputs[role], *stored]) + 1
        return folder / f"{role}{self._outputs[role]}.out"

    async def start(
        self, role: Role, command: Sequence[str], output: Path, env: Mapping[str, str] | None = None, **popen: Any
    ) -> Child:
        """`popen` takes `cwd`, `stdin`, `stdout`, `pass_fds`, and `shell`, which overrides inherited variables."""
        inherited = os.environ | popen.pop("shell", {}) | {RUN_TOKEN: None}
        mark = f"{self.reaper.mark}{next(_serial)}."
        capped = CappedOutput(output)
        with capped.for_the_child() as file:
            try:
                process = await asyncio.create_subprocess_exec(
                    *command,
                    env={
                        **{name: value for name, value in inherited.items() if value is not None},
                        "PYTHONUNBUFFERED": "1",
                        FILE_CACHE: str(self.file_cache),
                        **(env or {}),
                        trees.MARK: mark,
                    },
                    stderr=asyncio.subprocess.STDOUT,
                    start_new_session=True,
                    **{"stdin": asyncio.subprocess.DEVNULL, "stdout": file, **popen},
                )
            except (OSError, ValueError) as error:
                raise Fault(Cause.NOT_STARTED, f"cannot run {command[0]}: {error}") from error
        child = Child(role, process, mark, capped, self)
        self.living.add(child)
        relative = str(output.relative_to(self.run_folder))
        self.events.emit(ProcessStarted(role=role, pid=child.pid, born=child.born, program=command[0], output=relative))
        try:
            self.reaper.watch(child.pid, child.born)
        except BrokenPipeError:
            text = f"the orphan reaper is gone. If the daemon is killed, the {role} keeps running until you resume"
            self.events.note("process", text, "warning")
        return child

    async def start_worker(
        self,
        role: Role,
        python: Interpreter,
        module: str,
        job: object,
        output: Path,
        listener: Listener | None = None,
        pass_fds: Sequence[int] = (),
        **options: Any,
    ) -> Child:
        """Run a module of `loopd.worker`. Its waits and notes are logged, and `listener` receives all its reports."""
        ours, theirs = os.pipe()
        try:
            with tempfile.TemporaryFile() as stdin:
                stdin.write(pickled(job))
                stdin.seek(0)
                command = [*python_command(python, options.get("env") or ()), str(LAUNCH), module, str(theirs)]
                child = await self.start(role, command, output, stdin=stdin, pass_fds=[theirs, *pass_fds], **options)
        except BaseException:
            os.close(ours)
            raise
        finally:
            os.close(theirs)
        child.listen(ours, listener)
        return child

    async def end_all(self, roles: Collection[Role] = get_args(Role)) -> None:
        await asyncio.gather(*(child.end() for child in list(self.living) if child.role in roles))


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
