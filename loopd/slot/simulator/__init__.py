"""A slot's simulator, of any kind: its ports, getting it ready, and noticing that it has gone."""

import asyncio
import contextlib
import os
import re
import socket
import sys
from typing import NoReturn

from loopd.config.plan import Plan
from loopd.contract.causes import Cause
from loopd.contract.results import Findings
from loopd.contract.words import Wait
from loopd.errors import Fault, Problem, Refusal
from loopd.journal.events import PortsLeased
from loopd.journal.values import PortBlock
from loopd.process import ports
from loopd.process.children import Child, Supervisor, fill, fill_values
from loopd.process.waiting import first
from loopd.slot import gpus
from loopd.slot.simulator.launches import Launch, Launches
from loopd.slot.simulator.probe import client_problem, probe

# An external simulator that is absent at the start is reported after this many seconds, while the user is watching.
FIRST_CONTACT = 5
# An engine's client passes SIGTERM to a shell that ignores it, so a longer wait would gain nothing.
LAUNCHER_GRACE = 1
PORT_MOVES = 2  # to another block, in one launch

_BIND_ERROR = re.compile(r"\bbind: |address already in use|port is already allocated", re.IGNORECASE)


class Simulator:
    def __init__(self, plan: Plan, supervisor: Supervisor, slot: int) -> None:
        self._plan = plan
        self._settings = plan.config.simulator
        self._supervisor = supervisor
        self._events = supervisor.events
        self._slot = slot
        self._lease: ports.Lease | None = None
        self._unusable: list[ports.Lease] = []
        self._process: Child | None = None
        self._launches = Launches(plan, supervisor.run_folder, supervisor.reaper, self._events)
        self._launch: Launch | None = None
        self._ready = False
        self._met = False
        self._routes = 0
        self.findings = Findings()

    @property
    def ports(self) -> PortBlock:
        assert self._lease
        return self._lease.ports

    @property
    def endpoint(self) -> tuple[str, int]:
        if self._settings.kind == "external":
            return self._settings.endpoint(self._slot)
        return "127.0.0.1", self.ports.rpc

    async def prepare(self) -> bool:
        """Get ready for one route. True if that took a launch or a new contact, and so gave new findings."""
        if await self._needs_restart():
            await self.stop()
        if not self._ready:
            await self._refuse_a_taken_gpu()
        await self._hold_ports()
        fresh = not self._ready
        if fresh:
            self.findings = await self._bring_up_on_usable_ports()
            self._ready = self._met = True
        if self._process:
            await self._process.mark_healthy()
        self._routes += 1
        return fresh

    async def gone(self) -> str:
        """Waits until it has died, and says how. The client would take its whole timeout to notice."""
        if self._process:
            return f"the simulator {await self._process.exited()}"
        try:
            reader, writer = await asyncio.open_connection(*self.endpoint)
            with contextlib.closing(writer):
                await reader.read()
        except OSError as error:
            return "the simulator at {}:{} went away: {}".format(*self.endpoint, error)
        return "the simulator at {}:{} closed its connections".format(*self.endpoint)

    async def record_hang(self) -> None:
        if self._process:
            await self._process.record_hang()

    async def stop(self) -> None:
        """loopd does not stop an external simulator. It only probes it again before the next route."""
        # A launcher that failed by itself may have failed because another program has the port.
        held_its_port = self._ready or bool(self._process and not self._process.status)
        process, self._process, self._ready, self._routes = self._process, None, False, 0
        launch, self._launch = self._launch, None
        if process:
            # The launcher ends first, so that it cannot start a container after the stop.
            await process.end(LAUNCHER_GRACE if self._settings.stop else None)
        if launch and not await self._launches.end(launch, held_its_port):
            self._release_ports()

    async def close(self) -> None:
        await self.stop()
        self._release_ports()
        while self._unusable:
            self._unusable.pop().release()
        await self._supervisor.empty_file_cache()

    def _release_ports(self) -> None:
        lease, self._lease = self._lease, None
        if lease:
            lease.release()

    async def _refuse_a_taken_gpu(self) -> None:
        gpu = gpus.simulator_gpu(self._settings, self._slot, os.environ)
        for survivor in await self._launches.end_leftovers():
            if survivor.gpu == gpu:
                text = f"the simulator on port {survivor.port} outlived its stop, and still holds GPU {gpu}"
                raise Fault(Cause.LAUNCH_FAILED, f"{text}. End it by hand, and correct simulator.stop")

    async def _needs_restart(self) -> bool:
        if self._process:
            return self._process.status is not None or 0 < self._settings.restart_every <= self._routes
        if absence := self._ready and await self._absence(self._plan.config.timeouts.simulator):
            self._events.note("contact", f"{absence}, so the simulator is waited for", "warning")
        return bool(absence)

    async def _absence(self, seconds: float) -> str | None:
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection(*self.endpoint), seconds)
        except OSError as error:
            return "Nothing listens at {}:{} ({})".format(*self.endpoint, str(error) or f"no answer in {seconds:g} s")
        writer.close()
        return None

    async def _hold_ports(self) -> None:
        """Checked before each route: another program's Traffic Manager on our port would drive this world's cars."""
        if self._lease:
            block = self.ports
            # While the simulator runs, its own ports are taken, and a warm model may listen on the model's.
            numbers = [block.traffic_manager] if self._process else dict(block).values()
            if all(map(ports.is_free, numbers)):
                return
            await self.stop()
            self._release_ports()
        clashes: list[str] = []
        try:
            self._lease = await asyncio.to_thread(ports.lease, self._plan.config.ports, clashes.append)
        finally:
            for clash in clashes:
                self._name_holder(clash)
        self._events.emit(PortsLeased(host=socket.gethostname(), ports=self.ports))

    def _name_holder(self, clash: str) -> None:
        self._events.note("ports", f"{clash}, so the slot takes another block", "warning")

    async def _bring_up_on_usable_ports(self, moves: int = PORT_MOVES) -> Findings:
        """A port can look free to loopd and still be refused to the server, as when Windows has reserved it."""
        try:
            return await self._bring_up()
        except BaseException as error:
            await self.stop()
            if not (moves and isinstance(error, Fault) and _BIND_ERROR.search(str(error))):
                raise
            self._name_holder(str(error))
        if self._lease:
            self._unusable.append(self._lease)  # still leased, so that no slot takes it next
            self._lease = None
        if len(self._unusable) > 4 * PORT_MOVES:
            self._unusable.pop(0).release()
        await self._hold_ports()
        return await self._bring_up_on_usable_ports(moves - 1)

    async def _bring_up(self) -> Findings:
        config = self._plan.config
        budget = config.timeouts.launch
        host, port = self.endpoint
        await self._supervisor.empty_file_cache()
        if not self.findings.client:
            self.findings = await self._ask_for_client()
        if self._settings.kind != "external":
            command, output = self._command(), self._supervisor.new_output("simulator")
            env = fill_values(self._settings.env, **self._placeholders())
            if self._settings.kind == "managed":
                self._launch = self._launches.begin(self._placeholders())
            self._process = await self._supervisor.start("simulator", command, output, env, cwd=self._plan.path.parent)
        elif not self._met and (absence := await self._absence(FIRST_CONTACT)):
            raise Refusal([Problem(f"{absence}. Start CARLA, or correct simulator.endpoints.")])
        asking = probe(self._supervisor, config, self.endpoint)
        try:
            found = await self._events.wait(
                Wait.LAUNCH, "simulator", budget, first(asking, self._fail_on_exit()) if self._process else asking
            )
        except TimeoutError:
            await self.record_hang()
            raise Fault(Cause.LAUNCH_TIMEOUT, f"no frame came from {host}:{port} within {budget:g} s") from None
        if found.error and found.compatible:
            raise Fault(Cause.LAUNCH_FAILED, f"the simulator at {host}:{port} failed its probe: {found.error}")
        return found

    async def _ask_for_client(self) -> Findings:
        config = self._plan.config
        asking = probe(self._supervisor, config)
        try:
            found = await self._events.wait(Wait.LAUNCH, "probe", config.timeouts.launch, asking)
        except TimeoutError as error:
            raise Fault(Cause.PROBE_FAILED, f"{config.runner.python} did not import carla: {error}") from None
        if problem := client_problem(found, config.runner.python):
            raise Refusal([Problem(problem)])
        return found

    async def _fail_on_exit(self) -> NoReturn:
        how = await self.gone()
        if self._process and self._process.status == 0:
            how += (
                ". Its launcher seems to have put the server in the background. "
                "Keep it in the foreground, with no & or -d"
            )
        raise Fault(Cause.LAUNCH_FAILED, how)

    def _placeholders(self) -> dict[str, object]:
        return {
            "port": self.ports.rpc,
            "streaming_port": self.ports.streaming,
            "secondary_port": self.ports.secondary,
            "gpu": gpus.simulator_gpu(self._settings, self._slot, os.environ),
            "slot": self._slot,
            "python": sys.executable,
        }

    def _command(self) -> list[str]:
        settings, block = self._settings, self.ports
        if settings.kind == "managed":
            return fill(settings.command, **self._placeholders())
        command = [sys.executable, "-P", "-m", "loopd", "sim", f"--port={block.rpc}"]
        command += [f"--version={settings.version or self.findings.client}"]
        command += [f"--maps={settings.maps}"] if settings.maps else []
        if settings.faults:
            command += [f"--fault={fault}" for fault in settings.faults]
            command += [f"--fault-state={self._supervisor.run_folder / 'faults'}"]
        return command
