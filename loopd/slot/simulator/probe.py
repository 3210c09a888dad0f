"""Checks an interpreter or a simulator through a short-lived process, because the daemon cannot import carla."""

from collections import Counter
from functools import partial
from pathlib import Path

from loopd.config import client_wheels
from loopd.config.interpreter import Interpreter
from loopd.config.settings import Config
from loopd.contract.causes import Cause
from loopd.contract.jobs import ProbeJob
from loopd.contract.results import PICTURE, PICTURE_SIZE, SO_FAR, Findings
from loopd.contract.words import Wait
from loopd.errors import Fault, Problem, Refusal
from loopd.process.children import Supervisor
from loopd.process.side_tasks import SideTask
from loopd.slot.jobs import make_job, read_result

CAMERA = "camera.png"
"""The file in the slot's folder that holds the camera image from the latest probe."""
PROOF_OF_A_FATAL_CALL = 2
"""How many crashes during a call prove that the call is fatal. A single crash may be a coincidence."""


def client_problem(found: Findings, python: Interpreter) -> str | None:
    if found.client is None:
        lack = f"runner.python: {python} (Python {found.python}) has no carla client: {found.client_error}"
        return f"{lack}. {client_wheels.for_an_interpreter(found.python)}"
    return None if found.numpy else f"runner.python: {python} has no numpy. Install it there."


class Probe:
    """The probe of one slot. It remembers the calls that crash the client or the simulator, and then omits them."""

    def __init__(self, supervisor: Supervisor, config: Config) -> None:
        self._supervisor, self._config = supervisor, config
        self._deaths: Counter[str] = Counter()
        self._died_in: str | None = None

    async def ask_for_client(self) -> Findings:
        python, budget = self._config.runner.python, self._config.timeouts.launch
        try:
            found = await self._supervisor.events.wait(Wait.LAUNCH, "probe", budget, self.ask())
        except TimeoutError as error:
            raise Fault(Cause.PROBE_FAILED, f"{python} did not import carla: {error}") from None
        if problem := client_problem(found, python):
            raise Refusal([Problem(problem)])
        return found

    async def ask(self, simulator: tuple[str, int] | None = None) -> Findings:
        """Run the probe. The caller must enforce the timeout."""
        config, python, output = self._config, self._config.runner.python, self._supervisor.new_output("probe")
        result, self._died_in = output.with_suffix(".json"), None
        fatal = [call for call, deaths in self._deaths.items() if deaths >= PROOF_OF_A_FATAL_CALL]
        asked = {"simulator": simulator, "patience": config.timeouts.launch, "camera": config.simulator.renders}
        job = make_job(ProbeJob, result=result, timeouts=config.timeouts, fatal_calls=fatal, **asked)
        child = await self._supervisor.start_worker(
            "probe", python, "probe", job, output, env=config.runner.environment
        )
        try:
            await child.exited()
        finally:
            await child.end(grace=0)
            so_far = read_result(Findings, result.with_name(result.name + SO_FAR))
            self._died_in = so_far.trying if so_far else None
        if (raw := result.with_name(result.name + PICTURE)).exists():
            await SideTask("Saving the camera's image", self._supervisor.events).call(partial(_keep_picture, raw))
        if found := read_result(Findings, result):
            return found
        raise Fault(Cause.PROBE_FAILED, f"the simulator check in {python} {child.exit}{_suspicion(so_far)}")

    def blames_a_call(self) -> bool:
        """After a failure, return whether the probe died during a known call. If so, it is worth retrying at once."""
        if call := self._died_in:
            self._deaths[call] += 1
            self._supervisor.events.note("probe", f"The client or the simulator crashed in the call {call}", "warning")
        self._died_in = None
        return bool(call)


def _keep_picture(raw: Path) -> None:
    from PIL import Image  # Imported here, so that the daemon starts faster.

    Image.frombytes("RGB", PICTURE_SIZE, raw.read_bytes(), "raw", "BGRX").save(raw.with_name(CAMERA), compress_level=1)
    raw.unlink()


def _suspicion(found: Findings | None) -> str:
    """Return a hint that the client's and the simulator's versions may differ.

    A client crashes on the frames of another release, and a build that is named after a commit does not show its
    release.
    """
    if not found or not found.server or found.server.startswith(str(found.client)):
        return ""
    return (
        f". Its client is {found.client}, and the simulator reports the version {found.server}, which may be another "
        "release. Set runner.python to an interpreter that has the client that came with the simulator"
    )
