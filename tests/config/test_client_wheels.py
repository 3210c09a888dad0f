import platform
import runpy
import sys
import tomllib
from types import SimpleNamespace

import pytest

from loopd.config import client_wheels
from loopd.config.plan import load_plan
from loopd.preflight.checks import launch_problems
from loopd.slot import runners
from tests.support import ROOT
from tests.support.runs import write_config


def on_glibc(monkeypatch, version):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", version))
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")


@pytest.mark.parametrize(("glibc", "has_client"), [("2.17", False), ("2.28", False), ("2.31", True), ("2.39", True)])
def test_an_install_asks_for_the_client_only_where_it_has_a_wheel(monkeypatch, glibc, has_client):
    on_glibc(monkeypatch, glibc)
    backend = SimpleNamespace(MetadataHookInterface=object)
    monkeypatch.setitem(sys.modules, "hatchling.metadata.plugin.interface", backend)
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["metadata"]["hooks"]["custom"]
    hook, metadata = runpy.run_path(str(ROOT / config["path"]))["Dependencies"](), {}
    hook.config = config
    hook.update(metadata)
    names = [requirement.replace(">", "=").partition("=")[0] for requirement in metadata["dependencies"]]
    assert "numpy" in names and ("carla" in names) == has_client
    assert ("has no carla wheel" not in client_wheels.for_loopd()) == has_client


@pytest.mark.parametrize(
    ("glibc", "python", "advice"),
    [
        ("2.35", "3.11.7", "Run `pip install carla==0.9.16` in that environment"),
        ("2.35", "3.10.1", "`pip install carla==0.9.16` or `pip install carla==0.9.15`"),
        ("2.35", "3.13.0", "python=3.12 pip && conda run -n carla pip install numpy carla==0.9.16`"),
        ("2.28", "3.10.1", "Run `pip install carla==0.9.15` in that environment"),
        ("2.28", "3.11.7", "python=3.10 pip && conda run -n carla pip install numpy carla==0.9.15`"),
        ("2.17", "3.8.20", "(x86_64 glibc 2.17) has no carla wheel. Name an interpreter in a container"),
    ],
)
def test_the_advice_on_a_missing_client_works_on_that_host(monkeypatch, glibc, python, advice):
    on_glibc(monkeypatch, glibc)
    assert advice in client_wheels.for_an_interpreter(python)


@pytest.mark.parametrize(("has_client", "expected"), [(True, sys.executable), (False, "/envs/carla/bin/python")])
def test_an_agent_runs_in_the_runners_python_if_loopds_has_no_client(tmp_path, monkeypatch, has_client, expected):
    monkeypatch.setattr(runners, "has_own_client", lambda: has_client)
    agents = {"default": {}, "own": {"file": "loopd:route_follower", "python": "/envs/own/bin/python"}}
    plan = load_plan(write_config(tmp_path, runner={"python": "/envs/carla/bin/python"}, agents=agents))
    runner = runners.runner_for(plan)
    assert [runner.agent(name).python.program for name in agents] == [expected, "/envs/own/bin/python"]


def test_only_the_practice_simulator_is_refused_if_loopds_python_has_no_client(tmp_path, monkeypatch):
    on_glibc(monkeypatch, "2.28")
    monkeypatch.setattr(client_wheels, "has_own_client", lambda: False)
    (problem,) = launch_problems(load_plan(write_config(tmp_path)))
    assert "practice simulator" in problem and "glibc 2.31 or newer" in problem
    assert not launch_problems(load_plan(write_config(tmp_path, simulator={"kind": "external"})))
