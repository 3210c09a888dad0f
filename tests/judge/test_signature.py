"""The control signature, on traces that are recorded here and now from the real Traffic Manager."""

import json
import statistics
import subprocess
from pathlib import Path

import pytest

from loopd.contract.lines import Control
from loopd.judge.driver import DriverJudge
from tests.support import ROOT, client_python, real_data
from tests.support.simulator import simulator
from tests.support.sweeps import sweep_seed, table
from tests.support.ticks import STEP, header, tick

MANAGER = "Traffic Manager"


def record(port, version, town, seed):
    for drivers in ("manager", "models"):
        script = Path(__file__).parent / "agents" / "record_fleet.py"
        command = [client_python(version), "-c", script.read_text(), str(int(port)), town, str(seed), drivers]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        yield from json.loads(done.stdout.splitlines()[-1])


def flagged_at(trace, delay=1):
    """The tick at which the verdict turns suspect, if it does."""
    judge = DriverJudge(header(delay))
    ticks = (
        tick(n, speed=speed, control=None, applied=Control(*applied)) for n, (speed, applied) in enumerate(trace, 1)
    )
    return next((each.tick for each in ticks if judge.see(each)), None)


def test_the_managers_cars_are_suspect_and_the_models_are_not():
    with simulator() as port:
        cars = [(driver, flagged_at(trace)) for driver, trace in record(port, "0.9.16", "Practice", seed=0)]
    assert {driver for driver, flagged in cars if flagged} == {MANAGER}
    assert statistics.mean(bool(flagged) for driver, flagged in cars if driver == MANAGER) >= 0.75


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_signature_blames_no_model_in_any_dialect():
    cars = []
    for version in ("0.9.15", "0.9.16", "0.10.0"):
        for town, delay in (("Town02", 2), ("Town10HD_Opt", 1)):
            with simulator(version, real_data() / "maps", ["late-echo"] * (delay - 1)) as port:
                recorded = record(port, version, town, f"{sweep_seed()} {version} {town}")
                cars += [(driver, version, flagged_at(trace, delay)) for driver, trace in recorded]
    with table("Driver", ("suspect", "unverified")) as pairs:
        for driver, version, flagged in cars:
            name = f"{driver} {version}" if driver == MANAGER else f"model: {driver}"
            pairs.append((name, "suspect" if flagged else "unverified"))
    seconds = [flagged * STEP for _, _, flagged in cars if flagged]
    print(f"Flagged after {statistics.median(seconds):.1f} s of game time (median), {max(seconds):.1f} s at most")
    assert {driver for driver, _, flagged in cars if flagged} == {MANAGER}
    assert statistics.mean(bool(flagged) for driver, _, flagged in cars if driver == MANAGER) >= 0.9
