"""A slot's simulator, of any kind: getting it ready, and noticing that it has gone."""

import asyncio
import contextlib
import re
from functools import partial
from typing import NoReturn

from loopd.config.plan import Plan
from loopd.contract.causes import Cause
from loopd.contract.results import Findings
from loopd.contract.words import Wait
from loopd.errors import Fault, Problem, Refusal
from loopd.journal.values import PortBlock
from loopd.process import nvidia, ports
from loopd.process.children import Child, Supervisor, fill_values
from loopd.process.nvidia import Gpu
from loopd.process.side_tasks import SideTask
from loopd.process.waiting import first
from loopd.slot.gpus import takes_gpu
from loopd.slot.simulator import launcher
from loopd.slot.simulator.adapters import AdapterSearch
from loopd.slot.simulator.footprint import Footprint, measure, read_all_gpus
from loopd.slot.simulator.launches import Launch, Launches
from loopd.slot.simulator.pause import Pause, pause_for_good
from loopd.slot.simulator.probe import Probe
from loopd.slot.simulator.slot_ports import SlotPorts
from loopd.slot.simulator.windows import FIREWALL, Windows

# Seconds to wait for an external simulator at the start. This is short, so the user sees the error at once.
FIRST_CONTACT = 5
# A container engine's client passes SIGTERM to a shell that ignores it, so a longer wait would not help.
LAUNCHER_GRACE = 1
READ_EVERY = 0.5  # seconds
PORT_MOVES = 2  # how many times one launch may move to another block of ports

_BIND_ERROR = re.compile(r"\bbind: |address already in use|port is already allocated", re.IGNORECASE)
NO_SENSOR_TICK = "the simulator's cameras do not follow their sensor_tick"


