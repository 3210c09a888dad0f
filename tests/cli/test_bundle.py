import json
import subprocess
import sys

from tests.cli.test_without_carla import WITHOUT
from tests.support import loopd
from tests.support.bundles import as_lines, audited, lines_of, read_zip
from tests.support.runs import start


def test_a_run_is_bundled_and_audited_without_carla(tmp_path):
    run, to = start(tmp_path), tmp_path / "for review" / "a.zip"
    made = loopd("bundle", run.log, "--to", to, "--anonymous")
    assert (made.returncode, made.stderr, [path.name for path in to.parent.iterdir()]) == (0, "", ["a.zip"])
    files = read_zip(to)
    assert not [name for name, content in files.items() if tmp_path.name.encode() in content]

    command = [sys.executable, "-c", WITHOUT, "carla torch textual matplotlib av", "audit", to]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.splitlines()[-1]) == (0, "", "No finding")
    assert "could forge all of it" in done.stdout

    # No later tick echoes the last control, so only the log's digest of the trace can show this change.
    name = next(name for name in files if name.endswith("trace.jsonl"))
    *earlier, last = files[name].splitlines(keepends=True)
    changed = as_lines(line | {"control": [0, 0, 1]} for line in lines_of(last))
    audited(tmp_path, files | {name: b"".join([*earlier, changed])})
    done = loopd("audit", tmp_path / "audited.zip", "--json")
    [finding] = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["detail"]) == (1, "attempt 1: its trace does not match the digest in the log.")

    to.write_bytes(to.read_bytes()[:-99])
    done = loopd("audit", to)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
