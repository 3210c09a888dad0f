"""On its third tick it meets the fate that the file `fate-SEED` in its config's folder names, once."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import carla


def get_entry_point():
    return "Doomed"


def throw(error):
    raise error


def wait(folder):
    (folder / "pid").write_text(f"{os.getpid()}\n")
    while True:
        time.sleep(0.05)


FATES = {
    "raise": lambda _: throw(RuntimeError("on purpose")),
    "interrupt": lambda _: throw(KeyboardInterrupt()),
    "exit 0": lambda _: os._exit(0),
    "exit 137": lambda _: os._exit(137),
    "abort": lambda _: os.abort(),
    "segfault": lambda _: ctypes.string_at(0),
    "wait": wait,
}


class Doomed:
    def setup(self, config):
        self.fate, self.ticks = Path(config, f"fate-{os.environ['SEED']}"), 0
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # as training frameworks do

    def set_global_plan(self, gps_plan, world_plan):
        pass

    def sensors(self):
        return []

    def run_step(self, inputs, timestamp):
        self.ticks += 1
        if self.ticks == 3 and self.fate.exists():
            fate = FATES[self.fate.read_text()]
            self.fate.unlink()
            fate(self.fate.parent)
        return carla.VehicleControl(1.0)

    def destroy(self):
        pass
