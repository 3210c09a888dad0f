"""The time and memory of `loopd audit` on 2,200 records and on ten times as many, beside merely parsing the JSON.

    python -m benchmarks.audit

The records are synthetic and consistent, with as many messages as Bench2Drive's: 220 routes, repeated. They are stored
once as a single file and once as a file for each. Every figure is the best of three runs of a whole process, start-up
included. Growth is the cost at 22,000 records over that at 2,200, each less the cost at one record: 10 is linear.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

from tabulate import tabulate

from benchmarks.meter import LOOPD, measure
from loopd.formats.rules import load_rules
from loopd.formats.scores import make_record

GOAL_SECONDS = 2
FEW, MANY = 2_200, 22_000
PARSE = "import json, pathlib, sys; [json.loads(p.read_bytes()) for p in pathlib.Path(sys.argv[1]).iterdir()]"


def record(number: int) -> dict[str, Any]:
    chance = random.Random(number)
    speeds = [f"Average speed is {chance.uniform(20, 300):.2f}% of the surrounding traffic's one" for _ in range(18)]
    hits = ["Agent collided against object with type=vehicle.audi.tt and id=7 at (x=1.0, y=2.0, z=0.0)"]
    game = chance.uniform(15, 150)
    made = make_record(
        load_rules("bench2drive"),
        route_id="",
        completion=100,
        infractions={"min_speed_infractions": speeds, "collisions_vehicle": hits * chance.randrange(3)},
        failure=None,
        route_length=100,
        duration_game=game,
        duration_system=game * chance.uniform(8, 12),
    )
    return made.model_dump() | {"route_id": f"RouteScenario_{number % 220}_rep{number // 220}"}


def store(folder: Path, records: list[dict[str, Any]], per_file: int) -> Path:
    folder.mkdir()
    for first in range(0, len(records), per_file):
        part = records[first : first + per_file]
        document = {"_checkpoint": {"progress": [len(part)] * 2, "records": part}}
        (folder / f"{first}.json").write_text(json.dumps(document, indent=4))
    return folder


def rows(scratch: Path, layout: str, records: list[dict[str, Any]], per_file: int) -> list[dict[str, object]]:
    folders = {size: store(scratch / f"{layout}{size}", records[:size], per_file) for size in (1, FEW, MANY)}
    one, few, many = (measure([LOOPD, "audit", folder]) for folder in folders.values())
    time_growth = (many.cpu - one.cpu) / (few.cpu - one.cpu)
    memory_growth = (many.megabytes - one.megabytes) / (few.megabytes - one.megabytes)
    verdicts = {
        FEW: f"under {GOAL_SECONDS} s: {'met' if few.wall < GOAL_SECONDS else 'missed'}",
        MANY: f"linear: CPU time grows {time_growth:.1f}×, memory {memory_growth:.1f}×",
    }
    return [
        {
            "work": f"{size:,} records, {layout}",
            "wall, s": audit.wall,
            "CPU, s": audit.cpu,
            "MB": round(audit.megabytes),
            "parsing, CPU s": (parsing := measure([sys.executable, "-c", PARSE, folders[size]]).cpu),
            "÷ parsing": audit.cpu / parsing,
            "goal": verdicts[size],
        }
        for size, audit in ((FEW, few), (MANY, many))
    ]


def main() -> None:
    records = [record(number) for number in range(MANY)]
    with tempfile.TemporaryDirectory() as scratch:
        table = [*rows(Path(scratch), "one file", records, MANY), *rows(Path(scratch), "a file each", records, 1)]
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print(tabulate(table, "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
