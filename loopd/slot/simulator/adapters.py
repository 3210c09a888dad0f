"""Finding the value of `{gpu}` that puts a simulator on the GPU that is meant.

CARLA counts the adapters of Vulkan or DirectX. They can include built-in and software renderers, in any order, and on
Windows the order changes at each boot.
"""

import os

from loopd.config.simulator import SimulatorSettings
from loopd.errors import Problem, Refusal
from loopd.process import nvidia
from loopd.slot import gpus

OTHER_ADAPTERS = 2
"""How many a host may have beside NVIDIA's GPUs."""

_found: dict[str, int] = {}
"""By GPU, for all of this host's slots."""
_unmeasurable: set[str] = set()


class AdapterSearch:
    """For one launch. Each other number is tried in turn, and then the first again."""

    def __init__(self, settings: SimulatorSettings, slot: int) -> None:
        guess = gpus.simulator_gpu(settings, slot, os.environ)
        device = nvidia.found.numbered(gpus.simulator_device(settings, slot, os.environ).index or 0)
        self.meant, self.adapter = device.name, _found.get(device.name, guess)
        can_move = gpus.takes_gpu(settings) and settings.renders and device.handle is not None
        self.is_on = can_move and self.meant not in _unmeasurable
        numbers = max(len(nvidia.found.gpus) + OTHER_ADAPTERS, self.adapter + 1) if self.is_on else 0
        self._untried = [(self.adapter + step) % numbers for step in range(1, numbers + 1)]
        # An engine's `device={gpu}` has the right number. There a crash has another cause.
        self._is_carlas_number = any("adapter={gpu}" in word.lower() for word in settings.command)

    def is_done(self, landed: str | None) -> bool:
        """Otherwise `adapter` is the number to try next. Raises `Refusal` if it takes a GPU that it was not given."""
        if landed == self.meant:
            _found[self.meant] = self.adapter
        elif self._try_next():
            return False
        elif self.is_on and landed:
            text = f"The simulator renders on {landed}, and no value of {{gpu}} puts it on {self.meant}."
            fix = "Run it in a container that sees only one GPU, as `loopd init docker` does, or set simulator.gpus."
            raise Refusal([Problem(f"{text} {fix}")])
        elif self.is_on:
            _unmeasurable.add(self.meant)
        return True

    def goes_on_after_a_crash(self) -> bool:
        """CARLA can crash on an adapter that is a software renderer."""
        return self._is_carlas_number and self._try_next()

    def _try_next(self) -> bool:
        if not self._untried:
            return False
        self.adapter = self._untried.pop(0)
        return True
