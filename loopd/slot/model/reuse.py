"""The reuse check: whether a warm agent still gives the same controls at the start of a route as a cold agent.

The first route of a new model server is a cold drive, and its first ticks are recorded. A warm replay that gives
exactly the same controls passes at once. If the controls differ, cold replays show whether the cause is random noise or
state left from an earlier route.
"""

import itertools
from collections import defaultdict

from loopd.config.agent import Agent
from loopd.contract.causes import Cause
from loopd.contract.lines import Control
from loopd.contract.results import Replay
from loopd.contract.words import Outcome
from loopd.errors import Fault
from loopd.journal.facts import DroveWarm, Reference, ReuseChecked
from loopd.process.event_sink import EventSink
from loopd.slot.attempt import LiveAttempt
from loopd.slot.interface import AttemptRequest, CheckRequest
from loopd.slot.model.replay import RECORDING, Replayer, distance, first_difference, how_it_failed
from loopd.text import count

COLD_REPLAYS = 2
MARGIN = 3
"""A warm replay may differ by this many times the difference between cold replays.

Without a margin, half of all correct agents would fail.
"""


class Unclean(Exception):
    """The reuse check failed. The message gives the reason."""


class ReuseCheck:
    """The state of the reuse check for one agent on one slot."""

    def __init__(self) -> None:
        self._reference: Reference | None = None
        self._cold: defaultdict[Reference, list[list[Control | None]]] = defaultdict(list)
        self._warm_routes = 0
        self._is_owed = False
        self._has_passed = False
        self._revision = 0

    def needs_reference(self, request: AttemptRequest, agent: Agent) -> bool:
        """Whether the attempt must be driven cold, with its first ticks recorded."""
        if request.baseline.revision != self._revision:  # The model has changed since the reference was recorded.
            self._reference, self._revision = None, request.baseline.revision
        return bool(agent.check_ticks) and self._reference is None and not request.cold

    def after(self, attempt: LiveAttempt, cause: Cause) -> None:
        if attempt.warm and not attempt.agent.check_ticks:
            text = "The agent was warm, and check_ticks = 0 leaves its reuse unchecked"
            attempt.events.state(DroveWarm(), text, "stamp")
        elif attempt.warm:
            self._warm_routes += 1
            # Check after the 1st, 2nd, 4th, 8th warm route and so on, so that a long run spends little time on checks.
            self._is_owed |= self._warm_routes.bit_count() == 1 or attempt.request.last
            attempt.events.state(DroveWarm(self._reference if self._is_owed else None), "The agent was warm")
        elif attempt.needs_reference and cause.outcome is Outcome.SCORED and (attempt.folder / RECORDING).exists():
            self._reference = Reference(attempt.request.folder, attempt.route.id)

    def may_follow(self, cause: Cause) -> bool:
        """Whether a reuse check may follow an attempt that ended with this cause.

        State left from an earlier route can cause an exception, so a check follows an exception too. But once a check
        has passed, a broken CUDA context is the more likely cause.
        """
        return cause.outcome is Outcome.SCORED or (cause is Cause.AGENT_ERROR and not self._has_passed)

    async def check(self, request: CheckRequest, replayer: Replayer, events: EventSink) -> None:
        """Run the check, and log its result. Raises `Fault` if the check cannot be run."""
        try:
            events.state(ReuseChecked(clean=True), await self._compare(request, replayer))
            self._has_passed = True
        except Unclean as reason:
            text = (
                f"{request.agent} failed its reuse check: {reason}. "
                "Its warm attempts are void, and it continues with a new model server for each route"
            )
            events.state(ReuseChecked(clean=False), text, "warning")
        except Fault as fault:
            if fault.cause is Cause.BAD_RECORDING:  # The next route makes a new recording.
                self._reference = None
            raise
        self._is_owed = False

    async def _compare(self, request: CheckRequest, replayer: Replayer) -> str:
        """Replay and compare. Return the message for a passed check, or raise `Unclean`."""
        run_folder, route, colds = (
            replayer.supervisor.run_folder,
            request.reference.route,
            self._cold[request.reference],
        )

        async def replay(label: str) -> Replay:
            names = (f"check-{label}{f'-{number}' * (number > 1)}" for number in itertools.count(1))
            folder = next(path for name in names if not (path := run_folder / request.folder / name).exists())
            recording = run_folder / request.reference.folder / RECORDING
            return await replayer.replay(recording, folder, replayer.agent.check_ticks)

        # This happens after a stop, for example. One replay makes a new model server warm.
        if not replayer.model.is_warm(request.agent):
            if (first := await replay("first")).failure:
                raise Fault(first.failure.cause, f"on a new model server, the replay {how_it_failed(first)}")
            colds.append(list(first.replayed))
        warm = await replay("warm")
        if not warm.recorded and not warm.failure:
            raise Unclean("recording.megabytes is too small for one tick, so there is nothing to compare")
        what = f"the first {count(len(warm.recorded), 'tick')} of route {route}"
        if not warm.failure and not distance(warm.replayed, warm.recorded):
            return f"The reuse check passed: on {what}, the warm agent gave the same controls as the cold agent"

        while len(colds) < COLD_REPLAYS:
            await replayer.model.stop()
            if (cold := await replay(f"cold{len(colds) + 1}")).failure:
                raise Unclean(f"nothing can be compared, because a cold replay of route {route} {how_it_failed(cold)}")
            colds.append(list(cold.replayed))
        if warm.failure:
            raise Unclean(f"a cold replay of route {route} works, but the warm replay {how_it_failed(warm)}")
        return judged(warm, [warm.recorded, *colds], what)


def judged(warm: Replay, colds: list[list[Control | None]], what: str) -> str:
    """Return the message for a warm replay that passed, or raise `Unclean`."""
    noise = max(distance(*pair) for pair in itertools.combinations(colds, 2))
    nearest = min(colds, key=lambda cold: distance(warm.replayed, cold))
    off = distance(warm.replayed, nearest)
    figures = (
        f"on {what}, warm controls differ from cold ones by {off:.3g}, and cold ones from each other by {noise:.3g}"
    )
    if off > MARGIN * noise:
        raise Unclean(
            f"{figures}. They first differ at tick {first_difference(warm.replayed, nearest, MARGIN * noise)}"
        )
    return f"The reuse check passed: {figures}"
