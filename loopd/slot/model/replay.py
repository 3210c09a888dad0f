"""Replays a recording to a slot's model server, and measures how much two series of controls differ."""

import math
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.interpreter import OWN_PYTHON
from loopd.config.settings import Config
from loopd.config.timeouts import Timeouts
from loopd.contract.causes import Cause
from loopd.contract.inputs import PINNED, KnownInputs
from loopd.contract.jobs import ReplayJob
from loopd.contract.lines import Control
from loopd.contract.results import Replay
from loopd.errors import Fault, InputError
from loopd.formats.routes import Route
from loopd.journal.events import Event, Note
from loopd.judge.endings import what_ended
from loopd.judge.evidence import Evidence
from loopd.process.children import Supervisor
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import orphan_reaper
from loopd.process.waiting import Countdown, first
from loopd.slot.jobs import make_job, read_result, route_job
from loopd.slot.model.server import ModelServer
from loopd.text import printable

RECORDING = "recording.bin"


def how_it_failed(replay: Replay) -> str:
    assert replay.failure
    return f"failed {f'at tick {len(replay.recorded)}' if replay.recorded else 'to load'}: {replay.failure.detail}"


@dataclass(frozen=True)
class Replayer:
    name: str
    agent: Agent
    model: ModelServer
    supervisor: Supervisor
    timeouts: Timeouts
    baseline: KnownInputs | None = None
    """The agent's recorded files and settings. If they are given, the agent runs its pinned code."""

    async def replay(self, recording: Path | Route, folder: Path, ticks: int | None = None) -> Replay:
        """Replay a recording. `folder` is created, and the agent gets it as its attempt folder.

        If `recording` is a route, the agent is only set up. Raises `Fault` for a failure that the agent did not cause.
        """
        source, routes_file = (
            (route_job(recording), recording.file) if isinstance(recording, Route) else (recording, "")
        )
        folder.mkdir(parents=True)
        result = folder / "replay.json"
        job = {"source": source, "routes_file": routes_file, "folder": folder, "result": result, "ticks": ticks}
        await self._run(folder / "replay.out", **job)
        replay = read_result(Replay, result)
        assert replay
        if not (failure := replay.failure):
            return replay
        if failure.cause is Cause.BAD_RECORDING:
            raise Fault(failure.cause, f"{recording}: cannot read the recording: {failure.detail}")
        model = await self.model.examine(failure.cause)
        ending = what_ended(
            Evidence(failure=failure, model=model, paused=self.model.is_stopped(), model_was_asked=True)
        )
        await self.model.stop()
        if ending.cause in (Cause.STOPPED_OUTSIDE, Cause.MODEL_KILLED, Cause.MODEL_LOST):
            raise Fault(ending.cause, ending.detail)
        return replace(replay, failure=ending)

    async def _run(self, output: Path, **job: object) -> None:
        # The worker enforces its own timeouts. This one is for a worker that was stopped by a signal.
        patience = 2 * self.timeouts.load + self.timeouts.tick + self.timeouts.launch
        silence = Countdown(patience)
        if self.baseline:
            job |= {"baseline": self.baseline, "pins": self.supervisor.run_folder.absolute() / PINNED}
        with await self.model.connect(self.name, self.agent) as connection:
            worker = await self.supervisor.start_worker(
                "probe",
                OWN_PYTHON,
                "replay",
                make_job(ReplayJob, timeouts=self.timeouts, model_fd=connection.fileno(), **job),
                output,
                lambda *_: silence.restart(patience),
                pass_fds=[connection.fileno()],
            )
        try:
            await first(worker.exited(), silence.over())
        finally:
            await worker.end()
        if worker.status:
            raise Fault(Cause.REPLAY_FAILED, f"the replay {worker.exit}")


async def replay_alone(
    config: Config, name: str, agent: Agent, recording: Path | Route, place: Path
) -> tuple[Replay, Path]:
    """Replay on a new model server, outside any run. Also return the folder that was created for it in `place`."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="replay-", dir=place))
    except OSError as error:
        raise InputError(f"{place}: cannot write there: {error.strerror}. Replay a copy of the run.") from error
    with orphan_reaper(config.timeouts.kill) as reaper:
        supervisor = Supervisor(EventSink(_print_warning, slot=0), reaper, folder, config.timeouts.kill)
        model = ModelServer(config, supervisor, 0)
        try:
            replay = await Replayer(name, agent, model, supervisor, config.timeouts).replay(recording, folder / "agent")
        except Fault as fault:
            raise InputError(f"{fault}.") from fault
        finally:
            await model.close()
    return replay, folder


def _print_warning(event: Event) -> None:
    if isinstance(event, Note) and event.level == "warning":
        print(printable(f"  Warning: {event.text}"), file=sys.stderr)


def gaps(these: Sequence[Control | None], those: Sequence[Control | None]) -> list[float]:
    """For each tick that both series answered, return the largest difference in a control field. A flag is 0 or 1."""
    pairs = ((this, that) for this, that in zip(these, those, strict=False) if this and that)
    return [max(abs(a - b) for a, b in zip(this, that, strict=True)) for this, that in pairs]


def distance(these: Sequence[Control | None], those: Sequence[Control | None]) -> float:
    """Return the root mean square of the gaps, so that one flipped brake does not make a whole replay look noisy."""
    return math.hypot(*(each := gaps(these, those))) / math.sqrt(len(each) or 1)


def first_difference(
    these: Sequence[Control | None], those: Sequence[Control | None], tolerance: float = 0
) -> int | None:
    """Return the first tick, counted from 1, at which the controls differ by more than `tolerance`."""
    return next((tick for tick, gap in enumerate(gaps(these, those), start=1) if gap > tolerance), None)
