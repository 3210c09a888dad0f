"""`slots = "auto"` on two cores with no GPU: where it settles, and whether it swings.

    python -m benchmarks.auto

The agent is the route follower. Each of its steps computes for 30 ms, or sleeps for 30 ms. Each run lasts 75 s. The
machine must be otherwise idle, as loopd takes only cores that are free.
"""

import os
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from tabulate import tabulate

from loopd import bundled
from tests.support.runs import running

SECONDS = 75
AGENTS = {"busy": '{"busy": 0.03}', "waits": '{"waits": 0.03}'}


def settle(name: str) -> dict[str, object]:
    with (
        tempfile.TemporaryDirectory() as folder,
        running(
            Path(folder),
            simulator={"slots": "auto"},
            routes={"file": bundled.ROUTES / "demo.xml", "only": None, "seeds": list(range(50))},
            agents={name: {"file": Path(__file__).with_name("agents") / "paced.py", "config": AGENTS[name]}},
        ) as run,
    ):
        time.sleep(SECONDS)
        state = run.state
    for decision in state.slot_decisions:
        print(f"{name}, {decision.utc - state.header.utc:3.0f} s: {decision}")
    changes = [decision for decision in state.slot_decisions if decision.opened or decision.shed]
    return {
        "agent": name,
        "slots": " → ".join(map(str, [1, *(change.slots for change in changes)])),
        "last change, s": round(changes[-1].utc - state.header.utc) if changes else 0,
        "grew again after shedding": sum(bool(one.shed and then.opened) for one, then in pairwise(changes)),
    }


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    print("\n" + tabulate([settle(name) for name in AGENTS], "keys"))


if __name__ == "__main__":
    main()
