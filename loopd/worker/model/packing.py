"""Messages as JSON fields and arrays, which is how both the wire and a recording hold them."""

from __future__ import annotations

from typing import Any

import numpy as np

from loopd.worker.model.messages import Briefing, HeroState, Observation


def split(observation: Observation) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each array leaves a null in its place, which keeps the readings in order."""
    arrays = {name: data for name, data in observation.readings.items() if isinstance(data, np.ndarray)}
    readings = {name: None if name in arrays else data for name, data in observation.readings.items()}
    return observation._replace(readings=readings)._asdict(), arrays


def joined(fields: dict[str, Any], arrays: dict[str, Any]) -> Observation:
    readings = {**fields["readings"], **arrays}
    return Observation(fields["frame"], fields["game_time"], readings, HeroState(*fields["hero"]))


def briefing_of(fields: dict[str, Any]) -> Briefing:
    return Briefing(**{**fields, "hero": HeroState(*fields["hero"])})
