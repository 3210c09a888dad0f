"""Print the end of a file for loopd/formats/evaluators/: evaluator_digests.py LEADERBOARD SCENARIO_RUNNER [BASE]"""

import json
import sys
from pathlib import Path

from loopd.formats.evaluators import load_release, source_digest


def digests_table(leaderboard: str, scenario_runner: str, base: str | None = None) -> str:
    files = {
        path.relative_to(home).as_posix(): source_digest(path.read_bytes())
        for home, package in ((leaderboard, "leaderboard"), (scenario_runner, "srunner"))
        for path in sorted(Path(home, package).rglob("*.py"))
    }
    inherited = load_release(base).files if base else {}
    lines = [f'base = "{base}"'] if base else []
    if lacks := sorted(inherited.keys() - files.keys()):
        lines.append(f"lacks = {json.dumps(lacks, indent=4)}")
    own = [f'{json.dumps(name)} = "{value}"' for name, value in files.items() if inherited.get(name) != value]
    return "\n".join([*lines, "", "[files]", *own])


if __name__ == "__main__":
    print(digests_table(*sys.argv[1:]))
