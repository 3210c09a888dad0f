import subprocess
import sys

from tests.support.results import record, write_checkpoint
from tests.support.runs import write_config

# With None in its place, importing a module fails as if it were not installed.
WITHOUT = "import sys; sys.modules.update(dict.fromkeys(sys.argv.pop(1).split())); from loopd.cli import main; main()"


def test_the_commands_on_results_need_no_carla_and_load_only_the_libraries_they_use(tmp_path):
    results = write_checkpoint(tmp_path / "a.json", [record(1), record(2, 50)])
    config, never = write_config(tmp_path), "carla torch textual matplotlib jinja2"
    for absent, *command in [
        (f"{never} numpy scipy", "audit", results),
        (f"{never} scipy", "estimate", config, "--from", results),
        (f"{never} scipy.stats", "report", results),
        (f"{never} scipy.stats", "compare", results, results),
    ]:
        done = subprocess.run([sys.executable, "-c", WITHOUT, absent, *command], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
