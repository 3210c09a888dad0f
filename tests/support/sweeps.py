"""What the accuracy sweeps share. Run them with `-m long -s` to see their tables."""

import os
from collections import Counter
from contextlib import contextmanager

HELD_OUT = 3000


def sweep_seed():
    """Nothing was tuned on the default. Tune on LOOPD_SWEEP_SEED below it, and keep it that way."""
    return int(os.environ.get("LOOPD_SWEEP_SEED", HELD_OUT))


@contextmanager
def table(corner, columns):
    """Yields a list for (truth, answer) pairs, and prints their counts as a Markdown table."""
    pairs = []
    yield pairs
    counts = Counter(pairs)
    print(f"\n| {corner} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for truth in sorted({truth for truth, _ in pairs}):
        print(f"| {truth} | {' | '.join(str(counts[truth, column]) for column in columns)} |")
