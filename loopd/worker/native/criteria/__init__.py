"""The benchmarks' criteria. Their limits are the `[criteria]` tables of a rule set."""

from __future__ import annotations

from collections import deque
from typing import Any, Iterator

import carla

from loopd.contract.causes import Cause
from loopd.worker.infractions import FoundInfraction
from loopd.worker.lights import Lights
from loopd.worker.native.criteria.base import Criterion, HeroFrame
from loopd.worker.native.criteria.conduct import Collisions, OutsideLanes
from loopd.worker.native.criteria.progress import Blocked, Completion, Deviation, MinimumSpeed, Timeout
from loopd.worker.native.criteria.signals import RedLights, StopSigns
from loopd.worker.native.layout import Layout


class Criteria:
    def __init__(
        self, limits: dict[str, Any], layout: Layout, lights: Lights, contacts: deque[carla.CollisionEvent]
    ) -> None:
        plan, town = layout.plan, layout.town
        self.completion = Completion(limits["completion"], plan)
        # If two criteria end the route in the same tick, the earlier in this list decides.
        self._criteria: list[Criterion] = [
            self.completion,
            Deviation(limits["deviation"], plan),
            Blocked(limits["blocked"]),
            Timeout(limits["timeout"], plan),
            Collisions(limits["collision"], contacts),
            OutsideLanes(limits["outside_lanes"], plan, town),
            RedLights(limits["red_light"], lights, town, layout.hero.bounding_box.extent.x),
            StopSigns(limits["stop_sign"], layout.world),
        ]
        if "minimum_speed" in limits:
            self._criteria.append(MinimumSpeed(limits["minimum_speed"], plan))

    def judge(self, now: HeroFrame) -> Cause | None:
        """Take in a frame. Returns the ending, if the rules end the route here."""
        for criterion in self._criteria:
            criterion.update(now)
        return next((criterion.ending for criterion in self._criteria if criterion.ending), None)

    def so_far(self) -> Iterator[FoundInfraction]:
        for criterion in self._criteria:
            for kind, messages in criterion.infractions.items():
                yield from (FoundInfraction((kind, index), kind, message) for index, message in enumerate(messages))

    def finish(self) -> dict[str, list[str]]:
        """The official messages, by kind of infraction."""
        infractions = {}
        for criterion in self._criteria:
            criterion.finish()
            infractions.update(criterion.infractions)
        return infractions
