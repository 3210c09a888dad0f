"""What it costs a route to make sure that one model drives them all.

    python -m benchmarks.inputs

Each agent is the route follower, and drives one short route four times. A time is that of a whole attempt.

- The check: the agent's config names a file, of which it reads one byte, so that only loopd reads it whole. The file
  has 4 GB (it is sparse) or 4 bytes.
- The new model server: the agent's import sleeps for 5 s or not at all, and the client's loading of a town for 10 s.
"""

import statistics
import tempfile
from pathlib import Path

from tabulate import tabulate

from tests.support.models import agent_file
from tests.support.runs import start

FOLLOWER = "from loopd.agents.route_follower import RouteFollower"
SETUP = """def setup(self, config): super().setup('{"camera": false}'); config and open(config, "rb").read(1)"""
SLOW_TOWN = """
import functools, time, carla
def slowed(load):
    return functools.wraps(load)(lambda *args, **kwargs: time.sleep(10) or load(*args, **kwargs))
carla.Client.load_world, carla.Client.reload_world = map(slowed, (carla.Client.load_world, carla.Client.reload_world))
"""


def seconds(weight_bytes: int = 0, import_seconds: int = 0, slow_town: bool = False) -> tuple[float, float]:
    """Of the first route, and the median of the later ones."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "weights").open("wb") as weights:
            weights.truncate(weight_bytes)
        (folder / "sitecustomize.py").write_text(SLOW_TOWN if slow_town else "")
        file = agent_file(folder, SETUP, f"{FOLLOWER}\ntime.sleep({import_seconds})", "RouteFollower")
        run = start(
            folder,
            runner={"env": {"PYTHONPATH": name}},
            routes={"only": ["0"], "seeds": [0, 1, 2, 3]},
            agents={"a": {"file": file, "config": weights.name}},
        )
        assert run.status == 0 and weights.name in run.state.baselines["a"].inputs, run.output
        first, *later = (attempt.ended.mono - attempt.started.mono for attempt in run.attempts)
        return first, statistics.median(later)


def main() -> None:
    pairs = {
        "4 GB of weights": (seconds(4 * 10**9), seconds(4), "under 1"),
        "an import of 5 s": (seconds(import_seconds=5, slow_town=True), seconds(slow_town=True), "0"),
    }
    rows = [
        [work, ours[0], base[0], ours[1], base[1], ours[1] - base[1], goal]
        for work, (ours, base, goal) in pairs.items()
    ]
    print(tabulate(rows, ["with", "first, s", "without", "later, s", "without", "added, s", "goal"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
