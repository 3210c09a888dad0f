"""The model as a route child sees it, wherever the agent lives.

model = open_model(job)
sensors = model.start(briefing)
answer = model.step(frame, game_time, readings, hero)
model.finish()
"""

from __future__ import annotations

from loopd.contract.lines import Control
from loopd.worker.model.client import Model, open_model
from loopd.worker.model.messages import Answer, Briefing, HeroState, ModelFailure

__all__ = ["Answer", "Briefing", "Control", "HeroState", "Model", "ModelFailure", "open_model"]
