"""What the console costs a run, and how soon it shows things. It is the real `loopd-tui`, on a 160×50 terminal.

    python -m benchmarks.console [ticks] [alert] [opening]

ticks    One run drives the same route again and again, pinned to one core, with the console pinned to another. Its
         attempts take turns: with no console, with one on the attempt tab (so with thumbnails), and with one stopped by
         SIGSTOP. The figure is the median of each kind's ticks per second, over the same stretch of the route.
alert    The drill `autopilot-fallback`: from the first foreign tick's time in the trace, until the banner's text has
         reached the terminal. The worst of several.
opening  From the launch until the overview has reached the terminal, on a finished run of 2,200 attempts: every event
         of a real attempt, repeated. The median of several, beside a run of one attempt.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from itertools import product
from pathlib import Path

from tabulate import tabulate

from loopd.journal.trace import latest_ticks, read_trace
from tests.support import LOOPD, ROOT, until
from tests.support.runs import Run, running, start
from tests.support.terminal import LOOPD_TUI, Terminal

ROUNDS = 5
FIRST_TIMED_TICK = 150
"""By then, a console that was launched as the attempt began is showing it."""


@contextmanager
def pinned(core):
    """Processes that are started meanwhile inherit the core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def watching(run, stuck=False):
    with Terminal(LOOPD_TUI, run.log) as console:
        console.shows("Slots")
        console.type("2")
        console.shows("Attempt")
        if stuck:
            console.freeze()
        yield console


def ticks_per_second(run):
    """Of the first attempt whose timed stretch is still to come."""
    began, latest = time.time(), until(lambda: run.attempts)[-1]
    passed = [tick for tick in latest_ticks(run.folder(latest), until=began) if tick.tick >= FIRST_TIMED_TICK]
    number = latest.id + bool(passed)
    while not run.events("attempt_ended", attempt=number):
        time.sleep(0.25)
    timed = list(read_trace(run.folder(run.state.attempts[number]))[1])[FIRST_TIMED_TICK:]
    return (len(timed) - 1) / (timed[-1].mono - timed[0].mono)


def ticks(folder):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        return [("ticks per second", "skipped: it needs two cores")]
    routes = {"file": ROOT / "routes" / "demo.xml", "only": ["0"], "seeds": list(range(100))}
    kinds = {"none": nullcontext, "attached": watching, "stuck": lambda run: watching(run, stuck=True)}
    rates = {kind: [] for kind in kinds}
    with pinned(cores[0]), running(folder, routes=routes) as run, pinned(cores[-1]):
        run.await_event("attempt_ended")
        for _, (kind, console) in product(range(ROUNDS), kinds.items()):
            with console(run):
                rates[kind].append(ticks_per_second(run))
    none, *others = map(statistics.median, rates.values())
    spread = (max(rates["none"]) - min(rates["none"])) / none
    return [
        (f"ticks per second, console {kind}", f"{rate:.1f}", f"{none:.1f} (range {spread:.0%})", rate / none, goal)
        for kind, rate, goal in zip(("attached", "stuck"), others, ("over 0.95", "1"), strict=True)
    ]


def alert_delay(run):
    drill = [*LOOPD, "drill", "autopilot-fallback", "--run", run.log.stem, "--logs", run.log.parent]
    with subprocess.Popen(drill, stdout=subprocess.DEVNULL) as daemon:
        run.await_event("daemon_started")
        with watching(run) as console:
            shown = console.shows("FOREIGN DRIVER")
        daemon.terminate()
    taken = run.attempts[0]
    first = next(tick for tick in read_trace(run.folder(taken))[1] if tick.tick == taken.driver.foreign_ticks[0])
    return shown - first.utc


def alert(folder):
    delays = [alert_delay(Run(folder / f"drill{number}.log")) for number in range(ROUNDS)]
    return [("from a foreign tick to the banner", f"{max(delays):.2f} s", "", None, "under 1 s")]


def repeat(real, log, routes, seeds):
    """Write a run in which each task's attempt is a copy of the only attempt of the run `real`."""
    header, *events = map(json.loads, real.log.read_text().splitlines())
    waits = {event.get("wait") for event in events if event["attempt"]} - {None}
    own = [event for event in events if event["attempt"] or event.get("wait") in waits]
    before, last = events[: events.index(own[0])], events[-1]
    seconds = own[-1]["utc"] - own[0]["utc"]
    planned = [header["routes"][0] | {"id": str(route)} for route in range(routes)]
    lines = [header | {"routes": planned, "seeds": list(range(seeds))}, *before]
    for index, (route, seed) in enumerate(product(range(routes), range(seeds))):
        for event in own:
            copy = {"attempt": index + 1, "utc": event["utc"] + index * seconds}
            copy |= {"wait": f"{event.get('wait')}-{index}", "task": [header["agents"][0], str(route), seed]}
            lines.append({key: copy.get(key, value) for key, value in event.items()})
    lines.append(last | {"utc": lines[-1]["utc"]})
    log.write_text("".join(f"{json.dumps(line, separators=(',', ':'))}\n" for line in lines))
    return len(lines)


def opening_seconds(log):
    with Terminal(LOOPD_TUI, log) as console:
        return console.shows("Success") - console.opened


def opening(folder):
    real, large = start(folder, routes={"only": ["0"]}, runner={"traffic": 2}), folder / "large.log"
    lines = repeat(real, large, routes=220, seeds=10)
    rounds = [(opening_seconds(large), opening_seconds(real.log)) for _ in range(ROUNDS)]
    many, one = map(statistics.median, zip(*rounds, strict=True))
    work = f"opening 2,200 attempts ({lines:,} events, {large.stat().st_size / 1e6:.0f} MB)"
    return [(work, f"{many:.2f} s", f"{one:.2f} s (1 attempt)", many / one, "under 2 s")]


def main() -> None:
    parts, rows = {part.__name__: part for part in (ticks, alert, opening)}, []
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each launch would compile Textual anew.
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            rows += parts[name](Path(folder))
    print(tabulate(rows, ("Work", "loopd", "Baseline", "Ratio", "Goal"), floatfmt=".2f", disable_numparse=[1, 2, 4]))


if __name__ == "__main__":
    main()
