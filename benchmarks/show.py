"""How long the site for 6,600 attempts takes to write, to refresh, and to open in Chromium.

    python -m benchmarks.show

Ten agents drive 220 routes with three seeds, with the records of the published UniAD run, which LOOPD_REAL_DATA must
hold. Each attempt has a trace of 200 ticks, and a clip. The site counts as open when the first card shows its clip.
"""

import os
import tempfile
import time
from itertools import product
from pathlib import Path

from loopd.formats.results import read_results
from loopd.journal import events as ev
from loopd.journal.attempt_files import Clip
from loopd.results.sources import load_sets
from loopd.views.site.writer import write_site
from tests.support import real_data
from tests.support.clips import write_clip
from tests.support.scripted import VERIFIED, Script
from tests.support.site import chromium

AGENTS, ROUTES, SEEDS = [f"epoch{number}" for number in range(10)], [str(route) for route in range(220)], range(3)
SHOWN = "() => document.querySelector('.card video')?.readyState > 1"


def write_run(log: Path) -> None:
    records = read_results(real_data() / "results" / "zoo_uniad_base.json").records
    script = Script(log, ROUTES, AGENTS, SEEDS).start()
    for agent, route, seed in product(AGENTS, ROUTES, SEEDS):
        number = script.begin(route, agent=agent, seed=seed)
        if number == 1:
            script.drive(number)
            write_clip(script.folder(number), Clip(1, 200))
        for file in script.folder(1).iterdir() if number > 1 else ():
            os.link(file, script.folder(number) / file.name)
        ending = {"outcome": "scored", "cause": "failed", "driver": VERIFIED, "record": records[number % len(records)]}
        script.add(ev.AttemptEnded, attempt=number, slot=0, **ending)
    script.stop()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        write_run(log := Path(scratch, "large.log"))
        for step in ("Writing", "Refreshing"):
            began = time.process_time()
            site = write_site(load_sets([str(log)], log.parent), Path(scratch, "site"))
            print(f"{step}: {time.process_time() - began:.1f} s of processor time")
        times = []
        for _ in range(5):
            page = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True)
            page.goto(site.as_uri(), wait_until="commit")
            page.wait_for_function(SHOWN)
            times.append(page.evaluate("() => performance.now() / 1000"))
            print("   ", page.get_by_role("status").inner_text(), f"in {times[-1]:.2f} s")
            page.close()
        print(f"Opening: {sorted(times)[2]:.2f} s, the median of five. Goal: under 2 s.")


if __name__ == "__main__":
    main()
