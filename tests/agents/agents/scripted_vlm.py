"""The vision-language agent, with a script in place of its weights."""

import itertools

from loopd.agents import vlm
from loopd.agents.vlm import VisionLanguageAgent, get_entry_point  # noqa: F401


class Scripted:
    """Its second and third answers are of no use. Otherwise it goes, if the picture's sky is blue and not orange."""

    def __init__(self, name):
        self._numbers = itertools.count(1)

    def ask(self, pictures, question, tokens):
        red, _, blue = pictures[-1][0, 0]
        return "A [red]road" if next(self._numbers) in (2, 3) else "Go." if blue > red else "Stop."


vlm.Model = Scripted
