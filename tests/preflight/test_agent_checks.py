import pytest

from loopd.config.agent import Agent
from loopd.config.profiles import load_profile
from loopd.preflight.agent_checks import problems
from tests.support import ROOT, client_python

ENTRY = b"def get_entry_point():\n    return 'A'\n"


def found(folder, source, **settings):
    (folder / "agent.py").write_bytes(source)
    return problems("mine", Agent(file=folder / "agent.py", **settings))


@pytest.mark.parametrize(
    "source",
    [
        b"raise SystemExit('it was run')\n" + ENTRY,
        b"\xef\xbb\xbf" + ENTRY.replace(b"\n", b"\r\n"),
        b"# coding: latin-1\n# caf\xe9\npattern = '\\d'\n" + ENTRY,
        b"from other import get_entry_point",
        b"from other import *",
        b"get_entry_point = lambda: 'A'",
    ],
)
def test_a_good_file_has_no_problem(tmp_path, source):
    assert found(tmp_path, source) == []


def test_syntax_newer_than_loopds_own_is_left_to_the_agents_interpreter(tmp_path):
    python = next(ROOT.glob(".venvs/py3.12*/bin/python"), None) or pytest.skip("no Python 3.12 in .venvs/")
    source = b"type Pair[T] = tuple[T, T]\n" + ENTRY
    assert found(tmp_path, source, python=str(python)) == []


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"# def get_entry_point():\n", "has no get_entry_point(). Add one"),
        (ENTRY + b"def broken(:\n", "agent.py, line 3: syntax error"),
        (b"\0\x80 weights", "syntax error"),
        (b"x = " + b"(" * 10_000, "syntax error"),
        (b"#" * (2**22 + 1), "over the limit"),
    ],
    ids=["entry", "syntax", "binary", "nested", "large"],
)
def test_a_bad_file_has_one(tmp_path, source, cause):
    (problem,) = found(tmp_path, source)
    assert problem.startswith("agents.mine: ") and cause in problem


def test_a_folder_is_not_called_missing(tmp_path):
    (problem,) = problems("mine", Agent(file=tmp_path))
    assert f"{tmp_path} is a folder" in problem


def test_all_problems_come_at_once(tmp_path):
    (tmp_path / "agent.py").touch()
    agent = Agent(file=tmp_path / "agnet.py", python="/no/python", cwd=tmp_path / "work", path=[tmp_path / "lib"])
    causes = ["interpreter /no/python", "Did you mean 'agent.py'?", "Correct cwd", "Correct path"]
    assert all(cause in problem for cause, problem in zip(causes, problems("mine", agent), strict=True))


def lay_out(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_bytes(ENTRY)


BASE = "leaderboard/leaderboard/autoagents/autonomous_agent.py"


def equipped(folder, profile, **settings):
    """An agent whose environment has all the modules that its profile asks for."""
    lay_out(folder, *(f"modules/{module}.py" for module in load_profile(profile).imports))
    return Agent(profile=profile, path=[folder / "modules"], **settings)


def test_a_profiles_environment_is_checked(tmp_path):
    lay_out(tmp_path, "team_code/sensor_agent.py", BASE, "scenario_runner/x", "config.json", "model.pth", "lib/timm.py")
    settings = {"profile": "transfuser++", "checkout": tmp_path, "checkpoint": tmp_path}
    settings["python"] = client_python("0.9.15")
    modules, carla = problems("mine", Agent(**settings, env={"CARLA_ROOT": "", "PYTHONPATH": f"{tmp_path}/lib"}))
    assert "lacks torch, filterpy. Set python" in modules and "Set CARLA_ROOT" in carla
    lay_out(tmp_path, "PythonAPI/carla/agents/x", "scenario_runner/torch.py", "scenario_runner/filterpy.py")
    assert problems("mine", Agent(**settings, env={"CARLA_ROOT": str(tmp_path), "PYTHONPATH": f"{tmp_path}/lib"})) == []
    (problem,) = problems("mine", Agent(**settings | {"python": "false"}))
    assert "does not run" in problem


def test_a_profiles_files_are_checked(tmp_path):
    code, weights = tmp_path / "code", tmp_path / "a+b/checkpoints/last/model.pt"
    agent = equipped(tmp_path, "simlingo", checkout=code, checkpoint=weights)
    assert problems("mine", agent) == [f"agents.mine: the checkout {code} is not a folder. Correct the path."]
    lay_out(code, "team_code/agent_simlingo.py", f"Bench2Drive/{BASE}", "Bench2Drive/scenario_runner/x")
    lay_out(code, "simlingo_training/models/x", "team_code/simlingo_utils.py", weights)
    hydra, plus = problems("mine", agent)
    assert f"needs {tmp_path}/a+b/.hydra/config.yaml" in hydra and "at a + in a path" in plus


def test_a_profile_may_need_any_file_of_a_pattern(tmp_path):
    agent = equipped(tmp_path, "transfuser++", checkout=tmp_path, checkpoint=tmp_path / "run[1]")
    lay_out(tmp_path, "team_code/sensor_agent.py", BASE, "scenario_runner/x", "run[1]/config.json")
    assert ["*.pth" in problem for problem in problems("mine", agent)] == [True]
    lay_out(tmp_path, "run[1]/model_0030.pth")
    assert problems("mine", agent) == []
