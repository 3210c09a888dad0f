"""For `loopd doctor`: whether the slots fit within a control group's limit on threads."""

from loopd.errors import Problem
from loopd.journal.values import ThreadReading
from loopd.text import count

FOR_A_ROUTE, FOR_EACH_CORE = 40, 2
"""The threads that a route process and a model server add to a slot. numpy and PyTorch start some for each core."""


def problems(reading: ThreadReading | None, slots: int, cores: int) -> list[Problem]:
    """Check that the slots fit within the thread limit. `reading` is from one slot that runs only its simulator.

    It is an error if the simulators alone do not fit. Otherwise it is a warning, because the need is an estimate.
    """
    if not reading:
        return []
    need = reading.largest_slot + FOR_A_ROUTE + FOR_EACH_CORE * cores
    if slots * need <= reading.room:
        return []
    fewer = ', or use fewer slots or slots = "auto"' if slots > 1 else ""
    text = (
        f"The control group's pids.max leaves {reading.room} threads for {count(slots, 'slot')}. A simulator has "
        f"{reading.largest_slot}, and a slot needs about {need}. Raise the limit (Docker's --pids-limit, or systemd's "
        f"TasksMax){fewer}."
    )
    return [Problem(text, warning=slots * reading.largest_slot < reading.room)]
