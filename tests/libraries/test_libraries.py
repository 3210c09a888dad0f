"""An ordinary agent for each of ten real libraries. `scripts/test-libraries` sets them up."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from loopd.formats.results import read_results
from tests.support import ROOT, loopd, real_data
from tests.support.evaluators import ERRING, bench2drive_routes, real_runner, stock
from tests.support.runs import Run, write_config
from tests.support.simulator import port_block

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

AGENTS = Path(__file__).with_name("agents")
PYTHON = ROOT / ".venvs" / "libraries" / "bin" / "python"
each_library = pytest.mark.parametrize("library", sorted(path.stem[5:] for path in AGENTS.glob("with_*.py")))
MAIN_PROGRAM = "leaderboard_evaluator.py"
"""wandb saves a copy of the main program, which in a model server is not the evaluator."""
# Bench2Drive calls a method that Python 3.9 removed, and these libraries need a newer Python.
ON_A_NEW_PYTHON = """
import runpy, sys, xml.etree.ElementTree as tree
class Element(tree.Element):
    def getchildren(self): return list(self)
parse = tree.parse
tree.parse = lambda file: parse(file, tree.XMLParser(target=tree.TreeBuilder(element_factory=Element)))
del sys.argv[0]; runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(autouse=True)
def _libraries():
    if not PYTHON.exists():
        pytest.skip("run scripts/test-libraries")


def set_up(folder, library):
    """The agent's file, and its variables. Every cache is new."""
    shutil.copy(ERRING, shutil.copytree(AGENTS, folder / "code", ignore=shutil.ignore_patterns("__pycache__")))
    caches = {name: str(folder / "caches" / name) for name in ("MPLCONFIGDIR", "TORCHINDUCTOR_CACHE_DIR")}
    return folder / "code" / f"with_{library}.py", caches | {"OUT": str(folder / "out"), "HF_HUB_OFFLINE": "1"}


def files_left(folder):
    """Without dates, ids and host names, and with whether each has any content."""
    files = (path for path in (folder / "out").rglob("*") if path.is_file() and path.name != MAIN_PROGRAM)
    names = ((str(path.relative_to(folder)), path.stat().st_size > 0) for path in files)
    return sorted((re.sub(r"(run-|tfevents\.)[\w.-]+|\d+", "N", name), has_content) for name, has_content in names)


def drive_three(folder, library, routes, **tables):
    """One route, and after a resume two more. Returns the files that the first left."""
    file, env = set_up(folder, library)
    agents, left = {"a": {"file": file, "python": PYTHON, "env": env}}, []
    for count, options in ((1, ()), (3, ("--extend",))):
        config = write_config(folder, agents=agents, routes=routes | {"only": routes["only"][:count]}, **tables)
        done = loopd("start", config, "--run", "run1", *options, cwd=folder, timeout=800)
        assert done.returncode == 0, done.stdout + done.stderr
        left.append(files_left(folder))
    run = Run(folder / "logs" / "run1.log")
    assert [attempt.outcome for attempt in run.attempts] == ["scored"] * 3
    assert {kind for row in run.report()["attempts"] for kind in row["stamp_kinds"]} <= {"practice", "native"}
    assert [event.status for event in run.events("process_ended", role="model")] == [0] * 3
    return left[0]


@each_library
def test_natively(tmp_path, library):
    drive_three(tmp_path, library, {"only": ["0", "1", "5"]})


@each_library
def test_under_bench2drive_it_leaves_what_it_leaves_under_the_stock_evaluator(tmp_path, library):
    runner, routes = real_runner("BENCH2DRIVE"), bench2drive_routes() | {"only": ["24340", "24784", "24841"]}
    (ours := tmp_path / "loopd").mkdir()
    left = drive_three(ours, library, routes, runner=runner, simulator={"maps": real_data() / "maps"})

    file, env = set_up(theirs := tmp_path / "stock", library)
    with port_block() as port:
        command = stock(runner, theirs, port, routes["file"], routes["only"][0])
        (theirs / "CarlaUE4.sh").write_text((theirs / "CarlaUE4.sh").read_text().replace("0.9.15", "0.9.16"))
        flags = [f"--agent={file}" if str(word).startswith("--agent=") else word for word in command["args"][1:]]
        env |= {"PYTHONPATH": os.pathsep.join([command["env"]["PYTHONPATH"], str(file.parent)])}
        subprocess.run([PYTHON, "-c", ON_A_NEW_PYTHON, *flags], env=command["env"] | env, cwd=command["cwd"])
    (record,) = read_results(theirs / "results.json").records
    assert not record.cut_short and record.failure != "Agent crashed"
    assert left == files_left(theirs)
