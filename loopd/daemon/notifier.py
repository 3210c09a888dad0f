"""`recovery.notify`: the user's command, which loopd runs when a run ends or starts to wait for an outage."""

import asyncio
import os
import re
import subprocess
from pathlib import Path

from loopd.config.plan import Plan
from loopd.journal.state import RunState
from loopd.process.children import fill
from loopd.results.output import Output
from loopd.results.sources.runs import standings
from loopd.results.standing import Standing
from loopd.text import printable

NOTIFY_SECONDS = 60
MOST_CHARACTERS = 10_000
"""Linux refuses to start a program with a very long variable or argument."""

# Characters that could end a quotation, or begin a command or an option, in a shell script or any other script.
_ACTIVE = re.compile(r"[^\w .,:/=+%-]")
_OPTION_DASHES = re.compile(r"(?<!\S)-+")


class Notice(Output):
    """What the command reads on its standard input."""

    run: str
    log: str
    reason: str
    detail: str
    summary: str
    planned: int
    counted: int
    agents: dict[str, Standing]


async def notify(plan: Plan, log: Path, state: RunState, reason: str, detail: str) -> None:
    """Run the command, if there is one. Raises if it fails."""
    if not (words := plan.config.recovery.notify):
        return
    notice = notice_of(log, state, reason, printable(detail)[:MOST_CHARACTERS])
    summary = notice.summary.removesuffix(notice.detail) + inert(notice.detail)
    try:
        done = await asyncio.to_thread(
            subprocess.run,
            fill(words, run=log.stem, log=log.absolute(), reason=reason, summary=summary),
            cwd=plan.path.parent,
            input=notice.model_dump_json().encode() + b"\n",
            env=os.environ | _variables(notice),
            timeout=NOTIFY_SECONDS,
        )
    except subprocess.TimeoutExpired:  # Its message quotes the arguments, which may hold a secret.
        raise OSError(f"it did not end within {NOTIFY_SECONDS} s") from None
    if done.returncode:
        raise OSError(f"it exited with status {done.returncode}")


def inert(text: str) -> str:
    """Remove the characters that a script could interpret, so that the text is safe to paste anywhere in one."""
    return " ".join(_OPTION_DASHES.sub("", _ACTIVE.sub(" ", text)).split())


def notice_of(log: Path, state: RunState, reason: str, detail: str) -> Notice:
    agents = standings(state)
    planned, counted = len(state.tasks), sum(agent.counted for agent in agents.values())
    crashes = sum(agent.crashes for agent in agents.values())
    crashed = f", {crashes} of them ended by a crash of the agent" if crashes else ""
    return Notice(
        run=printable(log.stem),
        log=printable(str(log.absolute())),
        reason=reason,
        detail=detail,
        summary=f"{printable(log.stem)} {reason}: {counted} of {planned} counted{crashed}.{detail and ' '}{detail}",
        planned=planned,
        counted=counted,
        agents=agents,
    )


def _variables(notice: Notice) -> dict[str, str]:
    lines = [f"{name}: {agent.counted} of {agent.planned} counted, {agent}" for name, agent in notice.agents.items()]
    facts = notice.model_dump(exclude={"agents"}) | {"scores": printable("\n".join(lines))[:MOST_CHARACTERS]}
    return {f"LOOPD_{name.upper()}": str(value) for name, value in facts.items()}
