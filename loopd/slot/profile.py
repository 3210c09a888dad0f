"""Logging the summary of an attempt's profile."""

import asyncio
from pathlib import Path

from loopd.errors import InputError
from loopd.journal.profile import STEP_COSTS, read_profile
from loopd.judge.step_costs import step_costs
from loopd.process.event_sink import EventSink


async def log_step_costs(folder: Path, events: EventSink) -> None:
    try:
        profile = await asyncio.to_thread(read_profile, folder)
    except InputError as error:
        events.note("profiler", str(error), "warning")
        return
    if profile:
        costs = await asyncio.to_thread(step_costs, profile)
        text = f"The agent's step took {1000 * costs.seconds / costs.steps:.1f} ms on average"
        events.note(STEP_COSTS, text, **costs.model_dump(exclude_defaults=True))
