"""A sequential test of whether one agent is better than another, by betting on their paired differences.

The method is that of Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting". If no
difference is expected to favour the agent, its wealth is a supermartingale. By Ville's inequality, the chance that it
ever reaches 1/error is then at most `error`.
"""

import numpy as np
from numpy.typing import NDArray

from loopd.sampling.interval import Floats

ERROR = 0.05
"""The chance of any false decision in a race."""
KEPT_FOR_LATER = 0.04
"""The share of `ERROR` that is kept for agents that join later."""

PENDING = np.nan
LOST = -1.0

# The large stake detects the gaps that one pass over the routes can show. The small one is for small gaps and many
# seeds.
_STAKES = np.array([0.25, 0.86])[:, None, None]
_WEIGHTS = np.array([0.04, 0.96])


def error_share(later: int, claims: int) -> float:
    """The error allowed to each of `claims` claims: those among the first agents, or those of the `later`th to join.

    The shares of all who join later sum to KEPT_FOR_LATER, however many they are.
    """
    return ERROR * (KEPT_FOR_LATER / (later * (later + 1)) if later else 1 - KEPT_FOR_LATER) / claims


def leads(better: Floats, worse: Floats) -> Floats:
    """By how much one side leads on each task, from -1 to 1.

    A PENDING score takes the value that least favours the claim, so quick results cannot decide what slow ones might
    undo. A LOST score is 0 on the better side, and a tie on the worse one, so a crash never counts for a claim.
    """
    return np.where(worse == LOST, 0, np.clip(np.fmax(better, 0) - np.fmin(worse, 100), -100, 100) / 100)


def settled_after(leads: Floats, errors: Floats) -> NDArray[np.int_]:
    """For each row of leads, the number of tasks after which its claim is shown, or 0 if it is not."""
    logs = np.cumsum(np.log1p(_STAKES * leads), axis=2)
    wealth = np.einsum("s,sct->ct", _WEIGHTS, np.exp(np.clip(logs, -100, 100)))
    shown = wealth * errors[:, None] >= 1
    return np.where(shown.any(axis=1), shown.argmax(axis=1) + 1, 0)
