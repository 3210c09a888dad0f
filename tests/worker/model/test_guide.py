import re
import tomllib

import pytest

from loopd.config.agent import Agent
from loopd.config.profiles import load_profile, profile_names
from tests.support import ROOT
from tests.support.models import ModelServer, drive

GUIDE = (ROOT / "docs" / "agents.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def test_the_examples_work_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = [table for text in examples("toml") for table in tomllib.loads(text)["agents"].values()]
    first, *_ = [Agent(**table) for table in tables]
    first.file.write_text(examples("python")[0])
    with ModelServer(tmp_path, **tables[0]) as server:
        throttles = [drive(server, readings={"speed": {"speed": speed}})[0].throttle for speed in (5, 7)]
    assert throttles == pytest.approx([0.6, 0])


@pytest.mark.parametrize("name", profile_names())
def test_the_ranges_are_those_of_the_profiles(name):
    low, high = load_profile(name).agent["wall_game"]
    assert re.search(rf"^\| `{re.escape(name)}` .* {low} to {high} \|$", GUIDE, re.MULTILINE)
