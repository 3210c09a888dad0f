"""Whatever the daemon must ask an interpreter or a simulator, a short-lived probe child asks."""

from typing import Any

from loopd.config.settings import Config
from loopd.contract.causes import Cause
from loopd.errors import Fault
from loopd.journal.facts import Echo, Fact
from loopd.process.children import Supervisor


class Findings(Fact):
    python: str = ""
    numpy: bool = True
    client: str | None = None
    client_error: str = ""
    server: str | None = None
    compatible: bool = True
    towns: list[str] = []
    practice: bool = False
    hero: str | None = None
    pool: list[str] = []
    echo: Echo = Echo(delay=None, reason="the simulator was not asked")
    error: str | None = None

    def client_problem(self, python: str) -> str | None:
        if self.client is None:
            return (
                f"runner.python: {python} (Python {self.python}) has no carla client: {self.client_error}. "
                "`pip install carla==0.9.16` gives one on Python 3.10 to 3.12, for x86-64. Install loopd under Python "
                "3.11 or 3.12, or set runner.python to an interpreter that holds your simulator's client."
            )
        return None if self.numpy else f"runner.python: {python} has no numpy. Install it there."


async def probe(supervisor: Supervisor, config: Config, python: str, **question: Any) -> Findings:
    """The caller keeps the deadline."""
    output = supervisor.new_output("probe")
    result = output.with_suffix(".json")
    job = {"result": str(result), "timeouts": config.timeouts.model_dump(), **question}
    child = await supervisor.start_worker("probe", python, "probe", job, output)
    try:
        await child.exited()
    finally:
        await child.end(grace=0)
    if not result.exists():
        raise Fault(Cause.PROBE_FAILED, f"the probe in {python} {child.exit}")
    return Findings.model_validate_json(result.read_bytes())
