"""Finding the value of `{gpu}` that puts a simulator on the intended GPU.

CARLA counts the adapters of Vulkan or DirectX. They can include built-in and software renderers, in any order, and on
Windows the order changes at each boot.
"""

import os

from loopd.config.simulator import SimulatorSettings
from loopd.errors import Problem
from loopd.process import nvidia
from loopd.slot import gpus
from loopd.slot.simulator.footprint import Footprint

OTHER_ADAPTERS = 2
"""How many graphics adapters a host may have in addition to its NVIDIA GPUs."""

_found: dict[str, int] = {}
"""The adapter number that was found for each GPU. All slots of this host share it."""
_unmeasurable: set[str] = set()
_proven: set[str] = set()


class AdapterSearch:
    """The search during one launch. It tries each other adapter number in turn, and then the first number again."""

    def __init__(self, settings: SimulatorSettings, slot: int) -> None:
        guess = gpus.simulator_gpu(settings, slot, os.environ)
        self.meant = nvidia.found.numbered(gpus.simulator_device(settings, slot, os.environ).index or 0).name
        self.adapter = _found.get(self.meant, guess)
        can_move = gpus.takes_gpu(settings) and settings.renders and self.meant not in _unmeasurable
        numbers = max(len(nvidia.found.gpus) + OTHER_ADAPTERS, self.adapter + 1) if can_move else 0
        self._untried = [(self.adapter + step) % numbers for step in range(1, numbers + 1)]
        # Outside `-graphicsadapter`, {gpu} may be a container engine's `device=`, which selects the correct GPU. In
        # that case a search starts only if the driver shows the simulator on another GPU.
        self.is_on = can_move and any("adapter={gpu}" in word.lower() for word in settings.command)

    @property
    def turns(self) -> list[str]:
        """The GPUs on which no other simulator may launch at the same time.

        Until the driver has listed a simulator's process, its GPU is found from memory growth, so a search needs all
        GPUs.
        """
        goes_by_growth = self.is_on and not _proven
        return [gpu.name for gpu in nvidia.found.gpus if goes_by_growth] or [self.meant]

    def see_before(self, readings: list[nvidia.Gpu]) -> None:
        """Turn the search off if the memory of the intended GPU cannot be read."""
        if self.meant not in (gpu.reading.name for gpu in readings):
            self.is_on, self._untried = False, []

    def goes_on(self, landed: Footprint) -> bool:
        """Call this after a launch, even a failed one.

        Return True if another launch is needed, with the new `adapter`.
        """
        if landed.is_proven:
            _proven.add(self.meant)
        if landed.gpu == self.meant:
            _found[self.meant] = self.adapter
            return False
        self.is_on |= landed.is_proven and bool(self._untried)
        if has_next := self.is_on and bool(self._untried):
            self.adapter = self._untried.pop(0)
        return has_next

    def settle(self, landed: Footprint) -> Problem | None:
        """After the search, return a problem if the simulator works but does not render on the intended GPU."""
        if not self.is_on or landed.gpu == self.meant:
            return None
        if landed.gpu:
            text = f"The simulator renders on {landed.gpu}, and no value of {{gpu}} puts it on {self.meant}."
            fix = "Run it in a container that sees only one GPU, as `loopd init docker` does, or set simulator.gpus."
            return Problem(f"{text} {fix}")
        _unmeasurable.add(self.meant)
        text = f"The simulator uses no memory of {self.meant}, whatever the value of {{gpu}}. It may render slowly."
        return Problem(text, warning=True)
