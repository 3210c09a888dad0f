import pytest

from loopd.config.plan import load_plan
from loopd.preflight.agent_imports import problems
from loopd.slot.runners import runner_for
from tests.support import client_python
from tests.support.runs import write_config


def found(folder, source, runner=None, **settings):
    (folder / "agent.py").write_text(source + "\nopen('was-run', 'w')\n")
    (folder / "own.py").write_text("open('was-run', 'w')")
    agents = {"mine": {"file": "agent.py", "cwd": folder, **settings}}
    listed = list(problems(runner_for(load_plan(write_config(folder, agents=agents, runner=runner or {})))))
    assert not (folder / "was-run").exists()
    return listed


def test_each_missing_module_is_named_once_with_its_line(tmp_path):
    first, second = found(tmp_path, "import os, no_such\nimport no_such.part\nfrom leaderboard.autoagents import x")
    assert "agent.py, line 1: imports no_such, which " in first.text and "Install it there" in first.text
    assert "line 3: imports leaderboard" in second.text and "under its evaluator" in second.text
    assert not first.warning and not second.warning


@pytest.mark.parametrize(
    "source",
    [
        "import numpy, own\nfrom loopd.agents import note",
        "try:\n    import no_such\nexcept ImportError:\n    pass",
        "if False:\n    import no_such",
        "def later():\n    import no_such",
        "def broken(:",
    ],
)
def test_an_import_that_works_or_may_not_be_needed_is_no_problem(tmp_path, source):
    assert found(tmp_path, source) == []


@pytest.mark.parametrize("before", ["import sys\nsys.path.append('lib')", "import own"])
def test_it_only_warns_if_earlier_code_may_extend_the_path(tmp_path, before):
    assert [problem.warning for problem in found(tmp_path, f"{before}\nimport no_such")] == [True]


def test_it_looks_where_the_agent_will(tmp_path):
    (tmp_path / "lib/extra").mkdir(parents=True)
    assert found(tmp_path, "import extra", path=["lib"]) == []
    assert found(tmp_path, "import extra", env={"PYTHONPATH": "lib"}) == []
    other = {"python": client_python("0.9.15")}
    assert found(tmp_path, "import pydantic", runner=other) == []
    assert len(found(tmp_path, "import pydantic", runner=other, in_process=True)) == 1
    assert len(found(tmp_path, "import pydantic", **other)) == 1
