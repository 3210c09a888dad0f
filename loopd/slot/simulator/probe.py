"""Asking about an interpreter or a simulator through a short-lived child, since the daemon cannot import carla."""

from loopd.config.interpreter import Interpreter
from loopd.config.settings import Config
from loopd.contract.causes import Cause
from loopd.contract.jobs import ProbeJob
from loopd.contract.results import SO_FAR, Findings
from loopd.errors import Fault
from loopd.process.children import Supervisor
from loopd.slot.jobs import make_job, read_result


def client_problem(found: Findings, python: Interpreter) -> str | None:
    if found.client is None:
        return (
            f"runner.python: {python} (Python {found.python}) has no carla client: {found.client_error}. "
            "`pip install carla==0.9.16` gives one on Python 3.10 to 3.12, for x86-64. Install loopd under Python "
            "3.11 or 3.12, or set runner.python to an interpreter that holds your simulator's client."
        )
    return None if found.numpy else f"runner.python: {python} has no numpy. Install it there."


async def probe(supervisor: Supervisor, config: Config, simulator: tuple[str, int] | None = None) -> Findings:
    """The caller keeps the deadline."""
    output, python, timeouts = supervisor.new_output("probe"), config.runner.python, config.timeouts
    result = output.with_suffix(".json")
    asked = {"simulator": simulator, "patience": timeouts.launch, "camera": config.simulator.renders}
    job = make_job(ProbeJob, result=result, timeouts=timeouts, **asked)
    child = await supervisor.start_worker("probe", python, "probe", job, output, env=config.runner.environment)
    try:
        await child.exited()
    finally:
        await child.end(grace=0)
    if found := read_result(Findings, result):
        return found
    found = read_result(Findings, result.with_name(result.name + SO_FAR))
    raise Fault(Cause.PROBE_FAILED, f"the probe in {python} {child.exit}{_suspicion(found)}")


def _suspicion(found: Findings | None) -> str:
    """A client crashes on another release's frames, and a build that is named after a commit hides its release."""
    if not found or not found.server or found.server.startswith(str(found.client)):
        return ""
    return (
        f". Its client is {found.client}, and the simulator calls itself {found.server}, which may be another "
        "release. Set runner.python to an interpreter that holds the client which came with the simulator"
    )
