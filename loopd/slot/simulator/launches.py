"""Makes sure that a managed simulator has ended. In a container it is not loopd's descendant, so signals miss it.

Each launch has a record in the run's folder until its port has closed. The record remains if the daemon is killed, and
tells the other slots that a GPU is still in use. It holds no command, because the command always comes from the config.
"""

import asyncio
import os
import socket
import threading
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from loopd.config.plan import Plan
from loopd.contract.causes import Cause
from loopd.errors import Fault
from loopd.journal.facts import SimulatorSurvived
from loopd.journal.values import Frozen
from loopd.process import ports, trees
from loopd.process.children import fill, fill_values
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import OrphanReaper
from loopd.process.stop_commands import StopCommand
from loopd.slot.simulator.windows import Windows

_NO_STOP = "it is outside loopd's process tree, and there is no simulator.stop"

# The slots of one process look at the same records, each from a thread of its own.
_one_at_a_time = threading.Lock()


class Launch(Frozen):
    name: Annotated[str, Field(pattern="^[0-9a-f]+$")]
    host: str
    boot: str
    owner: tuple[int, float]
    """The pid and start time of the process that is responsible for the launch."""
    placeholders: dict[str, Any]
    on_windows: str | None = None
    """The address of Windows, if the simulator runs there. Such a simulator survives a restart of WSL."""
    survived: bool = False
    """Whether the simulator's port was still open after loopd tried to stop it."""

    @property
    def port(self) -> int:
        return int(self.placeholders["port"])

    @property
    def gpu(self) -> int:
        return int(self.placeholders["gpu"])

    def is_open(self) -> bool:
        return ports.accepts(self.on_windows, self.port) if self.on_windows else not ports.is_free(self.port)


@dataclass(frozen=True)
class Launches:
    plan: Plan
    run_folder: Path
    reaper: OrphanReaper
    events: EventSink

    def begin(self, placeholders: dict[str, object], on_windows: str | None) -> Launch:
        """Record a launch. Call this before the launcher starts."""
        here = {"host": socket.gethostname(), "boot": trees.boot_id(), "on_windows": on_windows}
        launch = Launch(name=uuid.uuid4().hex, owner=_this_process(), placeholders=placeholders, **here)
        try:
            self._save(launch)
            if stop := self._stop_command(launch):
                Path(stop.due).touch()
                self.reaper.stop_later(stop)
        except BrokenPipeError:
            text = "the orphan reaper is gone. If the daemon is killed, simulator.stop will not run until you resume"
            self.events.note("process", text, "warning")
        except OSError as error:
            raise Fault(Cause.NOT_STARTED, f"cannot write {error.filename}: {error.strerror}") from error
        return launch

    async def end(self, launch: Launch, held_its_port: bool) -> bool:
        """Stop the simulator, after its launcher has ended. Return False if the simulator still runs."""
        trouble = await asyncio.to_thread(self._stop, launch)
        if trouble:
            self.events.note("stop", trouble)
        if held_its_port and await asyncio.to_thread(self._stays_open, launch):
            self._alert(launch, trouble)
            return False
        self._forget(launch)
        return True

    async def end_leftovers(self) -> list[Launch]:
        """Stop the simulators that a killed daemon left, or that survived an earlier stop.

        Return those that still run.
        """
        survivors = []
        for launch in self._leftovers():
            was_due = self._path(launch, ".due").exists()
            is_open, trouble = await asyncio.to_thread(self._end_leftover, launch)
            if is_open:
                survivors.append(launch)
                if launch.owner != _this_process():
                    self._alert(launch, trouble)
                continue
            self._forget(launch)
            if launch.survived:
                text = f"the simulator that was left on port {launch.port} has ended"
                self.events.state(SimulatorSurvived(launch.port, gone=True), text, "warning")
            elif was_due:
                text = f"the simulator that the last daemon left on port {launch.port} has ended"
                self.events.note("reaped", text + (f". {trouble}" if trouble else ""), "warning")
        return survivors

    async def refuse_a_taken_gpu(self, gpu: int) -> None:
        for survivor in await self.end_leftovers():
            if survivor.gpu == gpu:
                text = f"the simulator on port {survivor.port} could not be stopped, and still holds GPU {gpu}"
                raise Fault(Cause.LAUNCH_FAILED, f"{text}. End it by hand, and correct simulator.stop")

    def _leftovers(self) -> list[Launch]:
        launches = []
        for path in sorted(self.run_folder.glob("launches/*.json")):
            try:
                launches.append(Launch.model_validate_json(path.read_bytes()))
            except FileNotFoundError:
                continue  # Another Slurm job of the run has just removed it.
            except ValidationError:
                self.events.note("stop", f"{path} is damaged, so its simulator cannot be stopped", "warning")
                path.unlink(missing_ok=True)
        here = [launch for launch in launches if launch.host == socket.gethostname()]
        return [launch for launch in here if launch.survived or not trees.is_running(*launch.owner)]

    def _end_leftover(self, launch: Launch) -> tuple[bool, str | None]:
        with _one_at_a_time:
            # A block is leased only when its ports are free. So after a new lease or a reboot this simulator has ended,
            # and the stop command could end a different one.
            if (launch.boot != trees.boot_id() and not launch.on_windows) or ports.is_leased(launch.port):
                return False, None
            trouble = self._stop(launch)
            return self._stays_open(launch), trouble

    def _stop(self, launch: Launch) -> str | None:
        if not (stop := self._stop_command(launch)):
            return None
        return stop.run() if launch.survived and launch.is_open() else stop.run_if_due()

    def _stop_command(self, launch: Launch) -> StopCommand | None:
        settings, values = self.plan.config.simulator, launch.placeholders
        words = (
            windows.stop_command(launch.port) if (windows := Windows.of(settings)) else fill(settings.stop, **values)
        )
        env = fill_values(settings.env, **values)
        return StopCommand(words, str(self.plan.path.parent), env, str(self._path(launch, ".due"))) if words else None

    def _stays_open(self, launch: Launch) -> bool:
        deadline = time.monotonic() + self.plan.config.timeouts.kill
        while (is_open := launch.is_open()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return is_open

    def _alert(self, launch: Launch, trouble: str | None) -> None:
        why = trouble or ("the stop command did not end it" if self._stop_command(launch) else _NO_STOP)
        text = f"the simulator on port {launch.port} of {launch.host} still runs, on GPU {launch.gpu}: {why}"
        self.events.state(SimulatorSurvived(launch.port), text, "warning")
        self._save(launch.model_copy(update={"survived": True, "owner": _this_process()}))

    def _save(self, launch: Launch) -> None:
        partial = self._path(launch, ".partial")
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(launch.model_dump_json())
        partial.replace(self._path(launch, ".json"))

    def _forget(self, launch: Launch) -> None:
        for suffix in (".due", ".json"):
            self._path(launch, suffix).unlink(missing_ok=True)

    def _path(self, launch: Launch, suffix: str) -> Path:
        return self.run_folder.absolute() / "launches" / (launch.name + suffix)


def _this_process() -> tuple[int, float]:
    return os.getpid(), trees.born(os.getpid())