class Simulator:
    def __init__(self, plan: Plan, supervisor: Supervisor, slot: int) -> None:
        self.findings = Findings()
        self.footprint = Footprint()
        self.has_missed_a_picture = False
        self.is_left_paused = plan.config.simulator.kind == "external" and not plan.is_debugged
        self._plan, self._supervisor, self._slot = plan, supervisor, slot
        self._settings, self._timeouts, self._events = plan.config.simulator, plan.config.timeouts, supervisor.events
        self._ports = SlotPorts(plan.config.ports, Windows.of(self._settings), self._events)
        self._launches = Launches(plan, supervisor.run_folder, supervisor.reaper, self._events)
        self._probe = Probe(supervisor, plan.config)
        self._measuring = SideTask("Finding the simulator's GPU", self._events)
        self._process: Child | None = None
        self._launch: Launch | None = None
        self._pause: Pause | None = None
        self._ready = self._met = False
        self._routes = 0

    @property
    def ports(self) -> PortBlock:
        return self._ports.block

    @property
    def endpoint(self) -> tuple[str, int]:
        if self._settings.kind == "external":
            return self._settings.endpoint(self._slot)
        return self._ports.network.host, self.ports.rpc

    @property
    def renders_all_because(self) -> str | None:
        """Why the cameras must render every frame, including those that the agent does not get.

        None if they need not.
        """
        if not self._settings.skip_pictures:
            return "simulator.skip_pictures is false"
        if self.has_missed_a_picture:
            return "a camera of this slot did not render an expected frame in an earlier attempt"
        return None if self.findings.skips_frames else NO_SENSOR_TICK

    async def prepare(self) -> bool:
        """Get ready for one route. Return True if the simulator was launched or checked again, so `findings` is new."""
        if self._ready and await self._needs_restart():
            await self.stop()
        if fresh := not self._ready:
            self.findings = await self._bring_up_with_repairs()
            self._ready = self._met = True
        if self._process:
            await self._process.mark_healthy()
        self._routes += 1
        self.rest()
        return fresh

    def rest(self) -> None:
        """Mark the simulator as idle until `wake` is called, so that it can be paused."""
        if self._ready and not self._pause:
            self._pause = Pause(self._supervisor, self._plan.config, self.endpoint)

    async def wake(self) -> None:
        pause, self._pause = self._pause, None
        if pause:
            await pause.end()

    async def gone(self) -> str:
        """Wait until the simulator has died, and return how. The client would notice only after its whole timeout."""
        if not self._process:
            return await self._hung_up()
        # On Windows, a dialog about the crash can keep the launcher alive.
        return await first(launcher.exit_of(self._process), *([self._hung_up()] if self._settings.windows else []))

    async def record_hang(self) -> None:
        if self._process:
            await self._process.record_hang()

    async def stop(self) -> None:
        """loopd does not stop an external simulator. It only probes it again before the next route."""
        await self.wake()
        # A launcher that failed by itself may have failed because another program has the port.
        held_its_port = self._ready or bool(self._process and not self._process.status)
        process, self._process, self._ready, self._routes = self._process, None, False, 0
        launch, self._launch, self.footprint = self._launch, None, Footprint()
        if process:
            # The launcher ends first, so that it cannot start a container after the stop.
            await process.end(LAUNCHER_GRACE if self._settings.stop or self._settings.windows else None)
        if launch and not await self._launches.end(launch, held_its_port):
            self._ports.release()

    async def close(self) -> None:
        if self._ready and self.is_left_paused:
            await pause_for_good(self._supervisor, self._plan.config, self.endpoint)
        await self.stop()
        self._ports.close()
        await self._supervisor.empty_file_cache()

    async def _hung_up(self) -> str:
        try:
            reader, writer = await asyncio.open_connection(*self.endpoint)
            with contextlib.closing(writer):
                await reader.read()
        except OSError as error:
            return "the simulator at {}:{} went away: {}".format(*self.endpoint, error)
        return "the simulator at {}:{} closed its connections".format(*self.endpoint)

    async def _needs_restart(self) -> bool:
        # Another program's Traffic Manager on this port would drive this world's cars.
        if not ports.is_free(self.ports.traffic_manager):
            return True
        if self._process and (self._process.status is not None or 0 < self._settings.restart_every <= self._routes):
            return True
        is_watched = self._process and not self._settings.windows
        if absence := not is_watched and await self._absence(self._timeouts.simulator):
            self._events.note("contact", f"{absence}, so loopd waits for the simulator", "warning")
        return bool(absence)

    async def _absence(self, seconds: float) -> str | None:
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection(*self.endpoint), seconds)
        except OSError as error:
            return "Nothing listens at {}:{} ({})".format(*self.endpoint, str(error) or f"no answer in {seconds:g} s")
        writer.close()
        return None

    async def _bring_up_with_repairs(self) -> Findings:
        """Start the simulator. Retry at once if other ports, another adapter or omitting a fatal call may help."""
        moves, search, first_fault = PORT_MOVES, AdapterSearch(self._settings, self._slot), None
        while True:
            await self._launches.refuse_a_taken_gpu(tried := search.adapter)
            await self._ports.hold()
            try:
                found = await self._bring_up(search)
                if not search.goes_on(landed := self.footprint):
                    break
                await self.stop()
            except BaseException as error:
                landed = self.footprint
                await self.stop()
                if not isinstance(error, Fault):
                    raise
                if moves and _BIND_ERROR.search(str(error)):
                    moves -= 1
                    self._ports.set_aside(str(error))
                    continue
                if self._probe.blames_a_call():
                    continue
                first_fault = error if landed.gpu == search.meant else first_fault or error
                if not search.goes_on(landed):
                    raise first_fault from None
            where = f"is on {landed.gpu}" if landed.gpu else f"did not start on {search.meant}"
            self._events.note(
                "adapter", f"With {{gpu}} = {tried} the simulator {where}, so loopd tries {search.adapter} next"
            )
        try:
            self._check(found, search)
        except (Fault, Refusal):
            await self.stop()
            raise
        return found

    def _check(self, found: Findings, search: AdapterSearch) -> None:
        if found.blindness:
            text = (
                f"The simulator's camera is blind: its image of the town is {found.blindness}. Check its GPU and "
                "driver. If no agent needs a camera, set simulator.renders = false"
            )
            raise Fault(Cause.LAUNCH_FAILED, text) if self._met else Refusal([Problem(f"{text}.")])
        if problem := search.settle(self.footprint):
            if not problem.warning:
                raise Refusal([problem])
            self._events.note("adapter", problem.text, "warning")
        elif self._launch and (gpu := self.footprint.gpu):
            if nvidia.found.gpus[1:] and not takes_gpu(self._settings):
                text = f"Every simulator renders on {gpu}, as simulator.command has no {{gpu}}"
                self._events.note("adapter", text, "warning")
            else:
                self._events.note("adapter", f"The simulator renders on {gpu}")

    async def _bring_up(self, search: AdapterSearch) -> Findings:
        await self._supervisor.empty_file_cache()
        if not self.findings.client:
            self.findings = await self._probe.ask_for_client()
        match self._settings.kind:
            case "practice":
                return await self._start(search.adapter)
            case "managed":
                async with launcher.turn_to_launch(search.turns, self._events, self._timeouts.launch):
                    return await self._start_and_measure(search)
            case "external":
                if not self._met and (absence := await self._absence(FIRST_CONTACT)):
                    raise Refusal([Problem(f"{absence}. Start CARLA, or correct that address.")])
                found, whole = await self._await_readiness(), await self._measure([], None)
                self.footprint = whole._replace(unlisted=whole.unlisted // self._settings.most_slots)
                return found

    async def _start_and_measure(self, search: AdapterSearch) -> Findings:
        """A failed launch is measured too, because that shows whether a wrong adapter caused the failure."""
        reading = SideTask("Reading the GPUs during a launch", self._events)
        readings = [await reading.call(read_all_gpus) or []]
        search.see_before(readings[0])

        async def read_on() -> NoReturn:
            while True:
                await asyncio.sleep(READ_EVERY)
                readings.append(await reading.call(read_all_gpus) or [])

        try:
            found = await first(self._start(search.adapter), read_on())
        except Fault:
            self.footprint = await self._measure(readings, search.meant)
            raise
        self.footprint = await self._measure(readings, search.meant)
        return found

    async def _measure(self, during: list[list[Gpu]], meant: str | None) -> Footprint:
        return await self._measuring.call(partial(measure, self.endpoint, during, meant)) or Footprint()

    async def _start(self, adapter: int) -> Findings:
        settings, values = self._settings, launcher.placeholders(self.ports, adapter, self._slot)
        command = launcher.command(settings, values, self.findings.client, self._supervisor.run_folder)
        output, env = self._supervisor.new_output("simulator"), fill_values(settings.env, **values)
        if settings.kind == "managed":
            self._launch = self._launches.begin(values, self.endpoint[0] if settings.windows else None)
        self._process = await self._supervisor.start("simulator", command, output, env, cwd=self._plan.path.parent)
        if found := await first(self._await_readiness(), launcher.pull_begins(self._process)):
            return found
        await launcher.wait_for_the_pull(self._process, self.endpoint, self._events)
        return await self._await_readiness()

    async def _await_readiness(self) -> Findings:
        budget, (host, port) = self._timeouts.launch, self.endpoint
        asking = first(self._probe.ask(self.endpoint), *map(launcher.fail_on_exit, filter(None, [self._process])))
        try:
            found = await self._events.wait(Wait.LAUNCH, "simulator", budget, asking)
        except TimeoutError:
            await self.record_hang()
            hint = f". {FIREWALL}" if self._settings.windows else ""
            raise Fault(Cause.LAUNCH_TIMEOUT, f"no frame came from {host}:{port} within {budget:g} s{hint}") from None
        if found.error and found.compatible:
            raise Fault(
                Cause.LAUNCH_FAILED, f"the simulator at {host}:{port} failed the simulator check: {found.error}"
            )
        return found
