"""The reuse check: whether a warm agent still answers the opening of a route as a cold one does.

The first route of a new model server is a cold drive, and its opening is recorded. A warm replay that gives exactly
the same controls passes at once. Only one that differs needs cold replays, which tell noise from a leak.
"""

from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from loopd.contract.causes import Cause
from loopd.contract.lines import Control
from loopd.contract.results import Replay
from loopd.contract.words import Outcome
from loopd.errors import Fault
from loopd.journal.events import Event, Note
from loopd.journal.facts import DroveWarm, ReuseChecked
from loopd.judge.endings import Ending
from loopd.slot.attempt import LiveAttempt
from loopd.slot.model.replay import RECORDING, Replayer, distance, first_difference, how_it_failed
from loopd.text import count

COLD_REPLAYS = 2
MARGIN = 3
"""A warm replay may differ this many times as much as the cold ones. With no margin, half of all clean ones fail."""


class Unclean(Exception):
    """The check failed, for this reason."""


@dataclass
class ReferenceRecording:
    recording: Path
    route: str
    cold: list[list[Control | None]] = field(default_factory=list)
    """The controls of the cold replays, once they were needed."""


class ReuseCheck:
    """For one agent on one slot."""

    def __init__(self) -> None:
        self._reference: ReferenceRecording | None = None
        self._warm_routes = 0
        self._owed = False
        self._has_passed = False
        self._revision = 0

    async def before(self, attempt: LiveAttempt) -> None:
        """No agent drives warm after a failed check, or before there is an opening to check it on."""
        cold, revision = attempt.order.cold, attempt.order.baseline.revision
        if revision != self._revision:  # The reference, and what the model server keeps, are of the model before.
            self._reference, self._revision = None, revision
        attempt.needs_reference = bool(attempt.agent.check_ticks) and self._reference is None and not cold
        if (cold or attempt.needs_reference) and attempt.model.is_warm(attempt.name):
            await attempt.model.stop()

    async def after(self, attempt: LiveAttempt, ending: Ending) -> None:
        if attempt.warm:
            self._warm_routes += 1
            # After the 1st, 2nd, 4th, 8th warm route and so on, so that a long run spends little on it.
            self._owed |= self._warm_routes.bit_count() == 1 or attempt.order.last
            checked = "" if attempt.agent.check_ticks else ", and check_ticks = 0 leaves its reuse unchecked"
            attempt.events.state(DroveWarm(), f"The agent was warm{checked}", "stamp" if checked else "info")
        elif (
            attempt.needs_reference and ending.cause.outcome is Outcome.SCORED and (attempt.folder / RECORDING).exists()
        ):
            self._reference = ReferenceRecording(attempt.folder / RECORDING, attempt.route.id)
        if self._owed and self._reference and not attempt.order.cold:
            await self._check_if_able(attempt, self._reference, ending)

    async def _check_if_able(self, attempt: LiveAttempt, reference: ReferenceRecording, ending: Ending) -> None:
        # An exception may come of a leak. But once a check has passed, it is more likely a broken CUDA context.
        usable = "model" not in ending.restart or (ending.cause == Cause.AGENT_ERROR and not self._has_passed)
        try:
            if not (usable and attempt.model.is_warm(attempt.name)):
                raise Fault(Cause.MODEL_LOST, "the model server did not last")
            attempt.events.state(ReuseChecked(clean=True), await self._check(attempt, reference))
            self._has_passed = True
        except Unclean as reason:
            text = f"{attempt.name} failed its reuse check: {reason}. It goes on cold, and what it drove warm is void"
            attempt.events.state(ReuseChecked(clean=False), text, "warning")
        except Fault as fault:
            text = f"The reuse check could not be made, and is put off until the next route: {fault}"
            attempt.events.note(
                "unchecked", text, "stamp" if attempt.order.last and not self._has_passed else "warning"
            )
            return
        self._owed = False

    async def _check(self, attempt: LiveAttempt, reference: ReferenceRecording) -> str:
        """Says how it passed."""
        warm = await _replay(attempt, reference, "warm")
        if not warm.recorded and not warm.failure:
            raise Unclean("not one tick fits in recording.megabytes, so nothing can be proved")
        what = f"the first {count(len(warm.recorded), 'tick')} of route {reference.route}"
        if not warm.failure and not distance(warm.replayed, warm.recorded):
            return f"The reuse check passed: on {what}, the warm agent gave the very controls of the cold one"

        while len(reference.cold) < COLD_REPLAYS:
            await attempt.model.stop()
            cold = await _replay(attempt, reference, f"cold{len(reference.cold) + 1}")
            if cold.failure:
                raise Unclean(f"nothing is proved, as a cold replay of route {reference.route} {how_it_failed(cold)}")
            reference.cold.append(list(cold.replayed))
        if warm.failure:
            raise Unclean(f"cold, it replays route {reference.route}, but warm it {how_it_failed(warm)}")
        return judged(warm, [warm.recorded, *reference.cold], what)


async def _replay(attempt: LiveAttempt, reference: ReferenceRecording, label: str) -> Replay:
    timeouts, ticks = attempt.plan.config.timeouts, attempt.agent.check_ticks
    replayer = Replayer(attempt.name, attempt.agent, attempt.model, attempt.supervisor, timeouts)
    deliver = attempt.events.deliver
    attempt.events.deliver = lambda event: deliver(_set_apart(event))
    try:
        return await replayer.replay(reference.recording, attempt.folder / f"check-{label}", ticks)
    finally:
        attempt.events.deliver = deliver


def _set_apart(event: Event) -> Event:
    """What the agent says during a replay is not about the route that it has just driven."""
    is_the_agents = isinstance(event, Note) and event.source == "model"
    return event.model_copy(update={"topic": "replay", "level": "info"}) if is_the_agents else event


def judged(warm: Replay, colds: list[list[Control | None]], what: str) -> str:
    """Says how the warm replay passed, or raises `Unclean`."""
    noise = max(distance(*pair) for pair in combinations(colds, 2))
    nearest = min(colds, key=lambda cold: distance(warm.replayed, cold))
    off = distance(warm.replayed, nearest)
    figures = (
        f"on {what}, warm controls differ from cold ones by {off:.3g}, and cold ones from each other by {noise:.3g}"
    )
    if off > MARGIN * noise:
        raise Unclean(f"{figures}. They part at tick {first_difference(warm.replayed, nearest, MARGIN * noise)}")
    return f"The reuse check passed: {figures}"
