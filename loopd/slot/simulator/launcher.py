"""The process that launches a simulator: its command, its turn to launch, the container image pull, and its exit."""

import asyncio
import re
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NoReturn

from loopd.config.simulator import SimulatorSettings
from loopd.contract.causes import Cause
from loopd.contract.words import Wait
from loopd.errors import Fault
from loopd.journal.values import PortBlock
from loopd.process import diagnostics, ports
from loopd.process.children import Child, fill
from loopd.process.event_sink import EventSink
from loopd.process.waiting import first
from loopd.slot.simulator.windows import Windows

POLL_SECONDS = 0.1
PULL_SECONDS = 4 * 3600
"""CARLA's container image is about 29 GB."""

# The messages that Docker, Podman and Apptainer print when they pull an image.
_PULLING = re.compile(r"^(Unable to find image|Trying to pull |INFO: +Converting OCI blobs)", re.MULTILINE)
_PULLED = re.compile(r"^(Status: (Downloaded newer image|Image is up to date)|Writing manifest)", re.MULTILINE)
_BANNER = "Disabling core dumps"
_NO_VULKAN = (
    "It printed no cause. CARLA exits in this way when it finds no usable Vulkan driver. Check that "
    "`vulkaninfo --summary` lists the GPU where CARLA runs. A container needs the driver's graphics libraries and "
    "its nvidia_icd.json, as in `loopd init docker` and `loopd init apptainer`"
)


def placeholders(block: PortBlock, gpu: int, slot: int) -> dict[str, object]:
    ports_by_name = {"port": block.rpc, "streaming_port": block.streaming, "secondary_port": block.secondary}
    return {**ports_by_name, "gpu": gpu, "slot": slot, "python": sys.executable}


def command(settings: SimulatorSettings, values: dict[str, object], client: str | None, run_folder: Path) -> list[str]:
    if settings.kind == "managed":
        words = fill(settings.command, **values)
        return windows.start_command(words[1:]) if (windows := Windows.of(settings)) else words
    words = [sys.executable, "-P", "-m", "loopd", "sim", f"--port={values['port']}"]
    words += [f"--version={settings.version or client}", *(f"--fault={fault}" for fault in settings.faults)]
    words += [f"--maps={settings.maps}"] if settings.maps else []
    return words + ([f"--fault-state={run_folder / 'faults'}"] if settings.faults else [])


@asynccontextmanager
async def turn_to_launch(gpus: list[str], events: EventSink, seconds: float) -> AsyncIterator[None]:
    """Let only one simulator launch on a GPU at a time, across all daemons of the host.

    Simulators that start together on one GPU slow each other so much that they time out.
    """

    def take_turns() -> bool:
        """Take the locks in a fixed order, so that two launches cannot deadlock."""
        while awaited and ports.claims(awaited[0][1], f"launch-{awaited[0][0]}"):
            awaited.pop(0)
        return not awaited

    async def wait_for_turns() -> None:
        while not take_turns():
            await asyncio.sleep(POLL_SECONDS)

    with ExitStack() as held:
        awaited = [(gpu, held.enter_context(socket.socket(socket.AF_UNIX))) for gpu in gpus]
        if not take_turns():
            with suppress(TimeoutError):  # The daemon that has the turn may have been stopped.
                await events.wait(Wait.TURN, "machine", seconds, wait_for_turns())
        yield


async def pull_begins(launcher: Child) -> None:
    """Return when the container engine starts to pull an image that it does not have."""
    while not _PULLING.search(await launcher.printed()):
        await asyncio.sleep(5 * POLL_SECONDS)


async def wait_for_the_pull(launcher: Child, endpoint: tuple[str, int], events: EventSink) -> None:
    async def pulled() -> None:
        while not (await asyncio.to_thread(ports.accepts, *endpoint) or _PULLED.search(await launcher.printed())):
            await asyncio.sleep(5 * POLL_SECONDS)

    events.note("pull", "The container engine is pulling the simulator's image. This can take a long time", "warning")
    try:
        await events.wait(Wait.PULL, "simulator", PULL_SECONDS, first(pulled(), fail_on_exit(launcher)))
    except TimeoutError as error:
        raise Fault(Cause.LAUNCH_TIMEOUT, f"the simulator's image was not pulled: {error}") from None


async def exit_of(launcher: Child) -> str:
    return f"the simulator {await launcher.exited()}"


async def fail_on_exit(launcher: Child) -> NoReturn:
    """Raise `Fault` when the launcher exits. Use this while the simulator is still starting."""
    how, printed = await exit_of(launcher), await launcher.printed()
    if _BANNER in printed and not diagnostics.first_cause(printed, or_last=False):
        how += f". {_NO_VULKAN}"
    elif launcher.status == 0:
        how += (
            ". Its launcher seems to have put the server in the background. Keep it in the foreground, with no & or -d"
        )
    raise Fault(Cause.LAUNCH_FAILED, how)
