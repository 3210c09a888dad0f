"""Runs the benchmarks that are named, or all, each in a process of its own. The manual has the figures."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
KNOWN = sorted(path.stem for path in HERE.glob("[a-z]*.py") if "\ndef main(" in path.read_text())

if unknown := set(sys.argv[1:]) - set(KNOWN):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. There are: {', '.join(KNOWN)}.")
failed = []
for name in sys.argv[1:] or KNOWN:
    print(f"\n# {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=HERE.parent).returncode:
        failed.append(name)
sys.exit(f"These failed: {', '.join(failed)}." if failed else 0)
