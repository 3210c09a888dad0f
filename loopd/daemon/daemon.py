"""The daemon: it takes an open log, drives the run, and ends the log with a line that says why it stopped."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from loopd import __version__
from loopd.config.environment import is_of_the_session
from loopd.config.expansion import SHELL
from loopd.config.options import RunOptions
from loopd.contract.causes import Cause, Failure
from loopd.contract.words import Wait
from loopd.control import channel, requests
from loopd.daemon.moved_logs import following_moves
from loopd.daemon.notifier import NOTIFY_SECONDS, notify
from loopd.daemon.opening import extend
from loopd.daemon.opening.changed_agents import refuse_changed_agents
from loopd.daemon.opening.open_run import OpenRun, checked_runner, plan_to_go_on
from loopd.daemon.opening.run_settings import store_settings
from loopd.daemon.recovery.outage_alerts import POLL, Patience
from loopd.daemon.scheduler import Scheduler
from loopd.errors import InputError, RefusedRun
from loopd.journal import events as ev
from loopd.journal.masking import masked
from loopd.journal.reader import run_folder
from loopd.journal.writer import Appender, encode
from loopd.process import disk, trees
from loopd.process.event_sink import EventSink
from loopd.process.orphan_reaper import OrphanReaper, orphan_reaper, remove_sockets
from loopd.process.side_tasks import SideTask
from loopd.process.waiting import first
from loopd.remote.cluster.job_pool import JobPool
from loopd.remote.cluster.slot import JobSlot
from loopd.remote.cluster.slurm import job_name
from loopd.remote.serve.serve_listener import ServeListener
from loopd.sampling.sequence import begun
from loopd.slot.capacity.watch import HostWatch
from loopd.slot.interface import Slot
from loopd.slot.privacy import remember_secrets
from loopd.slot.simulator.launches import Launches
from loopd.slot.slot import LocalSlot
from loopd.text import count, printable, without_colours

LOGGED_ENVIRONMENT = ("CARLA_ROOT", "CONDA_DEFAULT_ENV", "CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID", "VIRTUAL_ENV")


async def run_daemon(run: OpenRun, on_start: Callable[[], None]) -> None:
    """Drive the run until it is finished, stopped or halted. Raises RefusedRun if a simulator refused it.

    `on_start` is called once the log names this daemon.
    """
    with orphan_reaper(run.runner.plan.config.timeouts.kill) as reaper:
        async with Appender(run.descriptor, durable=True) as writer:
            await Daemon(run, writer, reaper).live(on_start)


class Daemon:
    def __init__(self, run: OpenRun, writer: Appender, reaper: OrphanReaper) -> None:
        self._run = run
        self._plan = run.runner.plan
        self._state = run.state
        self._folder = run_folder(run.log).absolute()
        self._writer = writer
        self._reaper = reaper
        self._mask = self._plan.config.mask()
        self._events = EventSink(self._deliver)
        self._address = reaper.sockets / "control.sock"
        self._stop: asyncio.Future[ev.DaemonStopped] = asyncio.get_running_loop().create_future()
        self._stopping = False
        self._extending = asyncio.Lock()
        self._serve_listener = ServeListener(self._plan.config, self._folder, reaper.sockets, self._events)
        name = job_name(run.log, run.state.header.utc)
        self._jobs = JobPool(self._plan, name, self._folder, self._hear) if self._plan.config.cluster else None
        self._host = HostWatch(self._plan, self._hear)
        self._obeys_auto = self._plan.config.simulator.is_auto
        self._notifications: list[asyncio.Task[None]] = []
        self._patience = Patience(self._plan.config.recovery.patience, self._events, self._notify_of_wait)
        self._disk = SideTask("Reading the free disk space", self._events)
        exclude_node = self._jobs.exclude if self._jobs else None
        self._scheduler = Scheduler(
            self._plan.config, self._state, self._folder, self._deliver, self._open_slot, self._patience, exclude_node
        )

    async def live(self, on_start: Callable[[], None]) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP
                asyncio.get_running_loop().add_signal_handler(number, self._stop_now, f"by {number.name}")
        async with (
            following_moves(self._run.descriptor, self._folder, self._events),
            channel.serve(self._address, self._obey, lambda text: self._events.note("socket", text, "warning")),
            self._serve_listener.open(lambda: not self._state.due()),
        ):
            await self._take_over()
            await self._writer.flush()
            on_start()
            try:
                ending = await first(self._schedule(), self._watch_disk(), self._host.run(), self._stop)
            except Exception as error:
                self._events.note("bug", traceback.format_exc(), "warning")
                ending = ev.DaemonStopped(reason="halted", detail=f"the daemon failed: {error!r}")
        await asyncio.gather(*self._notifications)
        await self._notify(ending.reason, ending.detail)
        self._deliver(ev.DaemonStopped(reason=ending.reason, detail=ending.detail))
        if refusal := self._scheduler.refusal:
            raise RefusedRun(self._plan.path, refusal.problems)

    def _deliver(self, event: ev.Event) -> None:
        event = masked(event, self._mask)
        self._state.apply(event)
        self._writer.append(encode(event))
        self._scheduler.hear(event)

    def _hear(self, event: ev.Event) -> None:
        """Handle an event from a host of slots: this machine or a Slurm job."""
        if not isinstance(event, ev.SlotsDecided):
            self._deliver(event)
        elif self._obeys_auto and not self._stopping:
            self._scheduler.slots.carry_out(event)

    def _end_auto(self) -> str:
        """Turn off `slots = "auto"`, because the user changed the slots. Returns the text to add to the reply."""
        was_on, self._obeys_auto = self._obeys_auto, False
        text = 'slots = "auto" is off until the next `loopd start`'
        if was_on:
            self._events.note("slots", f"{text}, because the user changed the slots")
        return f" {text}." if was_on else ""

    def _open_slot(self, number: int) -> Slot:
        if self._jobs:
            return JobSlot(number, self._jobs)
        runner, served_models = self._run.runner, self._serve_listener
        return LocalSlot(number, self._deliver, runner, self._reaper, self._folder, self._host, served_models)

    async def _take_over(self) -> None:
        reaped = await self._reap_leftovers()
        self._deliver(
            ev.DaemonStarted(
                loopd=__version__,
                pid=os.getpid(),
                born=trees.born(os.getpid()),
                boot=trees.boot_id(),
                host=socket.gethostname(),
                socket=str(self._address),
                mark=self._reaper.mark,
                config_path=str(self._plan.path),
                config=self._plan.config.for_the_log(),
                environment={name: os.environ[name] for name in LOGGED_ENVIRONMENT if name in os.environ},
                order_seed=self._plan.config.routes.order_seed,
            )
        )
        remember_secrets(self._mask, self._folder, self._events)
        if self._run.extension:
            self._log_extension(self._run.extension)
        if self._run.race:
            self._deliver(self._run.race.model_copy(update=ev.now()))
        if reaped:
            self._events.note(
                "reaped",
                f"ended the processes that the previous daemon left running: pids {reaped}",
                "warning",
                pids=reaped,
            )
        await Launches(self._plan, self._folder, self._reaper, self._events).end_leftovers()
        for problem in self._run.warnings:
            self._events.note("preflight", problem.text, "warning")

    async def _reap_leftovers(self) -> list[int]:
        last = self._state.daemon
        # If this log is a copy of a live run's log, that daemon is still running, and its children must not be ended.
        if not last or last.boot != trees.boot_id() or trees.is_running(last.pid, last.born):
            return []
        local = [] if last.config.get("cluster") else self._state.processes.values()
        sessions = trees.still_there((process.started.pid, process.started.born) for process in local)
        found, _ = await asyncio.to_thread(trees.end, last.mark, sessions, self._plan.config.timeouts.kill)
        remove_sockets(Path(last.socket).parent)
        return found

    async def _schedule(self) -> ev.DaemonStopped:
        scheduler = self._scheduler
        async with self._jobs.open() if self._jobs else contextlib.nullcontext():
            await scheduler.run(0 if self._stopping else self._plan.config.slot_count)
        await self._writer.flush()
        while self._writer.failure:  # The last results are still only in memory. `_watch_disk` bounds this wait.
            await asyncio.sleep(POLL)
        if scheduler.refusal:
            return ev.DaemonStopped(reason="halted", detail=f"a check before the run failed: {scheduler.refusal}")
        if scheduler.halted and not self._stopping:
            return ev.DaemonStopped(reason="halted", detail="; ".join(scheduler.halted))
        if self._state.open_tasks():
            detail = "by the user, after the current routes ended" if self._stopping else "the last slot was closed"
            return ev.DaemonStopped(reason="stopped", detail=detail)
        stopped = len(self._state.agents_stopped)
        return ev.DaemonStopped(reason="finished", detail=f"the race stopped {count(stopped, 'agent')}" * bool(stopped))

    async def _watch_disk(self) -> ev.DaemonStopped:
        """Pause the run while disk space is low. Returns only if it stays low for longer than `recovery.patience`."""
        while not (reason := await self._patience.until_solved(self._events, Wait.DISK, self._hold_for_disk)):
            await asyncio.sleep(POLL)
        return ev.DaemonStopped(reason="halted", detail=reason)

    async def _hold_for_disk(self) -> str | None:
        shortage = await self._disk.call(lambda: disk.shortage(self._folder, self._plan.config.recovery.free_megabytes))
        if self._writer.failure:
            await self._writer.flush()  # The writer keeps the unwritten lines in memory.
        if error := self._writer.failure:
            shortage = disk.Shortage(
                f"The log cannot be written: {error.strerror}. Free some disk space.", is_acute=True
            )
        self._scheduler.hold(shortage is not None)
        if shortage and shortage.is_acute:
            for attempt in self._state.running():
                self._scheduler.interrupt(attempt, Failure(Cause.DISK_LOW, shortage.text))
        return shortage.text if shortage else None

    def _stop_now(self, by: str) -> None:
        if not self._stop.done():
            self._stop.set_result(ev.DaemonStopped(reason="stopped", detail=by))

    async def _obey(self, request: requests.Request) -> str:
        match request:
            case requests.Stop(now=True):
                self._stop_now("by the user")
                return "Stopping now."
            case requests.Stop():
                self._stopping = True
                self._scheduler.slots.resize(0)
                return "Stopping after the current routes end."
            case requests.Drain(slot=slot):
                if not self._scheduler.slots.drain(slot):
                    raise InputError(f"Slot {slot} is not open. `loopd status` lists the slots.")
                return f"Slot {slot} closes after its route.{self._end_auto()}"
            case requests.Resize(slots=slots):
                most = self._plan.config.simulator.most_slots
                if not 1 <= slots <= most:
                    raise InputError(f"This run can have from 1 to {count(most, 'slot')}, not {slots}.")
                self._stopping = False
                self._scheduler.slots.resize(slots)
                return f"Going to {count(slots, 'slot')}.{self._end_auto()}"
            case requests.Extend():
                async with self._extending:
                    return await self._extend(Path(request.config), request.options, request.shell or dict(os.environ))
        events, answer = requests.correct(self._state, request)
        for event in events:
            self._deliver(event)
        self._scheduler.review()
        await self._writer.flush()
        return answer

    async def _extend(self, config: Path, options: RunOptions, shell: dict[str, str]) -> str:
        log, state = self._run.log, self._state
        SHELL.set(shell)  # A context variable, so it affects only this request.
        plan = await asyncio.to_thread(plan_to_go_on, log, state, config, options, extending=True)
        runner, warnings = await asyncio.to_thread(
            checked_runner, plan, log.parent, state, extending=True, is_live=True
        )
        added = await asyncio.to_thread(extend.extension, log, state, runner)
        if added is None:
            return f"{config} adds nothing to {log.stem}."
        if any(runner.plan.config.agents[name].by_hand for name in added.agents):
            raise InputError(
                "An agent with by_hand = true cannot be added to a live run. Stop the run, then extend it."
            )
        if self._stop.done() or not self._scheduler.slots.working():
            raise InputError(f"{log}: its daemon is just starting or ending. Try again in a moment.")
        own = (name for name in os.environ | shell if not is_of_the_session(name))
        differing = {name: shell.get(name) for name in own if shell.get(name) != os.environ.get(name)}
        for name in added.agents:
            runner.plan.config.agents[name].shell.update(differing)
        gone = {name for name in extend.to_drive(state, runner, extending=True) if runner.agent(name).is_gone}
        refuse_changed_agents(log, state, runner, gone)
        store_settings(self._folder, runner.plan, state)
        if self._jobs:
            self._jobs.publish(runner.plan)
        self._plan.take_in(runner.plan)
        self._mask = self._plan.config.mask()
        remember_secrets(self._mask, self._folder, self._events)
        self._log_extension(added)
        for problem in warnings:
            self._events.note("preflight", problem.text, "warning")
        self._scheduler.replan()
        await self._writer.flush()
        return f"{log.stem} has gained {added}."

    def _log_extension(self, added: ev.PlanExtended) -> None:
        self._deliver(added.model_copy(update=ev.now() | {"raced": begun(self._state) if self._state.race else []}))

    def _notify_of_wait(self, detail: str) -> None:
        self._notifications.append(asyncio.create_task(self._notify("waiting", detail)))

    async def _notify(self, reason: str, detail: str) -> None:
        await self._writer.flush()
        if self._writer.failure:  # The display reads the log, so it cannot show this while the log cannot be written.
            saying = partial(print, f"loopd: {reason}: {printable(self._mask(detail))}", file=sys.stderr)
            await SideTask("Writing to the terminal", self._events).call(saying)
        telling = notify(self._plan, self._run.log, self._state, reason, self._mask(without_colours(detail)))
        await SideTask("The notify command", self._events, 2 * NOTIFY_SECONDS).run(telling)
